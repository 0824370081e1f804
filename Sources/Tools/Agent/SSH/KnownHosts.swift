import WhorlCSystem
import WhorlGLib
import WhorlSystem
import WhorlWire

/// Finds a server's name from its host key.
package struct KnownHosts {
  private let likelyNames: () -> [String]

  /// A hashed line gives no name away, but tells whether one of `likelyNames` is the right one.
  package init(likelyNames: @escaping () -> [String]) { self.likelyNames = likelyNames }

  /// Returns the server's name if known_hosts shows one, and otherwise the fingerprint of its key.
  func describe(_ keyOrCertificate: [UInt8]) -> String {
    // ssh shows a certificate by the key inside it.
    let hostKey = SSHCertificate(keyOrCertificate)?.key ?? keyOrCertificate
    let paths = [environmentValue("HOME").map { $0 + "/.ssh/known_hosts" }, "/etc/ssh/ssh_known_hosts"]
    let lines = paths.compactMap { $0 }.flatMap { Self.lines(containing: hostKey.base64Text, inFile: $0) }
    return name(of: hostKey, in: lines)
      ?? tr("the host with the key %1", "SHA256:" + sha256(hostKey).base64Text.prefix { $0 != "=" })
  }

  /// Holds one line at a time, since the file can have a hundred thousand. A fleet of servers can share one key, so only
  /// the first few thousand matches are returned.
  private static func lines(containing text: String, inFile path: String) -> [String] {
    guard let file = fopen(path, "re") else { return [] }
    var buffer: UnsafeMutablePointer<CChar>?
    var size = 0
    defer {
      free(buffer)
      fclose(file)
    }
    var found: [String] = []
    while found.count < 4096, getline(&buffer, &size, file) > 0, let line = buffer {
      if strstr(line, text) != nil { found.append(String(cString: line)) }
    }
    return found
  }

  /// Returns a name that lines of known_hosts give for `hostKey`. A line is `NAMES TYPE KEY`. Patterns, comments and
  /// `@revoked` lines are skipped.
  package func name(of hostKey: [UInt8], in lines: [String]) -> String? {
    let wanted = hostKey.base64Text
    let fields = lines.map(\.words).filter { $0.count >= 3 && $0[2] == wanted }.map { $0[0].drop { $0 == "\u{FEFF}" } }
    let plain = fields.filter { !$0.contains(where: "#@|".contains) }.flatMap { $0.split(separator: ",") }
      .filter { !$0.contains(where: "*?!".contains) }.map(String.init)
    let hashed = fields.compactMap { (field: Substring) -> (salt: [UInt8], digest: [UInt8])? in
      let parts = field.split(separator: "|").map { String($0) }
      return parts.count == 3 && parts[0] == "1" ? ([UInt8](base64: parts[1]), [UInt8](base64: parts[2])) : nil
    }
    guard plain.count > 1 || !hashed.isEmpty else { return plain.first?.printable(limit: 100) }

    // Of several names for one key, prefer the one that the user has asked for. Each try of a hash takes a microsecond or two.
    let candidates = likelyNames().prefix(max(200_000 / max(hashed.count, 1), 32))
    let match = candidates.first { name in
      plain.contains(name) || hashed.contains { hmacSHA1(of: Array(name.utf8), key: $0.salt) == $0.digest }
    }
    return (match ?? plain.first)?.printable(limit: 100)
  }
}
