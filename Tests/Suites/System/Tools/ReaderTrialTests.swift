import Foundation
import Rig
import Testing

@Suite(.sandboxed) struct ReaderTrialTests {
  @Test func `the trial's row says what the reader did, also when that was wrong`() throws {
    let laptop = try Laptop(nil, enrolled: false)
    func row(of trial: Program, touching steps: [[String]]) throws -> String {
      for (instruction, touches) in zip(["have enrolled", "not enrolled", "Hold that"], steps) {
        try trial.expect(instruction)
        for touch in touches { try laptop.sandbox.must("whorl sim " + touch) }
      }
      try trial.expect("press Enter here:").type("\n")
      return try trial.finish().output
    }
    let first = try laptop.terminal("whorl report --trial")
    try first.expect("Password:").type("alice-secret\n")
    for _ in 0..<5 { try laptop.sandbox.must("whorl sim match") }
    let good = try row(of: first, touching: [["match"], ["miss"], ["miss", "match"]])
    #expect(
      good.contains("| virtual_device_storage | ") && !good.components(separatedBy: "| virtual")[1].contains("alice"))
    #expect(good.contains("enrolling: ok; a match: ok; a miss: ok; a held finger: ok; sleep: not tried |"))

    let bad = try row(
      of: laptop.terminal("whorl report --trial"),
      touching: [["miss", "match"], ["match"], ["miss", "miss", "match"]])
    #expect(bad.contains("a match: ok at try 2; a miss: FAILED (it matched); a held finger: FAILED (2 misses)"))
  }
}
