import WhorlClient
import WhorlWire

/// The calls for signing keys, blocking. The daemon applies each key's rule.
extension PendingRequest {
  package func createKey(_ wanted: KeyInfo) throws(Refusal) -> KeyInfo {
    try wanted.check()
    guard case .keys(let keys, _) = try send(.createKey(wanted), reason: nil), let key = keys.first else {
      throw DaemonClient.unexpected
    }
    return key
  }

  package func key(named name: String, askingTPM: Bool = false) throws(Refusal) -> KeyInfo {
    guard let key = try daemon().keys(askingTPM: askingTPM).first(where: { $0.name.hasSameBytes(as: name) }) else {
      throw Refusal(.keyNotFound, name)
    }
    return key
  }

  package func useKey(_ request: KeyRequest, reason: String?) throws(Refusal) -> SecretBytes {
    guard case .keyResult(let result) = try send(.useKey(request), reason: reason) else {
      throw DaemonClient.unexpected
    }
    return result
  }

  package func deleteKey(named name: String, reason: String?) throws(Refusal) {
    try KeyInfo.check(name: name)
    _ = try send(.deleteKey(name), reason: reason)
  }
}
