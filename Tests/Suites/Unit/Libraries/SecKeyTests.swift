import Security
import Testing
import Whorl
import WhorlSystem
import WhorlTesting

struct SecKeyTests {
  private let reader = SimulatedReader()
  private let openssl = OpenSSL()
  private let message = Data("a challenge".utf8)
  private let curve: [CFString: Any] = [kSecAttrKeyType: kSecAttrKeyTypeECSECPrimeRandom, kSecAttrKeySizeInBits: 256]

  private func makeKey(
    _ flags: SecAccessControlCreateFlags = [.privateKeyUsage, .biometryAny], tag: String = "tag", permanent: Bool = true
  ) throws -> SecKey {
    let control = SecAccessControlCreateWithFlags(nil, kSecAttrAccessibleWhenUnlockedThisDeviceOnly, flags, nil)
    let own: [CFString: Any] = [
      kSecAttrIsPermanent: permanent, kSecAttrApplicationTag: Data(tag.utf8), kSecAttrAccessControl: control as Any,
    ]
    let parameters = curve.merging([kSecAttrTokenID: kSecAttrTokenIDSecureEnclave, kSecPrivateKeyAttrs: own]) { $1 }
    return try call { error in reader.run { SecKeyCreateRandomKey(parameters as CFDictionary, error) } }
  }

  private func call<Value>(_ function: (UnsafeMutablePointer<Unmanaged<CFError>?>) -> Value?) throws -> Value {
    var error: Unmanaged<CFError>?
    if let value = function(&error) { return value }
    throw try #require(error).takeRetainedValue()
  }

  private func status(of failing: () throws -> Any) -> Int? {
    do { _ = try failing() } catch { return (error as NSError).code }
    return nil
  }

  @Test func `keys and items are found in the order in which they were made, whatever the date`() throws {
    let tags = ["c", "a", "d", "b"]
    for tag in tags {
      _ = try makeKey(tag: tag)
      let item: [CFString: Any] = [kSecClass: kSecClassGenericPassword, kSecAttrAccount: tag, kSecValueData: message]
      #expect(reader.run { SecItemAdd(item as CFDictionary, nil) } == errSecSuccess)
      reader.advanceClock(by: .seconds(-3600))
    }
    func attributes(ofAll itemClass: CFString) -> [[String: Any]] {
      var result: CFTypeRef?
      let query: [CFString: Any] = [
        kSecClass: itemClass, kSecMatchLimit: kSecMatchLimitAll, kSecReturnAttributes: true,
      ]
      _ = reader.run { SecItemCopyMatching(query as CFDictionary, &result) }
      return result as? [[String: Any]] ?? []
    }
    #expect(
      attributes(ofAll: kSecClassKey).map { $0[kSecAttrApplicationTag as String] as? Data }
        == tags.map { Data($0.utf8) })
    #expect(attributes(ofAll: kSecClassGenericPassword).map { $0[kSecAttrAccount as String] as? String } == tags)
  }

  private func find(_ query: [CFString: Any]) -> CFTypeRef? {
    var result: CFTypeRef?
    let whole = query.merging([kSecClass: kSecClassKey, kSecReturnRef: true]) { own, _ in own }
    _ = reader.run { SecItemCopyMatching(whole as CFDictionary, &result) }
    return result
  }

  /// Returns the public key in X.509's form. The header is the same for all P-256 keys, so it is taken from openssl's.
  private func x509(_ key: SecKey) throws -> Data {
    let half = try #require(SecKeyCopyPublicKey(key))
    let point = try call { SecKeyCopyExternalRepresentation(half, $0) }
    return try #require(try OpenSSL().makeKey()).dropLast(65) + Data(referencing: point)
  }

  @Test(arguments: [
    (SecKeyAlgorithm.ecdsaSignatureMessageX962SHA256, "sha256"), (.ecdsaSignatureMessageX962SHA1, "sha1"),
    (.ecdsaSignatureMessageX962SHA512, "sha512"),
  ])
  func `a key that is found again signs at a touch, and openssl agrees both ways`(
    algorithm: SecKeyAlgorithm, hash: String
  ) throws {
    let made = try makeKey()
    let key = try #require(find([kSecAttrApplicationTag: "tag", kSecAttrKeyType: kSecAttrKeyTypeEC]) as? SecKey)
    reader.expect(.match)
    let signature = try call { SecKeyCreateSignature(key, algorithm, message as CFData, $0) }
    #expect(try key == made && openssl.verifies(Data(referencing: signature), of: message, key: x509(key), hash: hash))

    let point = try #require(try openssl.makeKey()).suffix(65)
    let theirs = try call { SecKeyCreateWithData(point as CFData, curve as CFDictionary, $0) }
    let theirSignature = try #require(try openssl.run("dgst -\(hash) -sign own -out out message"))
    #expect(SecKeyVerifySignature(theirs, algorithm, message as CFData, theirSignature as CFData, nil))
    #expect(
      status { try call { SecKeyVerifySignature(theirs, algorithm, message as CFData, signature, $0) ? true : nil } }
        == Int(errSecVerifyFailed))
  }

  @Test func `a key exchange gives openssl's secret, and its derived key`() throws {
    let key = try makeKey(permanent: false)
    let point = try #require(try openssl.makeKey()).suffix(65)
    let theirs = try call { SecKeyCreateWithData(point as CFData, curve as CFDictionary, $0) }
    let secret = try #require(
      try openssl.run("pkeyutl -derive -inkey own -peerkey peer -peerform DER -out out", files: ["peer": x509(key)]))
    let derived = try openssl.run(
      "kdf -keylen 48 -kdfopt digest:SHA256 -kdfopt hexsecret:\(secret.map { String(format: "%02x", $0) }.joined()) -kdfopt info:x -binary -out out X963KDF"
    )
    let parameters: [CFString: Any] = [
      SecKeyKeyExchangeParameter.requestedSize.rawValue: 48,
      SecKeyKeyExchangeParameter.sharedInfo.rawValue: Data("x".utf8),
    ]
    reader.expect(.match, .match)
    for (algorithm, wanted) in [
      (SecKeyAlgorithm.ecdhKeyExchangeStandard, secret), (.ecdhKeyExchangeCofactorX963SHA256, derived),
    ] {
      let result = try call { SecKeyCopyKeyExchangeResult(key, algorithm, theirs, parameters as CFDictionary, $0) }
      #expect(Data(referencing: result) == wanted)
    }
    #expect(find([:]) == nil)
    let offTheCurve = Data([4] + repeatElement(1, count: 64))
    #expect(
      status { try call { SecKeyCreateWithData(offTheCurve as CFData, curve as CFDictionary, $0) } } == Int(errSecParam)
    )
  }

  @Test func `no private key is exported, and none is made that asks for nothing`() throws {
    let key = try makeKey()
    #expect(status { try call { SecKeyCopyExternalRepresentation(key, $0) } } == Int(errSecUnimplemented))
    #expect(
      (find([kSecReturnAttributes: true, kSecReturnData: true]) as? [String: Any]).map { $0["v_Data"] == nil } == true)
    #expect(status { try makeKey(.privateKeyUsage) } == Int(errSecParam))
    reader.expect(.cancel)
    let cancelled = status {
      try call { SecKeyCreateSignature(key, .ecdsaSignatureMessageX962SHA256, message as CFData, $0) }
    }
    #expect(cancelled == LAError.userCancel.rawValue)
  }

  @Test func `SecItem reaches only this program's keys, and deletes one only with the password`() async throws {
    let users = try await reader.run { try await SigningKeys().create("laptop") }
    _ = try makeKey(tag: "first")
    let second = try makeKey(tag: "second")
    #expect((find([kSecMatchLimit: kSecMatchLimitAll]) as? [SecKey])?.count == 2)
    let query = [kSecClass: kSecClassKey, kSecAttrApplicationTag: Data("first".utf8)] as CFDictionary
    reader.expect(.cancel, .type("password"))
    #expect(
      (0..<3).map { _ in reader.run { SecItemDelete(query) } } == [
        errSecUserCanceled, errSecSuccess, errSecItemNotFound,
      ])
    #expect(
      find([kSecMatchLimit: kSecMatchLimitAll]) as? [SecKey] == [second] && CFGetTypeID(second) == SecKeyGetTypeID())
    #expect(try await reader.run { try await SigningKeys().all() } == [users])
  }

  /// ECIES as Apple's SecKey.h describes it, in python3-cryptography. The arguments and the result are in base64.
  private static let independentECIES = """
    import base64, sys
    from cryptography.hazmat.primitives import hashes, serialization as s
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
    action, variable, data = sys.argv[1], sys.argv[2] == "true", base64.b64decode(sys.argv[3])
    own = ec.derive_private_key(123456789, ec.SECP256R1())
    point = own.public_key().public_bytes(s.Encoding.X962, s.PublicFormat.UncompressedPoint)
    def cipher(sender):
        secret = own.exchange(ec.ECDH(), ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), data[:65]))
        derived = X963KDF(hashes.SHA256(), 32, sender).derive(secret)
        return AESGCM(derived[:16]), derived[16:] if variable else bytes(16)
    result = point
    if action == "encrypt":
        aes, iv = cipher(point)
        result = point + aes.encrypt(iv, data[65:], None)
    if action == "decrypt":
        aes, iv = cipher(data[:65])
        result = aes.decrypt(iv, data[65:], None)
    print(base64.b64encode(result).decode(), end="")
    """

  @Test(arguments: [
    (SecKeyAlgorithm.eciesEncryptionStandardX963SHA256AESGCM, false), (.eciesEncryptionCofactorX963SHA256AESGCM, false),
    (.eciesEncryptionStandardVariableIVX963SHA256AESGCM, true),
    (.eciesEncryptionCofactorVariableIVX963SHA256AESGCM, true),
  ])
  func `ECIES agrees with another implementation both ways, and decrypts nothing that was changed`(
    algorithm: SecKeyAlgorithm, hasVariableIV: Bool
  ) throws {
    func other(_ action: String, _ data: Data = Data()) throws -> Data {
      let output = Subprocess.run(
        ["/usr/bin/python3", "-c", Self.independentECIES, action, String(hasVariableIV), data.base64EncodedString()])
        .output
      return try #require(Data(base64Encoded: output), "\(output)")
    }
    let point = try other("point")
    let theirs = try call { SecKeyCreateWithData(point as CFData, curve as CFDictionary, $0) }
    let key = try makeKey()
    func decrypt(_ data: Data) throws -> Data {
      Data(referencing: try call { SecKeyCreateDecryptedData(key, algorithm, data as CFData, $0) })
    }
    for plain in [message, Data()] {
      let sealed = try call { SecKeyCreateEncryptedData(theirs, algorithm, plain as CFData, $0) }
      #expect(try other("decrypt", Data(referencing: sealed)) == plain)

      var received = try other("encrypt", x509(key).suffix(65) + plain)
      reader.expect(.match, .match)
      #expect(try decrypt(received) == plain)
      received[65] ^= 1
      for damaged in [received, received.prefix(80), Data(count: 100)] {
        #expect(status { try decrypt(damaged) } == Int(errSecParam))
      }
    }
    #expect(
      !SecKeyIsAlgorithmSupported(key, .encrypt, algorithm) && !SecKeyIsAlgorithmSupported(theirs, .decrypt, algorithm))
  }

  @Test func `a pair is generated, and its public key is stored, found and deleted`() throws {
    let control = SecAccessControlCreateWithFlags(nil, kSecAttrAccessibleWhenUnlockedThisDeviceOnly, .biometryAny, nil)
    let parameters = curve.merging([
      kSecPrivateKeyAttrs: [
        kSecAttrIsPermanent: true, kSecAttrLabel: "private", kSecAttrAccessControl: control as Any,
      ],
      kSecPublicKeyAttrs: [kSecAttrIsPermanent: true, kSecAttrApplicationTag: "first"] as [CFString: Any],
    ]) { $1 }
    var (publicKey, privateKey): (SecKey?, SecKey?)
    #expect(reader.run { SecKeyGeneratePair(parameters as CFDictionary, &publicKey, &privateKey) } == errSecSuccess)
    let half = try #require(publicKey)
    #expect(
      half == privateKey.flatMap(SecKeyCopyPublicKey) && find([kSecAttrLabel: "private"]) as? SecKey == privateKey)

    let item: [CFString: Any] = [kSecClass: kSecClassKey, kSecValueRef: half, kSecAttrApplicationTag: "second"]
    #expect(
      (0..<2).map { _ in reader.run { SecItemAdd(item as CFDictionary, nil) } } == [errSecSuccess, errSecDuplicateItem])
    #expect(
      find([kSecAttrKeyClass: kSecAttrKeyClassPublic, kSecMatchLimit: kSecMatchLimitAll]) as? [SecKey] == [half, half])
    let point = find([kSecAttrApplicationTag: "second", kSecReturnRef: false, kSecReturnData: true]) as? Data
    #expect(try point == x509(half).suffix(65))

    // Deleting passwords by class leaves the keys alone.
    #expect(reader.run { SecItemDelete([kSecClass: kSecClassGenericPassword] as CFDictionary) } == errSecItemNotFound)
    #expect(reader.run { SecItemDelete(item as CFDictionary) } == errSecSuccess)
    #expect(
      find([kSecAttrApplicationTag: "second"]) == nil && find([kSecAttrApplicationTag: "first"]) as? SecKey == half)
  }
}
