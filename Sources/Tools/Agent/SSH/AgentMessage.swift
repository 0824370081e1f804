import WhorlWire

/// The first byte of a message of the SSH agent protocol (draft-miller-ssh-agent).
enum AgentCode: UInt8 {
  case failure = 5
  case success = 6
  case listKeys = 11
  case keyList = 12
  case sign = 13
  case signature = 14
  case addKey = 17
  case removeKey, removeAllKeys, addSmartcard, removeSmartcard, lock, unlock
  case addConstrainedKey = 25
  case addConstrainedSmartcard, useExtension

  var message: SecretBytes { SecretBytes([rawValue]) }
}

/// A request to an SSH agent. SSH writes numbers and strings as Whorl's own protocol does, so one reader serves both.
package enum AgentRequest {
  case listKeys
  case sign(publicKey: [UInt8], data: [UInt8])
  case bind(SessionBinding)
  /// One of ssh-add's requests, which whorl-agent passes on to the previous agent without parsing it.
  case changeOtherKeys
  /// This is passed on in the same way.
  case otherExtension

  package init(_ message: SecretBytes) throws(WireError) {
    var reader = WireReader(message)
    switch AgentCode(rawValue: try reader.tag()) {
    case .listKeys: self = .listKeys
    case .sign:
      self = .sign(publicKey: try reader.next(), data: try reader.next())
      // Skip the flags, which only choose among RSA's hashes.
      _ = try reader.next() as UInt32
    case .useExtension where try reader.next() as String == "session-bind@openssh.com":
      self = .bind(try SessionBinding(from: &reader))
    case .useExtension:
      self = .otherExtension
      return
    case .addKey, .removeKey, .removeAllKeys, .addSmartcard, .removeSmartcard, .lock, .unlock,
      .addConstrainedKey, .addConstrainedSmartcard:
      self = .changeOtherKeys
      return
    case .failure, .success, .keyList, .signature, nil: throw .unknownValue
    }
    guard reader.isAtEnd else { throw .tooLarge }
  }
}

/// ssh's statement of which server a connection to the agent is for. See OpenSSH's PROTOCOL.agent.
package struct SessionBinding {
  let hostKey: [UInt8]
  let sessionID: [UInt8]
  private let signature: [UInt8]
  /// True if ssh is forwarding the agent, so that later requests on the connection come from that server.
  package let isForwarding: Bool

  fileprivate init(from reader: inout WireReader) throws(WireError) {
    hostKey = try reader.next()
    sessionID = try reader.next()
    signature = try reader.next()
    isForwarding = try reader.tag() != 0
  }

  /// The host key, if that key has signed the session. Otherwise a client could name any server.
  var provenHostKey: [UInt8]? { HostSignature.isValid(signature, of: sessionID, by: hostKey) ? hostKey : nil }
}

/// One entry in an agent's list of keys.
package struct AgentKey: WireValue {
  let publicKey: [UInt8]
  let comment: [UInt8]

  init(publicKey: [UInt8], comment: String) {
    self.publicKey = publicKey
    self.comment = Array(comment.utf8)
  }

  package init(from reader: inout WireReader) throws(WireError) {
    publicKey = try reader.next()
    comment = try reader.next()
  }

  package func write(to writer: WireWriter) { writer.put(publicKey).put(comment) }

  /// Returns the keys in an agent's reply, or none if the reply is not a list of keys.
  package static func list(in reply: SecretBytes) -> [AgentKey] {
    var reader = WireReader(reply)
    guard (try? reader.tag()) == AgentCode.keyList.rawValue else { return [] }
    return (try? reader.next() as [AgentKey]) ?? []
  }
}
