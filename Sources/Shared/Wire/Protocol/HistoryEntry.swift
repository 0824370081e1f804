/// One approval or refusal in a user's history.
package struct HistoryEntry: Sendable, WireRecord {
  /// The `operation` of an entry that marks where the daemon found the history's file damaged.
  package static let damageNotice = "history damaged"

  package var purpose: Purpose
  /// The daemon's name for the operation, in English, such as "release secret".
  package var operation = ""
  /// The PAM service; empty for the CLI and the library.
  package var service = ""
  /// Seconds since 1970. For an entry that stands for several requests, this is the time of the last.
  package var time: Int64 = 0
  /// What the user proved during the request. Empty for an approval that rested on an earlier proof.
  package var factors = Factors()
  package var misses = 0
  /// Nil for an approval.
  package var refusal: Refusal?
  /// How many requests in a row ended just like this.
  package var count = 1

  package init(_ purpose: Purpose) { self.purpose = purpose }

  package init(fields: inout WireReader) throws(WireError) {
    purpose = try fields.next()
    operation = try fields.next()
    service = try fields.next()
    time = try fields.next()
    factors = try fields.next()
    misses = try fields.next()
    refusal = try fields.next()
    count = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(purpose).put(operation).put(service).put(time).put(factors).put(misses).put(refusal).put(count)
  }
}
