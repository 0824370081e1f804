import WhorlSystem
import WhorlWire

/// What git tells a credential helper: `key=value` lines, up to an empty one. See git-credential(1).
package struct GitCredential {
  static let byteLimit = 128 * 1024
  private static let tokenKeys = ["password_expiry_utc", "oauth_refresh_token"]

  private var fields: [String: [UInt8]] = [:]
  private var password: SecretBytes?
  /// The lines that belong to an OAuth token, by their keys.
  private var tokenLines: [String: SecretBytes] = [:]

  package init(_ input: SecretBytes) {
    for rawLine in input.split(separator: 0x0A, omittingEmptySubsequences: false) {
      let line = rawLine.last == 0x0D ? rawLine.dropLast() : rawLine
      guard let equals = line.firstIndex(of: UInt8(ascii: "=")) else { break }
      let key = String(decoding: line[..<equals], as: UTF8.self)
      let value = line[(equals + 1)...]
      if key == "password" { password = SecretBytes(value) }
      if Self.tokenKeys.contains(key) { tokenLines[key] = SecretBytes(line) }
      if ["protocol", "host", "path", "username"].contains(key) { fields[key] = Array(value) }
    }
  }

  /// The secret's value: the password, and then a line each for an OAuth token's expiry and refresh token, as git writes
  /// them. Nil if git has given no password.
  package var value: SecretBytes? {
    guard let password else { return nil }
    let value = SecretBytes(password)
    for line in Self.tokenKeys.compactMap({ tokenLines[$0] }) {
      value.append(0x0A)
      value.append(contentsOf: line)
    }
    return value
  }

  /// Whether git can be given this value. Any other line in it could set whatever git takes from a helper.
  static func isFitForGit(_ value: SecretBytes) -> Bool {
    let lines = value.split(separator: 0x0A, omittingEmptySubsequences: false).dropFirst()
    return !value.contains(0) && lines.allSatisfy { line in tokenKeys.contains { line.starts(with: ($0 + "=").utf8) } }
  }

  /// The account under which the secret is stored: `PROTOCOL://USER@HOST/PATH`, with the path only if git is set to
  /// send it. Nil if git has named no user or no site.
  package var account: String? {
    guard let (start, end) = aroundUser, let user = fields["username"] else { return nil }
    return start + Self.escaped(user, keeping: "") + end
  }

  /// Returns the user name in a stored secret's account, or nil if that account is for another site.
  package func user(in account: String) -> [UInt8]? {
    guard let (start, end) = aroundUser, account.hasPrefix(start) else { return nil }
    let rest = account.utf8.dropFirst(start.utf8.count)
    var escaped = rest.prefix { $0 != UInt8(ascii: "@") }
    guard rest.dropFirst(escaped.count).elementsEqual(end.utf8) else { return nil }
    var user: [UInt8] = []
    while let byte = escaped.popFirst() {
      let value = byte == UInt8(ascii: "%") ? UInt8(String(decoding: escaped.prefix(2), as: UTF8.self), radix: 16) : nil
      user.append(value ?? byte)
      if value != nil { escaped = escaped.dropFirst(2) }
    }
    // Reject a name with a line break, since git would read the rest of it as a further line of the reply.
    return user.contains(0x0A) ? nil : user
  }

  private var aroundUser: (start: String, end: String)? {
    guard let scheme = fields["protocol"], fields["host"] ?? fields["path"] != nil else { return nil }
    let host = Self.escaped(fields["host"] ?? [], keeping: ":[]").lowercased()
    let path = fields["path"].map { "/" + Self.escaped($0, keeping: "/") } ?? ""
    return (Self.escaped(scheme, keeping: "+") + "://", "@" + host + path)
  }

  private static func escaped(_ bytes: [UInt8], keeping others: String) -> String {
    bytes.percentEncoded(keeping: "-._~" + others)
  }
}
