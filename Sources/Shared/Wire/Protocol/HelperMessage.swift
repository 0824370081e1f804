/// What passes between a process and a helper that it has started: whorl-passcode, or the PAM module's prompt.
package enum HelperMessage: Sendable, Message {
  /// Asks the helper to check this user's password.
  case user(String)
  /// Asks the helper whether this user's account may be used. No password is checked.
  case account(String)
  case question(Question)
  /// The user's answer to a question or a prompt.
  case secret(SecretBytes)
  case done
  case refused(Refusal)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .user(try reader.next())
    case 2: self = .question(try reader.next())
    case 3: self = .secret(try reader.next())
    case 4: self = .done
    case 5: self = .refused(try reader.next())
    case 6: self = .account(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .user(let name): writer.tag(1).put(name)
    case .question(let question): writer.tag(2).put(question)
    case .secret(let bytes): writer.tag(3).put(bytes)
    case .done: writer.tag(4)
    case .refused(let refusal): writer.tag(5).put(refusal)
    case .account(let name): writer.tag(6).put(name)
    }
  }
}
