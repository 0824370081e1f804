import WhorlGLib
import WhorlSystem
import WhorlWire

/// Finds a server's name from its host key.
package enum KnownHosts {
  /// Returns the server's name if known_hosts shows one, and otherwise the fingerprint of its key.
  static func describe(_ keyOrCertificate: [UInt8]) -> String {
    let hostKey = (try? key(inCertificate: keyOrCertificate)) ?? keyOrCertificate
    let paths = [environmentValue("HOME").map { $0 + "/.ssh/known_hosts" }, "/etc/ssh/ssh_known_hosts"].compactMap {
      $0
    }
    for path in paths {
      if let file = try? Files.read(path, limit: 1 << 24), let name = name(of: hostKey, in: file) { return name }
    }
    return tr("the host with the key %1", "SHA256:" + sha256(hostKey).base64Text.prefix { $0 != "=" })
  }

  /// Extracts the host key from a certificate, since ssh shows a certificate by that key. The key follows the
  /// certificate's type and a nonce. See OpenSSH's PROTOCOL.certkeys.
  private static func key(inCertificate bytes: [UInt8]) throws(WireError) -> [UInt8] {
    let ending = "-cert-v01@openssh.com"
    var reader = WireReader(SecretBytes(bytes))
    let type: String = try reader.next()
    guard type.hasSuffix(ending) else { throw .unknownValue }
    _ = try reader.next() as [UInt8]
    let key = WireWriter().put(String(type.dropLast(ending.count)))
    for _ in 0..<(type.hasPrefix("ssh-ed25519") ? 1 : 2) { key.put(try reader.next() as [UInt8]) }
    return Array(key.bytes)
  }

  /// Returns the first host name that a known_hosts file gives for `hostKey`. A line is `NAMES TYPE KEY`. Hashed names,
  /// patterns, comments and `@revoked` lines are skipped.
  package static func name(of hostKey: [UInt8], in file: [UInt8]) -> String? {
    let wanted = hostKey.base64Text.utf8
    for line in file.split(separator: 0x0A) {
      let fields = line.split { $0 == 0x20 || $0 == 0x09 || $0 == 0x0D }
      guard fields.count >= 3, fields[2].elementsEqual(wanted) else { continue }
      let names = String(decoding: fields[0], as: UTF8.self).drop { $0 == "\u{FEFF}" }.split(separator: ",")
      guard names.first?.contains(where: "#@|".contains) == false else { continue }
      if let name = names.first(where: { !$0.contains(where: "*?!|".contains) }) {
        return String(name).printable(limit: 100)
      }
    }
    return nil
  }
}
