import Testing
import WhorlCSystem
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlTesting
import WhorlWire

/// What is kept of deleted and replaced secrets, under a clock that the test moves.
@Daemon struct DeletedSecretsTests {
  private let daemon = MemoryDaemon(machine: MemoryMachine(password: "secret"), store: MemoryStore())

  @discardableResult private func run(_ operation: WhorlWire.Operation) async throws -> Reply {
    let client = try await daemon.core.callers.identify(
      onSocket: Peer(pid: 1, uid: geteuid()), hold: .noPID, invoker: geteuid(), from: Origin())
    let exchange = daemon.core.requests.makeExchange(for: Request(operation, prompt: .none), from: client) { _ in }
    return try await daemon.core.requests.run(exchange).get()
  }

  private func store(_ value: SecretBytes, as account: String = "token", rule: AccessRule = .passcode) async throws {
    let info = ItemInfo(name: ItemName(service: "whorl", account: account), rule: rule)
    try await run(.storeSecret(info, value: value, replacing: true))
  }

  private func guess(_ value: Int) -> WholeItem {
    let name = ItemName(service: "whorl", account: "token", variant: "")
    return WholeItem(ItemInfo(name: name, rule: .passcode), value: SecretBytes([UInt8(value)]))
  }

  private func versions() async throws -> [Int] {
    guard case .deletedItems(let items, _) = try await run(.listDeletedSecrets(after: "")) else { return [-1] }
    return items.map(\.version).sorted()
  }

  @Test func `a burst of writes pushes out neither the oldest version nor those that were in use`() async throws {
    for (value, hours) in zip(1..., [0, 25, 2, 2]) {
      try await store(SecretBytes([UInt8(value)]))
      daemon.machine.clockOffset += .seconds(hours * 3600)
    }
    for value in 5...50 { try await store(SecretBytes([UInt8(value)])) }
    #expect(try await versions() == [1, 2, 4] + (45...49))
  }

  @Test func `a restored value is not pushed out when the same writes come again`() async throws {
    try await store(SecretBytes([1]), rule: .unrestricted)
    daemon.machine.clockOffset += .seconds(2 * 86400)
    for value in 2...4 { try await store(SecretBytes([UInt8(value)]), rule: .unrestricted) }
    try await run(.restoreSecret(ItemName(service: "whorl", account: "token"), version: 1))
    for value in 5...12 { try await store(SecretBytes([UInt8(value)]), rule: .unrestricted) }
    // The restored value has become version 5.
    #expect(try await versions() == [2, 5] + (8...12))
  }

  @Test func `an import's own dates do not push out the version that was in use`() async throws {
    for value in 1...2 { try await store(SecretBytes([UInt8(value)])) }
    daemon.machine.clockOffset += .seconds(7200)
    for value in 3...12 { try await run(.importSecrets([guess(value)], replacing: true)) }
    #expect(try await versions() == [1, 2] + (7...11))
  }

  @Test func `writes that do not take effect answer only five guesses at a value`() async throws {
    try await store(SecretBytes([42]))
    try await run(.importSecrets([1, 2, 3, 4, 5, 42].map(guess), replacing: true))
    // Each guess that counted as wrong has kept a version.
    #expect(try await versions().last == 6)
  }

  @Test func `a guess that is planted under another variant is not confirmed by the owner's write`() async throws {
    let name = ItemName(service: "whorl", account: "token", variant: "guess")
    try await store(SecretBytes([42]))
    try await run(.storeSecret(ItemInfo(name: name, rule: .unrestricted), value: SecretBytes([42]), replacing: true))
    try await run(.deleteSecret(name))
    try await store(SecretBytes([42]))
    #expect(try await versions() == [1])
  }

  @Test func `a version is kept for 30 days, and is then erased`() async throws {
    for value in 1...2 { try await store(SecretBytes([UInt8(value)])) }
    daemon.machine.clockOffset = .seconds(30 * 86400 - 60)
    #expect(try await versions() == [1])
    daemon.machine.clockOffset += .seconds(86400)
    #expect(try await versions() == [] && daemon.vault.deletedSecrets.isEmpty(for: MemoryMachine.user))
  }

  @Test func `at the quota a guarded secret is refused its deletion, and an unguarded one never takes its room`()
    async throws
  {
    let large = SecretBytes([UInt8](repeating: 1, count: Limits.itemBytes))
    func storeAndDelete(_ account: String, rule: AccessRule) async throws {
      try await store(large, as: account, rule: rule)
      try await run(.deleteSecret(ItemName(service: "whorl", account: account)))
      // Yield, since other tests' daemons share this actor, and their clients would otherwise take them for frozen.
      await Task.yield()
    }
    // Fill all but a little of the quota by saving versions directly. The daemon counts them at the first change.
    let filler = (0..<Limits.deletedBytesPerUser / (Limits.itemBytes + 8192) - 3).map { number in
      var item = StoredItem(
        info: ItemInfo(name: ItemName(service: "filler", account: "\(number)", variant: "1 "), rule: .passcode),
        value: large)
      item.deleted = daemon.machine.now.wall
      return item
    }
    try await daemon.vault.deletedSecrets.save(filler, of: MemoryMachine.user)

    try await storeAndDelete("unguarded", rule: .unrestricted)
    for number in 0..<3 { try await storeAndDelete("guarded-\(number)", rule: .passcode) }
    let refusal = await #expect(throws: Refusal.self) { try await storeAndDelete("last", rule: .passcode) }
    #expect(refusal?.cause == .tooManyDeleted)
    #expect(try await daemon.vault.secrets.count(of: MemoryMachine.user) == 1)
    #expect(try await daemon.vault.deletedSecrets.count(of: MemoryMachine.user) == filler.count + 3)
  }
}
