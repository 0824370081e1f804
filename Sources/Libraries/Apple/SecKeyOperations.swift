// swift-format-ignore-file: AlwaysUseLowerCamelCase

import Foundation
import WhorlCrypto
import WhorlWire

/// True if the key can perform the operation with this algorithm.
public func SecKeyIsAlgorithmSupported(_ key: SecKey, _ operation: SecKeyOperationType, _ algorithm: SecKeyAlgorithm)
  -> Bool
{
  switch operation {
  case .sign: key.isPrivate && algorithm.isSignature
  case .verify: !key.isPrivate && algorithm.isSignature
  case .keyExchange: key.isPrivate && algorithm.isKeyExchange
  case .encrypt: !key.isPrivate && algorithm.encryption != nil
  case .decrypt: key.isPrivate && algorithm.encryption != nil
  }
}

/// Prompts for what the key's access control asks, and signs. It blocks until the user has answered.
public func SecKeyCreateSignature(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ dataToSign: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  reporting(to: error) { () throws(Refusal) in
    try require(key, to: .sign, with: algorithm)
    let signature = Signature(raw: try key.perform(.sign(digest: digest(of: dataToSign, for: algorithm))))
    return NSData(data: Data(algorithm.isDER ? signature.der : signature.raw))
  }
}

/// True if the signature is valid for this data under the public key.
public func SecKeyVerifySignature(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ signedData: CFData, _ signature: CFData,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> Bool {
  let isValid = reporting(to: error) { () throws(Refusal) in
    try require(key, to: .verify, with: algorithm)
    guard algorithm.isDER || signature.length == 64 else { return false }
    let der = algorithm.isDER ? Array(signature) : Signature(raw: Array(signature)).der
    return try P256Key(publicKey: key.publicKey).isValid(derSignature: der, of: digest(of: signedData, for: algorithm))
  }
  if isValid == false {
    error?.pointee = .passRetained(NSError(status: errSecVerifyFailed, message: tr("The signature is not valid.")))
  }
  return isValid == true
}

/// Prompts for what the private key's access control asks, and agrees on a secret with the owner of the public key.
public func SecKeyCopyKeyExchangeResult(
  _ privateKey: SecKey, _ algorithm: SecKeyAlgorithm, _ publicKey: SecKey, _ parameters: CFDictionary,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  reporting(to: error) { () throws(Refusal) in
    try require(privateKey, to: .keyExchange, with: algorithm)
    let use = KeyUse.agree(publicKey: try P256Key(publicKey: publicKey.publicKey).publicKey())
    guard let hash = algorithm.digest else { return NSData(data: Data(try privateKey.perform(use))) }

    func parameter(_ name: SecKeyKeyExchangeParameter) -> Any? { parameters[name.rawValue] ?? parameters[name] }
    guard case .number(let size)? = parameter(.requestedSize).flatMap(Attributes.Value.init), (1...65536).contains(size)
    else {
      throw Refusal(.badRequest, tr("that algorithm needs a requestedSize of 1 to 65536"))
    }
    let sharedInfo = Array(parameter(.sharedInfo) as? Data ?? Data())
    return NSData(data: Data(try hash.deriveKey(from: privateKey.perform(use), sharedInfo: sharedInfo, size: size)))
  }
}

/// Encrypts to a public key. It shows no prompt.
public func SecKeyCreateEncryptedData(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ plaintext: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  reporting(to: error) { () throws(Refusal) in
    guard !key.isPrivate, let encryption = algorithm.encryption else { throw unsupported(algorithm) }
    return NSData(data: Data(try encryption.encrypt(Array(plaintext), to: key.publicKey)))
  }
}

/// Prompts for what the private key's access control asks, and decrypts. It blocks until the user has answered.
public func SecKeyCreateDecryptedData(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ ciphertext: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  reporting(to: error) { () throws(Refusal) in
    guard key.isPrivate, let encryption = algorithm.encryption else { throw unsupported(algorithm) }
    let plain = try encryption.decrypt(Array(ciphertext)) { sender throws(Refusal) in
      try key.perform(.agree(publicKey: sender))
    }
    return NSData(data: Data(plain))
  }
}

private func require(_ key: SecKey, to operation: SecKeyOperationType, with algorithm: SecKeyAlgorithm) throws(Refusal)
{
  guard SecKeyIsAlgorithmSupported(key, operation, algorithm) else { throw unsupported(algorithm) }
}

private func unsupported(_ algorithm: SecKeyAlgorithm) -> Refusal {
  Refusal(.badRequest, tr("this key cannot do that with %1", algorithm.rawValue as String))
}

/// The 32 bytes that ECDSA on P-256 signs. A longer digest is cut to its first 32 bytes, and a shorter one is padded
/// with leading zeros.
private func digest(of data: CFData, for algorithm: SecKeyAlgorithm) throws(Refusal) -> [UInt8] {
  var digest = Array(data)
  if let hash = algorithm.digest {
    if algorithm.takesMessage { digest = try hash.digest(of: digest) }
    guard digest.count == hash.size else { throw Refusal(.badRequest, tr("the digest has the wrong length")) }
  }
  return [UInt8](repeating: 0, count: max(32 - digest.count, 0)) + Array(digest.prefix(32))
}

extension [UInt8] {
  init(_ data: NSData) { self.init(Data(referencing: data)) }
}
