import Security
import Testing
import Whorl
import WhorlTesting
import WhorlWire

/// What tells one keychain item from another.
struct ItemIdentityTests {
  private typealias Entries = [CFString: Any]
  private let reader = SimulatedReader()
  private let generic: Entries = [
    kSecClass: kSecClassGenericPassword, kSecAttrService: "notes", kSecAttrAccount: "key",
  ]
  private let internet: Entries = [
    kSecClass: kSecClassInternetPassword, kSecAttrServer: "example.org", kSecAttrAccount: "key",
  ]

  private func add(_ value: String, _ base: Entries, _ extra: Entries = [:]) -> OSStatus {
    reader.run { SecItemAdd(base.merging(extra) { $1 }.merging([kSecValueData: value]) { $1 } as CFDictionary, nil) }
  }

  private func items(_ base: Entries, _ extra: Entries = [:]) -> [[String: Any]] {
    let all: Entries = [kSecMatchLimit: kSecMatchLimitAll, kSecReturnData: true, kSecReturnAttributes: true]
    var result: CFTypeRef?
    _ = reader.run { SecItemCopyMatching(base.merging(extra) { $1 }.merging(all) { $1 } as CFDictionary, &result) }
    return result as? [[String: Any]] ?? []
  }

  private func values(_ base: Entries, _ extra: Entries = [:]) -> [String] {
    items(base, extra).map { String(decoding: $0["v_Data"] as? Data ?? Data(), as: UTF8.self) }
  }

  @Test func `the group and synchronisation are part of an item's identity`() {
    #expect(add("plain", generic) == 0 && add("team", generic, [kSecAttrAccessGroup: "team"]) == 0)
    #expect(add("synced", generic, [kSecAttrSynchronizable: true]) == 0)
    #expect(add("again", generic, [kSecAttrAccessGroup: "team", kSecAttrSynchronizable: false]) == errSecDuplicateItem)
    #expect(values(generic) == ["plain", "team"] && values(generic, [kSecAttrAccessGroup: "team"]) == ["team"])
    #expect(values(generic, [kSecAttrSynchronizable: true]) == ["synced"])
    let any: Entries = [kSecAttrSynchronizable: kSecAttrSynchronizableAny]
    #expect(values(generic, any) == ["plain", "team", "synced"])

    let team = generic.merging([kSecAttrAccessGroup: "team"]) { $1 } as CFDictionary
    #expect(reader.run { SecItemUpdate(team, [kSecAttrAccessGroup: "other"] as CFDictionary) } == 0)
    #expect(values(generic, [kSecAttrAccessGroup: "other"]) == ["team"] && values(generic).count == 2)
    #expect(reader.run { SecItemDelete(generic as CFDictionary) } == 0 && values(generic, any) == ["synced"])
  }

  @Test func `each attribute of an internet password tells it from the others, and comes back`() throws {
    let attributes: [(CFString, Any)] = [
      (kSecAttrProtocol, kSecAttrProtocolHTTPS), (kSecAttrPort, 8443), (kSecAttrPath, "/a b"),
      (kSecAttrSecurityDomain, "realm"), (kSecAttrAuthenticationType, kSecAttrAuthenticationTypeHTMLForm),
    ]
    #expect(add("bare", internet) == 0 && add("again", internet, [kSecAttrPort: 0]) == errSecDuplicateItem)
    for (key, value) in attributes {
      #expect(add(key as String, internet, [key: value]) == 0 && values(internet, [key: value]) == [key as String])
    }
    let found = try #require(items(internet, [kSecAttrPort: 8443]).first)
    #expect(found["port"] as? Int == 8443 && found["srvr"] as? String == "example.org" && found["svce"] == nil)
    #expect(values([kSecClass: kSecClassInternetPassword]).count == 6)
    #expect(values(generic, [kSecAttrService: "internet:example.org"]).isEmpty)
  }

  @Test func `an account comes back as it was given, and items in the order in which they were added`() {
    let accounts: [Any] = ["z", Data("m".utf8), Data([0xFF, 0]), "a"]
    for account in accounts { #expect(add("", generic, [kSecAttrAccount: account]) == 0) }
    let found = items([kSecClass: kSecClassGenericPassword, kSecAttrService: "notes"]).map { $0["acct"] }
    #expect(found.map { $0 as? String } == ["z", nil, nil, "a"])
    #expect(found.map { $0 as? Data } == [nil, Data("m".utf8), Data([0xFF, 0]), nil])
  }

  @Test func `a service and an account reach the plain item, or else the only one`() async throws {
    let keychain = reader.run { Keychain(service: "notes") }
    #expect(add("a", generic, [kSecAttrAccessGroup: "a"]) == 0)
    #expect(try await keychain.value(for: "key") == Array("a".utf8))
    try await keychain.set("new".utf8, for: "key", access: .unrestricted)
    #expect(values(generic, [kSecAttrAccessGroup: "a"]) == ["new"])

    #expect(add("b", generic, [kSecAttrAccessGroup: "b"]) == 0)
    let error = await #expect(throws: KeychainError.self) { try await keychain.remove("key") }
    #expect(error?.message.contains("(group=a)") == true && error?.message.contains("(group=b)") == true)
    #expect(add("plain", generic) == 0)
    #expect(try await keychain.value(for: "key") == Array("plain".utf8))
    try await keychain.remove("key")
    #expect(values(generic) == ["new", "b"])
  }

  @Test func `the daemon can tell which items are bound to this device`() throws {
    let accessibilities = [
      kSecAttrAccessibleWhenUnlocked, kSecAttrAccessibleWhenUnlockedThisDeviceOnly, kSecAttrAccessibleAlways,
      kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly, kSecAttrAccessibleAlwaysThisDeviceOnly,
      kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly,
    ]
    for value in accessibilities {
      let lookalike = #""pdmn":{"text":{"_0":"aku""#
      #expect(add("", generic, [kSecAttrAccount: value, kSecAttrAccessible: value, kSecAttrLabel: lookalike]) == 0)
    }
    let stored = try reader.run { try PendingRequest(by: Authenticator()).items() }
    #expect(stored.filter(\.isBoundToDevice).map(\.name.account) == ["akpu", "aku", "cku", "dku"])
  }

  @Test func `an item of the first release is found by the queries that found it then`() throws {
    var old = ItemInfo(name: ItemName(service: "notes", account: "key", variant: ""), rule: .unrestricted)
    let values = #""pdmn":{"text":{"_0":"ak"}},"sync":{"number":{"_0":1}},"agrp":{"text":{"_0":"team"}}"#
    old.attributes = Array((#"{"owner":"notes","values":{"# + values + "}}").utf8)
    try reader.run {
      _ = try Backend.current.connect(.init()).run(
        Request(.storeSecret(old, value: SecretBytes("old".utf8), replacing: false)))
    }
    let identity: Entries = [kSecAttrAccessGroup: "team", kSecAttrSynchronizable: true]
    #expect(add("new", generic, identity) == errSecDuplicateItem)
    #expect(reader.run { SecItemUpdate(generic as CFDictionary, [kSecAttrLabel: "Label"] as CFDictionary) } == 0)
    let reference = Data([0, 0, 0, 5] + "notes".utf8 + [0, 0, 0, 3] + "key".utf8)
    for query in [[:], identity, [kSecAttrAccessGroup: "team"], [kSecValuePersistentRef: reference]] {
      #expect(self.values(generic, query) == ["old"])
    }
  }
}
