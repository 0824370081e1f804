import WhorlRecords
import WhorlSystem
import WhorlWire

/// One user's recent approvals and refusals, the oldest first.
package struct HistoryLog: Sendable {
  /// Each kind has room of its own. A program can cause any number of cancelled requests, and of signatures during a
  /// reuse time, but it cannot push out what took a touch or a password.
  private enum Kind {
    case approval, approvalByEarlierProof, refusalAfterTry, otherRefusal

    init(of entry: HistoryEntry) {
      let userTried = !entry.factors.isEmpty || entry.misses > 0
      self =
        switch (entry.refusal, userTried) {
        case (nil, true): .approval
        case (nil, false): .approvalByEarlierProof
        case (_, true): .refusalAfterTry
        case (_, false): .otherRefusal
        }
    }

    var room: Int { self == .approval ? 200 : 50 }
  }

  /// An entry's number gives its place in the order, which therefore does not rest on the date.
  package private(set) var entries: [(number: Int64, entry: HistoryEntry)] = []
  package let uid: UInt32

  package init(uid: UInt32) { self.uid = uid }

  package mutating func add(_ new: HistoryEntry) {
    var new = new
    let number = (entries.last?.number ?? 0) + 1
    let kind = Kind(of: new)
    let canRepeatUnseen = kind == .approvalByEarlierProof || kind == .otherRefusal
    if canRepeatUnseen, let last = entries.last?.entry, Kind(of: last) == kind, last.isAlike(new) {
      new.count = min(new.count + last.count, Int(Int32.max))
      entries.removeLast()
    }
    entries.append((number, new))
    let ofThatKind = entries.indices.filter { Kind(of: entries[$0].entry) == kind }
    if ofThatKind.count > kind.room, let oldest = ofThatKind.first { entries.remove(at: oldest) }
  }

  // MARK: The file

  /// Reads a file. One that an earlier account of the same name has left reads as empty. Of a damaged one, the
  /// entries that can still be read are kept, and one more says that it was damaged.
  package init(uid: UInt32, file: [UInt8]?) {
    self.uid = uid
    guard let file else { return }
    let whole = StateRecord(kind: "history", bytes: file)
    let record = whole ?? StateRecord(kind: "history", unchecked: file[...])
    guard whole == nil || record["uid"] == String(uid) else { return }
    for (key, line) in record.fields {
      guard let number = Int64(key), (1..<1 << 62).contains(number), let entry = HistoryEntry(line: line) else {
        continue
      }
      entries.append((number, entry))
    }
    entries.sort { $0.number < $1.number }
    if whole == nil { add(.damage(after: entries.last?.entry)) }
  }

  package var file: [UInt8] {
    var record = StateRecord(kind: "history", ["uid": String(uid)])
    for (number, entry) in entries { record.fields[String(number)] = entry.line }
    return record.bytes
  }
}

extension HistoryEntry {
  private static let separator = UInt8(ascii: "\t")

  fileprivate static func damage(after last: HistoryEntry?) -> HistoryEntry {
    var entry = HistoryEntry(Purpose(program: "whorld", pid: 0, action: .other, object: ""))
    entry.operation = damageNotice
    entry.time = last?.time ?? 0
    return entry
  }

  fileprivate func isAlike(_ other: HistoryEntry) -> Bool {
    texts == other.texts && refusal?.cause == other.refusal?.cause
  }

  private var texts: [String] {
    [
      operation, service, purpose.program, purpose.object, purpose.claim, purpose.account ?? "",
      purpose.flatpakID ?? "", refusal?.detail ?? "",
    ]
  }

  /// Nine numbers and then `texts`, with tabs between them. Printable text holds no tab and no line break.
  fileprivate var line: String {
    let flags = (purpose.isInstalled ? 1 : 0) + (purpose.isThroughAgent ? 2 : 0) + (purpose.account == nil ? 0 : 4)
    let numbers = [
      Int(time), count, misses, Int(factors.rawValue), Int(refusal?.cause.rawValue ?? 0), Int(purpose.action.rawValue),
      Int(purpose.pid), purpose.reuseSeconds, flags,
    ]
    return (numbers.map(String.init) + texts.map { $0.printable() }).joined(separator: "\t")
  }

  fileprivate init?(line: String) {
    let fields = line.utf8.split(separator: Self.separator, omittingEmptySubsequences: false).map {
      String(decoding: $0, as: UTF8.self).printable()
    }
    guard fields.count >= 17, let time = Int64(fields[0]) else { return nil }
    func number(_ index: Int) -> Int { max(Int(Int32(fields[index]) ?? 0), 0) }
    func byte(_ index: Int) -> UInt8 { UInt8(clamping: number(index)) }
    let texts = Array(fields[9...])

    self.init(
      Purpose(program: texts[2], pid: Int32(number(6)), action: .init(rawValue: byte(5)) ?? .other, object: texts[3]))
    self.time = time
    count = number(1)
    misses = number(2)
    factors = Factors(rawValue: byte(3))
    if byte(4) != 0 { refusal = Refusal(Cause(rawValue: byte(4)) ?? .unsupported, texts[7]) }
    operation = texts[0]
    service = texts[1]
    purpose.reuseSeconds = number(7)
    purpose.isInstalled = number(8) & 1 != 0
    purpose.isThroughAgent = number(8) & 2 != 0
    purpose.claim = texts[4]
    purpose.account = number(8) & 4 != 0 ? texts[5] : nil
    purpose.flatpakID = texts[6].isEmpty ? nil : texts[6]
  }
}
