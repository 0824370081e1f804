import Security
import Testing
import Whorl
import WhorlTesting

struct SecItemTests {
  private let reader = SimulatedReader()

  private func query(_ account: String?, _ extra: [CFString: Any] = [:], service: String? = "notes") -> CFDictionary {
    var query = extra.merging([kSecClass: kSecClassGenericPassword]) { own, _ in own }
    query[kSecAttrService] = service
    query[kSecAttrAccount] = account
    return query as CFDictionary
  }

  private func add(_ account: String, _ flags: SecAccessControlCreateFlags = [], service: String? = "notes") -> OSStatus
  {
    let control = SecAccessControlCreateWithFlags(
      kCFAllocatorDefault, kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly, flags, nil)
    let extra: [CFString: Any] = [
      kSecValueData: Data(account.utf8), kSecAttrAccessControl: control as Any, kSecAttrLabel: "Label",
    ]
    return reader.run { SecItemAdd(query(account, extra, service: service), nil) }
  }

  private func copy(_ account: String?, _ extra: [CFString: Any] = [kSecReturnData: true]) -> (
    status: OSStatus, result: CFTypeRef?
  ) {
    var result: CFTypeRef?
    return (reader.run { SecItemCopyMatching(query(account, extra), &result) }, result)
  }

  @Test func `results have Apple's shapes and statuses`() throws {
    #expect([add("a"), add("b"), add("a")] == [errSecSuccess, errSecSuccess, errSecDuplicateItem])
    #expect(copy("a").result as? Data == Data("a".utf8) && copy("c").status == errSecItemNotFound)
    #expect(copy("a", [:]).status == errSecSuccess && copy("a", [:]).result == nil)
    let item = try #require(
      copy("a", [kSecReturnData: kCFBooleanTrue as Any, kSecReturnAttributes: true]).result as? [String: Any])
    #expect(
      item["v_Data"] as? Data == Data("a".utf8) && item["labl"] as? String == "Label" && item["cdat"] is Date
        && item["svce"] as? String == "notes")
    let all = copy(nil, [kSecReturnAttributes: true, kSecMatchLimit: kSecMatchLimitAll]).result as? [[String: Any]]
    #expect(all?.map { $0[kSecAttrAccount as String] as? String } == ["a", "b"])
    #expect((copy(nil, [kSecReturnData: true, kSecMatchLimit: 2]).result as? [Data])?.count == 2)
    #expect(copy("a", [kSecAttrLabel: "Other"]).status == errSecItemNotFound)
    #expect(copy("a", [kSecAttrSynchronizable: kSecAttrSynchronizableAny]).status == errSecSuccess)
    let reference = try #require(copy("b", [kSecReturnPersistentRef: true]).result as? Data)
    #expect(copy(nil, [kSecValuePersistentRef: reference, kSecReturnData: true]).result as? Data == Data("b".utf8))

    reader.run {
      #expect(SecItemUpdate(query("a"), [kSecValueData: Data([9])] as CFDictionary) == errSecSuccess)
      #expect(SecItemUpdate(query("a"), [kSecAttrAccount: "b"] as CFDictionary) == errSecDuplicateItem)
      #expect(SecItemUpdate(query("a"), [kSecAttrAccount: "c"] as CFDictionary) == errSecSuccess)
      #expect(copy("c").result as? Data == Data([9]) && SecItemDelete(query("a")) == errSecItemNotFound)
      #expect(SecItemAdd([kSecAttrAccount: "x"] as CFDictionary, nil) == errSecParam)
      #expect(SecItemAdd(query("x", [kSecValueData: 7]), nil) == errSecParam)
      #expect(SecItemAdd(query("x", [kSecClass: kSecClassKey]), nil) == errSecUnimplemented)
      #expect(SecItemAdd(query("x", [kSecValueData: Data(count: 65537)]), nil) == errSecDataTooLarge)
    }
    #expect(SecCopyErrorMessageString(errSecItemNotFound, nil) == "The item was not found.")
  }

  @Test func `deleting by class alone spares other programs' items`() async throws {
    let keychain = reader.run { Keychain(service: "whorl") }
    try await keychain.set([1], for: "ssh-key")
    #expect(add("token", service: nil) == errSecSuccess)
    let everything = query(nil, service: nil)
    #expect(
      reader.run { [SecItemDelete(everything), SecItemDelete(everything)] } == [errSecSuccess, errSecItemNotFound])
    #expect(try await keychain.items().count == 1)
  }

  @Test func `every attribute of a query narrows what is deleted`() throws {
    #expect(add("token") == errSecSuccess)
    let attributes = try #require(copy("token", [kSecReturnAttributes: true]).result as? [String: Any])
    let created = try #require(attributes[kSecAttrCreationDate as String] as? Date)
    let cases: [(CFString, Any, OSStatus)] = [
      (kSecAttrCreationDate, created - 1, errSecItemNotFound),
      (kSecAttrModificationDate, created + 1, errSecItemNotFound),
      (kSecAttrServer, "example.org", errSecItemNotFound), (kSecValueRef, "x", errSecParam),
      (kSecAttrCreationDate, created, errSecSuccess),
    ]
    for (key, value, status) in cases { #expect(reader.run { SecItemDelete(query("token", [key: value])) } == status) }
  }

  @Test func `a protected item prompts, unless a context has proven its rule`() async throws {
    #expect([add("finger", .biometryAny), add("word", .devicePasscode), add("plain")] == [0, 0, 0])
    reader.expect(.cancel, .miss, .miss, .miss, .match, .match)
    #expect([copy("finger").status, copy("finger").status] == [errSecUserCanceled, errSecAuthFailed])
    #expect(
      copy("finger", [kSecReturnData: true, kSecUseOperationPrompt: "Why"]).status == 0
        && reader.prompts.last?.reason == "Why")
    #expect(
      copy("finger", [kSecReturnData: true, kSecUseAuthenticationUI: kSecUseAuthenticationUIFail]).status
        == errSecInteractionNotAllowed)
    let skipping: [CFString: Any] = [
      kSecReturnData: true, kSecUseAuthenticationUI: kSecUseAuthenticationUISkip, kSecMatchLimit: kSecMatchLimitAll,
    ]
    #expect(copy(nil, skipping).result as? [Data] == [Data("plain".utf8)])

    let context = reader.run { LAContext() }
    let control = try #require(SecAccessControlCreateWithFlags(nil, kSecAttrAccessibleWhenUnlocked, .biometryAny, nil))
    try await context.evaluateAccessControl(control, operation: .useItem, localizedReason: "Open")
    context.interactionNotAllowed = true
    let proven: [CFString: Any] = [kSecReturnData: true, kSecUseAuthenticationContext: context]
    #expect(
      [copy("finger", proven).status, copy("word", proven).status] == [errSecSuccess, errSecInteractionNotAllowed])
    reader.lockOut()
    #expect(copy("finger", proven).status == errSecAuthFailed)
  }

  @Test func `reuse releases no secret`() async throws {
    #expect(add("finger", .biometryAny) == 0 && reader.unlockScreenWithFinger())
    let context = reader.run { LAContext() }
    context.touchIDAuthenticationAllowableReuseDuration = 60
    context.interactionNotAllowed = true
    #expect(try await context.evaluatePolicy(.deviceOwnerAuthenticationWithBiometrics, localizedReason: "Open"))
    #expect(
      copy("finger", [kSecReturnData: true, kSecUseAuthenticationContext: context]).status
        == errSecInteractionNotAllowed)
  }

  @Test func `a void item is not found, and one with the password as its other way opens with that alone`() {
    #expect([add("set", .biometryCurrentSet), add("either", [.biometryCurrentSet, .or, .devicePasscode])] == [0, 0])
    reader.addFinger()
    reader.expect(.type("password"))
    #expect(
      copy("set").status == errSecItemNotFound && copy("either").status == 0 && add("set", .biometryCurrentSet) == 0)
  }

  @Test(
    arguments: [.applicationPassword, .companion, [.biometryAny, .or, .and], [.userPresence, .biometryAny]]
      as [SecAccessControlCreateFlags])
  func `flags that cannot be honoured are refused`(flags: SecAccessControlCreateFlags) {
    var error: Unmanaged<CFError>?
    #expect(SecAccessControlCreateWithFlags(nil, kSecAttrAccessibleWhenUnlocked, flags, &error) == nil)
    #expect(error?.takeRetainedValue().code == Int(errSecParam))
  }
}
