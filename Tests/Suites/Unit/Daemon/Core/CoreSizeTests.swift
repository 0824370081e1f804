import Foundation
import Rig
import Testing
import WhorlSystem

/// What docs/design/architecture.md promises a reviewer about the trusted core's source.
struct CoreSizeTests {
  private func sources(in folder: String) throws -> [(name: String, text: String)] {
    let path = checkout + "/Sources/Daemon/" + folder
    let names = try FileManager.default.subpathsOfDirectory(atPath: path).filter { $0.hasSuffix(".swift") }
    return try names.map { ($0, try #require(Files.text(path + "/" + $0))) }
  }

  @Test func `the core has at most 7,000 lines`() throws {
    #expect((1...7000).contains(try sources(in: "Core").map(\.text.lines.count).reduce(0, +)))
  }

  @Test(arguments: ["Core", "Features", "Doors"]) func `the time is read only from the daemon's clock`(folder: String)
    throws
  {
    let otherClock =
      /\b(timeSinceBoot|clock_gettime|gettimeofday|time|g_get_\w+_time|Date)\(|ContinuousClock|SuspendingClock/
    #expect(try sources(in: folder).filter { $0.text.contains(otherClock.wordBoundaryKind(.simple)) }.map(\.name) == [])
  }
}
