// swift-format-ignore-file: AlwaysUseLowerCamelCase

import Foundation
import Whorl
import WhorlCrypto
import WhorlSystem
import WhorlWire

/// Makes a private P-256 key. It prompts only if the key is permanent and the user's vault has to be opened.
///
/// A key that is permanent, has an access control or names the Secure Enclave is made by the daemon, in the TPM if
/// there is one. Only this program can use it, and its access control must ask for a finger or the password. Any other
/// key is in this process's memory.
public func SecKeyCreateRandomKey(_ parameters: CFDictionary, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?)
  -> SecKey?
{
  reporting(to: error) { () throws(Refusal) in try makeKey(for: Query(parameters, overriddenBy: kSecPrivateKeyAttrs)) }
}

/// Makes a private key as ``SecKeyCreateRandomKey(_:_:)`` does, and returns its public key too. That is stored if its
/// own attributes, or those of both keys, say that it is permanent.
@discardableResult public func SecKeyGeneratePair(
  _ parameters: CFDictionary, _ publicKey: UnsafeMutablePointer<SecKey?>?, _ privateKey: UnsafeMutablePointer<SecKey?>?
) -> OSStatus {
  do throws(Refusal) {
    let publicQuery = try Query(parameters, overriddenBy: kSecPublicKeyAttrs)
    let made = try makeKey(for: Query(parameters, overriddenBy: kSecPrivateKeyAttrs))
    // Hand the private key over even if storing the public one fails, since it cannot be deleted without the password.
    privateKey?.pointee = made
    var publicHalf = SecKey(.publicOnly(publicKey: made.publicKey))
    if publicQuery.isSet(kSecAttrIsPermanent) {
      let request = PendingRequest(by: publicQuery.authenticator)
      publicHalf = try request.run { () throws(Refusal) in try publicQuery.store(publicKey: made.publicKey, request) }
    }
    publicKey?.pointee = publicHalf
    return errSecSuccess
  } catch {
    return error.status
  }
}

/// Makes a public key from its external representation. A private key cannot be imported.
public func SecKeyCreateWithData(
  _ keyData: CFData, _ attributes: CFDictionary, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> SecKey? {
  reporting(to: error) { () throws(Refusal) in
    let query = try Query(attributes)
    try query.requireP256()
    guard query.text(kSecAttrKeyClass) ?? "0" == "0" else {
      throw Refusal(.badRequest, tr("only a public key can be imported"))
    }
    return SecKey(.publicOnly(publicKey: try P256Key(publicKey: Array(keyData)).publicKey()))
  }
}

/// The key's public half.
public func SecKeyCopyPublicKey(_ key: SecKey) -> SecKey? {
  key.publicKey.isEmpty ? nil : SecKey(.publicOnly(publicKey: key.publicKey))
}

/// A public key in X9.63's form: the byte 4, then x and y. A private key has no external representation.
public func SecKeyCopyExternalRepresentation(_ key: SecKey, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?)
  -> CFData?
{
  guard key.isPrivate else { return NSData(data: Data(key.publicKey)) }
  error?.pointee = .passRetained(NSError(status: errSecUnimplemented, message: tr("A private key cannot be exported.")))
  return nil
}

/// The key's class, type, size, labels and tag.
public func SecKeyCopyAttributes(_ key: SecKey) -> CFDictionary? { NSDictionary(dictionary: key.attributeObjects) }

/// The size of the key's numbers, in bytes.
public func SecKeyGetBlockSize(_ key: SecKey) -> Int { 32 }

/// What ``CFGetTypeID(_:)`` gives for a key.
public func SecKeyGetTypeID() -> CFTypeID { CFTypeID(bitPattern: ObjectIdentifier(SecKey.self)) }

private func makeKey(for query: Query) throws(Refusal) -> SecKey {
  try query.requireP256()
  if query.isSet(kSecAttrIsPermanent) || query[kSecAttrTokenID] ?? query[kSecAttrAccessControl] != nil {
    return try makeKeyInDaemon(for: query)
  }
  let key = try P256Key.generate()
  return SecKey(.memory(key, publicKey: try key.publicKey()))
}

private func makeKeyInDaemon(for query: Query) throws(Refusal) -> SecKey {
  let control = query[kSecAttrAccessControl] as? SecAccessControl
  var attributes = try query.attributesToStore(named: Query.storedKeyAttributes + ["tkid"])
  attributes.values["pdmn"] = control.map { .text($0.accessibility) }

  // Name the key for its label or tag, because prompts show the name. Add a random ending, because names must be unique
  // and Apple lets keys share a label and a tag.
  let label = (attributes.values["labl"] ?? attributes.values["atag"])?.nameText ?? programName
  let start = String(decoding: label.printable().utf8.prefix(80), as: UTF8.self)
  var info = KeyInfo(name: start + "-" + randomBytes(4).hexadecimal, rule: control?.rule ?? .unrestricted)
  info.scope = query.isSet(kSecAttrIsPermanent) ? .program : .process
  info.attributes = attributes.bytes
  let request = PendingRequest(by: query.authenticator)
  let made = try request.run { () throws(Refusal) in try request.createKey(info) }
  return SecKey(.daemon(made, query.authenticator, reason: query.reason))
}

/// Runs `work`. If it throws, this stores the error in the caller's `slot` and returns nil.
func reporting<Value>(to slot: UnsafeMutablePointer<Unmanaged<CFError>?>?, _ work: () throws(Refusal) -> Value)
  -> Value?
{
  do {
    return try work()
  } catch {
    // Report a failed or cancelled prompt as an `LAError`, as Apple's calls on keys do.
    let endedPrompt = error.cause.outcome != nil || error.cause == .notInteractive
    slot?.pointee = .passRetained(
      endedPrompt ? LAError(AuthenticationError(error))._nsError : NSError(status: error.status, message: error.message)
    )
    return nil
  }
}

extension Query {
  /// The parameters for a pair of keys, with those that are given for one half in their place.
  fileprivate init(_ parameters: CFDictionary, overriddenBy half: CFString) throws(Refusal) {
    let shared = parameters as? [String: Any] ?? [:]
    try self.init(NSDictionary(dictionary: shared.merging(parameters[half] as? [String: Any] ?? [:]) { _, own in own }))
  }

  /// An attribute's value as text. Apple accepts both a number and a string of its digits, so both give the same text.
  func text(_ name: CFString) -> String? { self[name].flatMap(Attributes.Value.init)?.nameText }

  func requireP256() throws(Refusal) {
    guard text(kSecAttrKeyType) == "73", text(kSecAttrKeySizeInBits) ?? "256" == "256" else {
      throw Refusal(.badRequest, tr("a key must be an elliptic-curve one of 256 bits"))
    }
  }
}
