/// News of one of the user's scans, for `whorl watch` and the agent's notifications.
package struct ScanNotice: Sendable, WireRecord {
  package let id: Int64
  package let purpose: Purpose
  /// The PAM service; empty for the CLI and the library.
  package var service = ""
  /// True if the daemon knows of no prompt that shows this scan to the user. Such a scan can be cancelled by its id.
  package var isUnprompted = false
  package var hasEnded = false
  /// Why the scan ended. Nil while it runs, and after a success.
  package var refusal: Refusal?

  package init(id: Int64, purpose: Purpose) {
    self.id = id
    self.purpose = purpose
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(id: try fields.next(), purpose: try fields.next())
    service = try fields.next()
    isUnprompted = try fields.next()
    hasEnded = try fields.next()
    refusal = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(id).put(purpose).put(service).put(isUnprompted).put(hasEnded).put(refusal)
  }
}
