import Rig
import WhorlSystem

/// What the emulated laptop's kernel saw on the reader's bus, from usbmon's text. Times are in microseconds.
struct USBTrace {
  enum Event { case listening, touch, verdict, other }

  /// The microseconds after which usbmon's timestamps wrap around.
  static let period = 4096_000_000

  private var packets: [(time: Int, isSubmission: Bool, event: Event)] = []

  init(_ text: String) {
    for words in text.lines.map(\.words) where words.count > 3 {
      guard let time = Int(words[1]) else { continue }
      let isSubmission = words[2] == "S"
      // The first byte of the data is the sensor's command: a2 captures a finger, and a5 judges it.
      let event: Event =
        switch (words[3].prefix(2), words.drop { $0 != "=" }.dropFirst().first?.prefix(2)) {
        case ("Bo", "a2"): .listening
        case ("Bi", "a2"): .touch
        case ("Bi", "a5"): .verdict
        default: .other
        }
      packets.append((time, isSubmission, event))
    }
  }

  func first(_ event: Event, after start: Int) throws -> Int {
    try moment(packets.first { $0.event == event && $0.time >= start })
  }
  func last(_ event: Event, before end: Int) throws -> Int {
    try moment(packets.last { $0.event == event && $0.time <= end })
  }
  func transfers(from start: Int, to end: Int) -> Int {
    packets.count { $0.isSubmission && (start...end).contains($0.time) }
  }

  private func moment(_ packet: (time: Int, isSubmission: Bool, event: Event)?) throws -> Int {
    guard let packet else { throw RigError("the trace lacks an event") }
    return packet.time
  }
}
