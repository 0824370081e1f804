import WhorlWire

/// The kind of data that a client wants signed.
package enum SignedData: Equatable {
  /// An SSH login request (RFC 4252). OpenSSH's host-bound form includes the server's key, so no other server accepts
  /// the signature.
  case login(user: String, sessionID: [UInt8], hostKey: [UInt8]?)
  /// Data from `ssh-keygen -Y sign`, such as a file or a git commit. See OpenSSH's PROTOCOL.sshsig.
  case document(namespace: String)
  case unknown

  package init(_ bytes: [UInt8]) {
    let magic = Array("SSHSIG".utf8)
    let isDocument = bytes.starts(with: magic)
    var reader = WireReader(SecretBytes(bytes.dropFirst(isDocument ? magic.count : 0)))
    let data = try? isDocument ? Self.readDocument(&reader) : Self.readLogin(&reader)
    self = reader.isAtEnd ? data ?? .unknown : .unknown
  }

  private static func readDocument(_ reader: inout WireReader) throws(WireError) -> SignedData {
    let namespace: String = try reader.next()
    // Skip a reserved field, the name of the hash, and the digest.
    for _ in 0..<3 { _ = try reader.next() as [UInt8] }
    return .document(namespace: namespace)
  }

  private static func readLogin(_ reader: inout WireReader) throws(WireError) -> SignedData {
    let userAuthenticationRequest: UInt8 = 50
    let sessionID: [UInt8] = try reader.next()
    guard try reader.tag() == userAuthenticationRequest else { return .unknown }
    let user: String = try reader.next()
    let service: String = try reader.next()
    let method: String = try reader.next()
    let isSigned: Bool = try reader.next()
    // Skip the algorithm and the user's public key.
    for _ in 0..<2 { _ = try reader.next() as [UInt8] }
    guard service == "ssh-connection", isSigned else { return .unknown }
    switch method {
    case "publickey": return .login(user: user, sessionID: sessionID, hostKey: nil)
    case "publickey-hostbound-v00@openssh.com":
      return .login(user: user, sessionID: sessionID, hostKey: try reader.next() as [UInt8])
    default: return .unknown
    }
  }
}
