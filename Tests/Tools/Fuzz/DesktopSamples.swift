import WhorlCLI
import WhorlClient
import WhorlFeatures
import WhorlInspector
import WhorlRecords
import WhorlSystem
import WhorlWire

/// The parsers behind the sheet, the history and `whorl setup`.
extension Parser {
  static var historyEntry: HistoryEntry { HistoryEntry(Purpose(program: "/bin/a", pid: 2, action: .sign)) }

  /// Fuzzed input would almost never pass the checksum, so its lines become the entries of a valid record.
  static func feedHistory(_ bytes: [UInt8]) -> Bool {
    var record = StateRecord(kind: "history", ["uid": "7"])
    for (index, line) in bytes.split(separator: 0x0A).enumerated() {
      record.fields[String(index + 1)] = String(decoding: line, as: UTF8.self)
    }
    var log = HistoryLog(uid: 7, file: record.bytes)
    log.add(log.entries.last?.entry ?? historyEntry)
    return HistoryLog(uid: 7, file: log.file).file == log.file && HistoryLog(uid: 8, file: log.file).entries.isEmpty
  }

  static func feedDesktop(_ bytes: [UInt8]) -> Bool {
    guard survivesRoundTrip(SheetCommand.self, bytes), survivesRoundTrip(SheetReply.self, bytes),
      FlatpakInfo.appID(in: bytes)?.contains("/") != true
    else { return false }
    // What `whorl setup` does to a line, `--undo` takes back.
    let line = Array(bytes.prefix(200).filter { $0 != UInt8(ascii: "~") })
    let wrapped = LockerCommands.replacing("i3lock", with: "~/whorl-i3lock", in: line)
    return LockerCommands.replacing("~/whorl-i3lock", with: "i3lock", in: wrapped) == line
  }

  static var desktopSamples: [[UInt8]] {
    let commands: [SheetCommand] = [
      .askInFront,
      .open(SheetRequest(token: 1)), .show(SheetStatus(.miss, "a")), .ask(SheetQuestion("a", isSecret: true)),
      .end(succeeded: false, failure: "a"),
    ]
    let texts = ["[Application]\nname=org.example.App\n", "exec xss-lock -- i3lock -n; pidof 'i3lock' || i3lock"]
    return commands.map(frame) + [frame(SheetReply.answer(SecretBytes([1])))] + texts.map { Array($0.utf8) }
  }
}
