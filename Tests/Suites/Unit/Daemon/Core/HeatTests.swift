import Testing
import WhorlCore
import WhorlReaderProtocol

struct HeatTests {
  @Test func `long pulses stay below libfprint's limit, even with a slow cancel`() {
    var heat = Heat()
    for _ in 0..<20_000 {
      heat.advance(by: heat.listeningTime(attended: true, pulse: .long) + .milliseconds(300), listening: true)
      #expect(heat.level < 0.72)
      heat.advance(by: ScanLimits.Pulse.long.rest, listening: false)
    }
  }

  @Test func `a prompt left open all night leaves the reader cool enough for its owner`() {
    var heat = Heat()
    for _ in 0..<20_000 {
      heat.advance(by: heat.listeningTime(attended: false, pulse: .short), listening: true)
      #expect(heat.level < 0.61)
      heat.advance(by: ScanLimits.Pulse.short.rest, listening: false)
    }
    #expect(heat.listeningTime(attended: true, pulse: .short) > .seconds(30))
    heat.advance(by: heat.listeningTime(attended: true, pulse: .short), listening: true)
    #expect(heat.level < 0.7)
  }
}
