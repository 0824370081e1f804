/// Something to ask the user, or to tell them.
package struct Question: Sendable, WireRecord {
  package enum Style: UInt8, Sendable, WireValue {
    /// A prompt with a text, such as the password stack's own.
    case hidden, visible
    /// Text to show, which takes no answer.
    case notice
    /// A prompt for the password or a one-time code. It has no text: the client supplies one in its user's language.
    case password, code
  }

  /// Identifies one of the daemon's own texts, so that a client which knows the topic can show it in its user's
  /// language.
  package enum Topic: UInt8, Sendable {
    case vaultIsClosed = 1
    case vaultIsNew, passwordHasChanged, passphraseIsNeeded, passphrasesDiffer
    case previousPassword, passphrase, newPassphrase, newPassphraseAgain, setAsidePassword
    case acceptLosses
  }

  package let style: Style
  package let text: String
  package private(set) var topic: Topic?
  /// True if the user may touch the reader instead of answering.
  package var fingerWillDo = false
  /// What was wrong with the previous answer.
  package var problem: Refusal?

  package init(_ style: Style, _ text: String = "") {
    self.style = style
    self.text = text
  }

  package init(_ style: Style, about topic: Topic) {
    self.init(style, topic.text)
    self.topic = topic
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(try fields.next(), try fields.next())
    fingerWillDo = try fields.next()
    problem = try fields.next()
    if !fields.isAtEnd { topic = Topic(rawValue: try fields.tag()) }
  }

  package func writeFields(to writer: WireWriter) {
    writer.put(style).put(text).put(fingerWillDo).put(problem)
    if let topic { writer.tag(topic.rawValue) }
  }
}
