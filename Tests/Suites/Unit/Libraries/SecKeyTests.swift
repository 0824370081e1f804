import Security
import Testing
import Whorl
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
    #expect(!SecKeyIsAlgorithmSupported(key, .decrypt, .eciesEncryptionCofactorVariableIVX963SHA256AESGCM))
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
}
