// swift-format-ignore-file: NeverForceUnwrap

// The ways in which iOS tutorials and keychain wrappers call the API. A package outside the checkout compiles this file
// in the Swift 5 and Swift 6 modes, and runs it. With the argument `daemon` it authenticates against a running
// simulator instead.
import LocalAuthentication
import WhorlTesting

func check(_ condition: Bool, line: Int = #line) {
  guard !condition else { return }
  print("failed at line \(line)")
  exit(1)
}

func describe(_ error: LAError) -> String {
  switch error.code {
  case .userCancel, .appCancel, .systemCancel: return "cancelled"
  case .touchIDNotEnrolled: return "not enrolled"
  case LAError.biometryLockout: return "locked"
  default: return "other"
  }
}

func describeConstant(_ error: LAError) -> String {
  switch Int32(error.errorCode) {
  case kLAErrorBiometryNotEnrolled: return "not enrolled"
  case kLAErrorUserCancel: return "cancelled"
  default: return "other"
  }
}

func sensorName() -> String {
  let context = LAContext()
  context.canEvaluatePolicy(.deviceOwnerAuthenticationWithBiometrics, error: nil)
  switch context.biometryType {
  case .none: return "none"
  case .touchID: return "Touch ID"
  case .faceID: return "Face ID"
  case .opticID: return "Optic ID"
  @unknown default: return "unknown"
  }
}

@MainActor final class Model {
  var isUnlocked = false
  let context = LAContext()

  func unlockWithReply() {
    let context = LAContext()
    var error: NSError?
    if context.canEvaluatePolicy(.deviceOwnerAuthenticationWithBiometrics, error: &error) {
      context.evaluatePolicy(.deviceOwnerAuthenticationWithBiometrics, localizedReason: "Unlock") { success, _ in
        DispatchQueue.main.async { self.isUnlocked = success }
      }
    }
  }

  func unlock() async -> String {
    do {
      return try await context.evaluatePolicy(.deviceOwnerAuthentication, localizedReason: "Unlock") ? "open" : "shut"
    } catch LAError.userCancel {
      return "cancelled"
    } catch let error as LAError {
      return describe(error)
    } catch {
      return "other"
    }
  }
}

final class MockContext: LAContext {
  override var biometryType: LABiometryType { .faceID }
  override func canEvaluatePolicy(_ policy: LAPolicy, error: NSErrorPointer) -> Bool { true }

  override func evaluatePolicy(_ policy: LAPolicy, localizedReason: String, reply: @escaping (Bool, Error?) -> Void) {
    reply(false, LAError(.userFallback))
  }
}

final class AsyncMockContext: LAContext {
  override func evaluatePolicy(_ policy: LAPolicy, localizedReason: String) async throws -> Bool { true }
}

struct Wrapper {
  let service: String

  func query(_ key: String) -> [String: Any] {
    [
      String(kSecClass): kSecClassGenericPassword, kSecAttrService as String: service,
      kSecAttrAccount as String: Data(key.utf8),
    ]
  }

  func set(_ value: String, for key: String) -> Bool {
    var item = query(key)
    item[kSecValueData as String] = value.data(using: .utf8)
    item[kSecAttrAccessible as String] = kSecAttrAccessibleAfterFirstUnlock as String
    item[kSecAttrSynchronizable as String] = kCFBooleanFalse
    switch SecItemAdd(item as CFDictionary, nil) {
    case errSecDuplicateItem:
      return SecItemUpdate(query(key) as CFDictionary, [kSecValueData: Data(value.utf8)] as CFDictionary) == noErr
    case let status: return status == errSecSuccess
    }
  }

  func get(_ key: String) -> String? {
    var item = query(key)
    item[kSecReturnData as String] = kCFBooleanTrue!
    item[kSecMatchLimit as String] = kSecMatchLimitOne
    var result: AnyObject?
    let status = withUnsafeMutablePointer(to: &result) {
      SecItemCopyMatching(item as CFDictionary, UnsafeMutablePointer($0))
    }
    guard status == errSecSuccess else { return SecCopyErrorMessageString(status, nil) as String? }
    return String(data: result as! Data, encoding: .utf8)
  }
}

func checkSecurityForms() {
  var bytes = [UInt8](repeating: 0, count: 600)
  check(SecRandomCopyBytes(kSecRandomDefault, bytes.count, &bytes) == errSecSuccess && Set(bytes.suffix(80)).count > 9)

  var error: Unmanaged<CFError>?
  check(SecAccessControlCreateWithFlags(kCFAllocatorDefault, "no" as CFTypeRef, [], &error) == nil)
  let failure = error!.takeUnretainedValue()
  check(CFErrorGetCode(failure) == Int(errSecParam) && CFErrorGetDomain(failure) as String == NSOSStatusErrorDomain)
  check(CFErrorCopyDescription(failure) as String == (failure as Error).localizedDescription)

  let item: [String: Any] = [
    String(kSecClass): String(kSecClassInternetPassword), String(kSecAttrServer): "example.org",
    String(kSecAttrProtocol): String(kSecAttrProtocolHTTPS), String(kSecAttrPort): 443, String(kSecValueData): "text",
    String(kSecReturnAttributes): true,
  ]
  var result: CFTypeRef?
  check(SecItemAdd(item as CFDictionary, &result) == errSecSuccess)
  let attributes = result as? [String: AnyHashable]
  check(
    attributes?[String(kSecAttrPort)] as? Int == 443 && attributes?[String(kSecAttrSynchronizable)] as? Bool == false)
  check((result as? NSDictionary)?[kSecAttrProtocol] as? String == String(kSecAttrProtocolHTTPS))
  check((result as? [CFString: Any])?[kSecAttrServer] as? String == "example.org")
}

/// Makes and uses a key the way that Apple's "Protecting keys with the Secure Enclave" does.
func checkKeyForms() throws {
  let access = SecAccessControlCreateWithFlags(
    kCFAllocatorDefault, kSecAttrAccessibleWhenUnlockedThisDeviceOnly, [.privateKeyUsage, .biometryAny], nil)!
  let tag = "org.example.key".data(using: .utf8)!
  let attributes: NSDictionary = [
    kSecAttrKeyType: kSecAttrKeyTypeECSECPrimeRandom, kSecAttrKeySizeInBits: 256,
    kSecAttrTokenID: kSecAttrTokenIDSecureEnclave,
    kSecPrivateKeyAttrs: [kSecAttrIsPermanent: true, kSecAttrApplicationTag: tag, kSecAttrAccessControl: access],
  ]
  var error: Unmanaged<CFError>?
  guard let made = SecKeyCreateRandomKey(attributes, &error) else { throw error!.takeRetainedValue() as Error }
  let query: [String: Any] = [
    kSecClass as String: kSecClassKey, kSecAttrApplicationTag as String: tag, kSecReturnRef as String: true,
  ]
  var item: CFTypeRef?
  check(SecItemCopyMatching(query as CFDictionary, &item) == errSecSuccess)
  let algorithm: SecKeyAlgorithm = .ecdsaSignatureMessageX962SHA256
  guard let signature = SecKeyCreateSignature(item as! SecKey, algorithm, tag as CFData, &error) as Data? else {
    throw error!.takeRetainedValue() as Error
  }
  let publicKey = SecKeyCopyPublicKey(made)!
  check((SecKeyCopyExternalRepresentation(publicKey, &error) as Data?)?.count == 65)
  check(SecKeyVerifySignature(publicKey, algorithm, tag as CFData, signature as CFData, &error))
}

@main struct Forms {
  static func main() async {
    if CommandLine.arguments.contains("daemon") { return print(await Model().unlock()) }
    // Make the model first, to check that a context which is older than the simulated reader still uses that reader.
    let model = Model()
    let reader = SimulatedReader()
    reader.install()
    check(sensorName() == "Touch ID")

    reader.expect(.match, .cancel, .type("password"))
    model.unlockWithReply()
    while !model.isUnlocked { try? await Task.sleep(for: .milliseconds(5)) }
    check(await model.unlock() == "cancelled")
    check(await model.unlock() == "open")

    reader.isEnrolled = false
    var error: NSError?
    _ = LAContext().canEvaluatePolicy(.deviceOwnerAuthenticationWithBiometrics, error: &error)
    check((error as? LAError).map(describe) == "not enrolled" && describeConstant(error as! LAError) == "not enrolled")
    check(LAError(_nsError: error!).code == .biometryNotEnrolled && error!.code == LAError.biometryNotEnrolled.rawValue)
    check(NSError(domain: "other", code: -2) as? LAError == nil)

    do {
      check(
        MockContext().biometryType == .faceID && MockContext().canEvaluatePolicy(.deviceOwnerAuthentication, error: nil)
      )
      check(try await AsyncMockContext().evaluatePolicy(.deviceOwnerAuthentication, localizedReason: "Mock"))
      try await MockContext().evaluatePolicy(.deviceOwnerAuthentication, localizedReason: "Mock")
      check(false)
    } catch {
      check(
        (error as! LAError).code == .userFallback && (error as NSError).code == -3
          && (error as NSError).domain == LAErrorDomain)
    }

    let wrapper = Wrapper(service: "forms")
    check(wrapper.set("one", for: "key") && wrapper.set("two", for: "key") && wrapper.get("key") == "two")
    check(
      SecItemDelete(wrapper.query("key") as CFDictionary) == errSecSuccess
        && wrapper.get("key") == "The item was not found.")
    checkSecurityForms()
    let mixed: [AnyHashable: Int] = [kSecAttrService: 1, kSecAttrAccount as String: 2]
    check(mixed[kSecAttrService as String] == 1 && mixed[kSecAttrAccount] == 2)
    let defaultService = Wrapper(service: Bundle.main.bundleIdentifier ?? "")
    check(defaultService.service == ProcessInfo.processInfo.environment["IDENTIFIER"] ?? "")
    check(defaultService.set("one", for: "key") && defaultService.get("key") == "one")
    reader.isEnrolled = true
    reader.expect(.match)
    check((try? checkKeyForms()) != nil)
    print("all forms work")
  }
}
