import Testing
import WhorlFeatures
import WhorlWire

struct HistoryLogTests {
  @Test func `a file that has been cut short keeps what can be read, and says that it was damaged`() {
    var log = HistoryLog(uid: 4001)
    for name in ["first", "second", "third"] {
      var entry = HistoryEntry(Purpose(program: "/usr/bin/whorl", pid: 7, action: .readSecret, object: name))
      entry.factors = .finger
      log.add(entry)
    }
    let salvaged = HistoryLog(uid: 4001, file: log.file.dropLast(40)).entries.map(\.entry)
    #expect(salvaged.dropLast().map(\.purpose.object) == ["first", "second"])
    #expect(salvaged.last?.operation == HistoryEntry.damageNotice)
    #expect(HistoryLog(uid: 4001, file: log.file).entries.count == 3)
  }
}
