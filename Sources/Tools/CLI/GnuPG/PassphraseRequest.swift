import WhorlClient
import WhorlSystem
import WhorlWire

/// What gpg-agent has said about the passphrase that it is about to ask for.
package struct PassphraseRequest {
  private var allowsCache = false
  private var keyInfo = ""
  private var isNewPassphrase = false
  private var description = ""
  /// The process that has asked gpg-agent.
  private(set) var owner: Int32?
  /// True if gpg-agent has refused the latest answer.
  var wasRefused = false

  package init() {}

  package mutating func note(_ command: AssuanLine) {
    switch command.keyword {
    case "OPTION":
      let option = command.text
      if option == "allow-external-password-cache" { allowsCache = true }
      if option.hasPrefix("owner=") { owner = Int32(option.dropFirst("owner=".count).prefix { $0.isNumber }) }
    case "SETKEYINFO": keyInfo = command.text
    case "SETDESC": description = command.text
    case "SETREPEAT": isNewPassphrase = true
    case "SETERROR": wasRefused = true
    default: break
    }
  }

  /// The key's keygrip. Nil for a passphrase that is not kept: a new one, a card's PIN, or a file's own, which gpg-agent
  /// cannot check. Nil for a forwarded request too, so that the usual pinentry shows gpg-agent's warning.
  package var keygrip: String? {
    let grip = String(keyInfo.dropFirst(2))
    let isOfKey = keyInfo.hasPrefix("n/") || keyInfo.hasPrefix("s/")
    guard allowsCache, !isNewPassphrase, !isForwarded, isOfKey, [UInt8](hexadecimal: grip)?.count == 20 else {
      return nil
    }
    return grip
  }

  /// gpg-agent marks a request from its extra socket only by a translated note and an empty line before the description.
  /// If that client has given no description, there is only one line. Local clients name the key on the second.
  private var isForwarded: Bool { description.drop { $0 != "\n" }.dropFirst().first ?? "\n" == "\n" }

  /// The key's owner and its id, as far as the description, which is translated, gives them.
  package var keyName: String {
    let lines = description.lines.dropFirst().map(\.trimmed)
    let userID = lines.first { $0.contains("<") || $0.hasPrefix("\"") }
    return (userID ?? lines.joined(separator: " ")).filter { !"\"„“”«»".contains($0) }.printable(limit: 100).trimmed
  }
}
