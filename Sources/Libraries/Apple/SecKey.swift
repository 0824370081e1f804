import Foundation
import Whorl
import WhorlCrypto
import WhorlSystem
import WhorlWire

/// A P-256 key: a private one, or the public half of one.
public final class SecKey: NSObject, Sendable {
  enum Holder: Sendable {
    /// The daemon has the private half, and prompts before it uses it.
    case daemon(KeyInfo, Authenticator, reason: String?)
    /// This process has the private half, as for one side of a key exchange.
    case memory(P256Key, publicKey: [UInt8])
    /// `item` is the keychain's record of a public key that has been stored.
    case publicOnly(publicKey: [UInt8], item: ItemInfo? = nil)
  }

  private let holder: Holder

  init(_ holder: Holder) { self.holder = holder }

  /// Deletes the daemon's key when this object is released, unless the key is permanent.
  deinit {
    guard case .daemon(let info, var authenticator, _) = holder, info.scope == .process else { return }
    authenticator.context = nil
    let request = PendingRequest(by: authenticator)
    startThread { try? request.run { () throws(Refusal) in try request.deleteKey(named: info.name, reason: nil) } }
  }

  /// Two references to the same half of one key are equal.
  public override func isEqual(_ object: Any?) -> Bool {
    guard let other = object as? SecKey else { return false }
    return other.publicKey == publicKey && other.isPrivate == isPrivate
  }

  /// A hash of the public key, so that equal keys have equal hashes.
  public override var hash: Int { publicKey.hashValue }

  var info: KeyInfo? { if case .daemon(let info, _, _) = holder { info } else { nil } }
  var storedItem: ItemInfo? { if case .publicOnly(_, let item) = holder { item } else { nil } }
  var isPrivate: Bool { if case .publicOnly = holder { false } else { true } }

  /// The public key, as an uncompressed point.
  var publicKey: [UInt8] {
    switch holder {
    case .daemon(let info, _, _): info.publicKey
    case .memory(_, let publicKey), .publicOnly(let publicKey, _): publicKey
    }
  }

  /// Signs, or agrees on a secret. For a key that the daemon holds, this blocks until the user has answered the prompt.
  func perform(_ use: KeyUse) throws(Refusal) -> SecretBytes {
    switch holder {
    case .daemon(let info, let authenticator, let reason):
      let request = PendingRequest(by: authenticator)
      return try request.run { () throws(Refusal) in
        try request.useKey(KeyRequest(name: info.name, publicKey: info.publicKey, use: use), reason: reason)
      }
    case .memory(let key, _): return try key.perform(use)
    case .publicOnly: throw Refusal(.badRequest, tr("that takes a private key"))
    }
  }

  /// The key's attributes, under Apple's names: see `kSecAttrKeyClass` and the constants beside it.
  var attributes: [String: Attributes.Value] {
    var values = (info?.attributes ?? storedItem?.attributes).map { Attributes(stored: $0).values } ?? [:]
    values["class"] = .text("keys")
    values["kcls"] = .text(isPrivate ? "1" : "0")
    values["type"] = .text("73")
    values["bsiz"] = .number(256)
    values["esiz"] = .number(256)
    values["klbl"] = (try? Hash.sha1.digest(of: publicKey)).map { .data(Data($0)) }
    values["perm"] = .number(info?.scope == .program || storedItem != nil ? 1 : 0)
    values["sign"] = .number(isPrivate ? 1 : 0)
    values["drve"] = .number(isPrivate ? 1 : 0)
    values["decr"] = .number(isPrivate ? 1 : 0)
    values["encr"] = .number(isPrivate ? 0 : 1)
    values["vrfy"] = .number(isPrivate ? 0 : 1)
    return values
  }

  var attributeObjects: [String: Any] {
    var objects = attributes.mapValues(\.object)
    if let info {
      objects[kSecAttrAccessControl as String] = SecAccessControl(
        rule: info.rule, accessibility: objects["pdmn"] as? String ?? "aku")
      objects[kSecAttrCreationDate as String] = Date(timeIntervalSince1970: Double(info.created))
    }
    if !isPrivate { objects[kSecValueData as String] = Data(publicKey) }
    return objects
  }
}
