/// Asks whorl-agent to show the prompt of a program that has called on the bus. Who is asking, and for what, the prompt
/// learns from the daemon afterwards, as every prompt does.
package struct WantedPrompt: Sendable, WireRecord {
  /// The argument for `Operation.showPrompt`.
  package var token: Int64 = 0
  /// The program, whose terminal the prompt may use. Nil for a Flatpak, which could read a password that is typed there.
  package var pid: Int32?
  /// These three are the program's own words.
  package var reason: String?
  package var fallbackTitle: String?
  package var cancelTitle: String?

  package init() {}

  package init(fields: inout WireReader) throws(WireError) {
    token = try fields.next()
    pid = try fields.next()
    reason = try fields.next()
    fallbackTitle = try fields.next()
    cancelTitle = try fields.next()
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(token).put(pid).put(reason).put(fallbackTitle).put(cancelTitle)
  }
}
