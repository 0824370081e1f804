import Foundation
import Rig
import Testing
import Whorl
import WhorlCore
import WhorlFeatures
import WhorlGLib
import WhorlReaders
import WhorlRecords
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlVault
import WhorlWire

/// Each test works on its own copy of a store in Tests/Data/Stores, which a release wrote.
@Daemon final class StorageTests {
  /// The stores that need no TPM. The system tests cover those that are sealed to one.
  nonisolated static let versions = ((try? Files.list(checkout + "/Tests/Data/Stores")) ?? []).filter {
    !$0.hasSuffix("-tpm")
  }
  private let folder = "/tmp/whorl-store." + randomBytes(6).hexadecimal
  private let name = ItemName(service: "whorl", account: "current")

  private let writer = BackgroundQueue()

  deinit {
    KernelKeyring.removeAllKeys(in: VaultLayout(state: folder + "/state"))
    _ = Subprocess.run(["rm", "-rf", folder])
  }

  private func copy(_ version: String = String(StateRecord.version)) throws {
    try FileManager.default.copyItem(atPath: checkout + "/Tests/Data/Stores/" + version, toPath: folder)
  }

  private var prints: PrintFiles {
    PrintFiles(
      root: folder + "/prints", state: folder + "/state", writer: writer, inspect: PrintGuard.inspect,
      digest: { sha256($0).hexadecimal })
  }
  private var lockouts: LockoutFiles { LockoutFiles(state: folder + "/state", writer: writer) }

  private func vault() async throws -> SealedVault {
    let vault = SealedVault(state: folder + "/state", tpm: TPMAccess(address: nil))
    try await vault.protect(
      with: VaultProtection(SecretBytes("x".utf8), credential: .password, stamp: "a"), for: "alice")
    return vault
  }

  @Test(arguments: versions) func `a store of each released format opens whole`(version: String) async throws {
    try copy(version)
    #expect(try prints.fingers(of: "alice").filter { $0.print != nil }.map(\.finger) == [.leftThumb, .rightIndex])
    let lockout = lockouts.lockout(of: "alice")
    #expect(
      lockout.misses == 2 && lockout.lock == .none && lockout.lastPassword != nil
        && lockouts.usualFinger(of: "alice") == .leftThumb)
    let vault = try await vault()
    let item = try #require(try await vault.secrets.item(name, of: "alice"))
    #expect(item.value?.elementsEqual("kept".utf8) == true && item.info.rule == .biometryCurrentSet)
    #expect(try await item.enrolment == prints.enrolmentToken(of: "alice"))
    #expect(try await vault.codes.record(of: "alice")?.key.count == 20)
  }

  /// Calls `check` with the file cut at every length, and with each of its bytes changed. The damaged file must be left
  /// as it is, unless it is the enrolment record.
  private func damage(_ path: String, check: () async throws -> Void) async throws {
    let path = folder + "/" + path
    let random = Seeded(1)
    let whole = try #require(try Files.read(path))
    var flips = random
    let changed = whole.indices.map { index in
      var bytes = whole
      bytes[index] ^= UInt8(1 + flips.below(255))
      return bytes
    }
    for bytes in whole.indices.map({ Array(whole.prefix($0)) }) + changed {
      try Files.write(bytes, to: path, synced: false)
      try await check()
      // Yield, since other tests' daemons share this actor, and their clients would otherwise take them for frozen.
      await Task.yield()
      #expect(try Files.read(path) == bytes || path.contains("enrolment"))
    }
    try Files.write(whole, to: path, synced: false)
  }

  @Test func `any damage to a count means locked, and to a guess at the finger means no guess`() async throws {
    try copy()
    try await damage("state/lockout/alice") { #expect(lockouts.lockout(of: "alice").lock == .damage) }
    try await damage("state/usual-finger/alice") { #expect(lockouts.usualFinger(of: "alice") == nil) }
    #expect(lockouts.lockout(of: "alice").lock == .none && lockouts.lockout(of: "bob") == Lockout())
  }

  @Test func `any damage to an opt-in means undecided`() async throws {
    let choices = ChoiceFiles(in: folder)
    try choices.set("declined", for: "notes")
    try await damage("whorl/opt-in/notes") { #expect(choices.value(for: "notes") == nil) }
    #expect(choices.value(for: "notes") == "declined")
  }

  @Test func `any damage to a print spares the others, and any to the enrolment's record ends its token`() async throws
  {
    try copy()
    let token = try await prints.enrolmentToken(of: "alice")
    try await damage("prints/alice/virtual_device_storage/0/1") { () throws in
      #expect(try prints.fingers(of: "alice").last?.print != nil)
    }
    try await damage("state/enrolment/alice") { () async throws in
      #expect(try await prints.enrolmentToken(of: "alice") != token)
    }
  }

  @Test func `no damage to a secret, a code's record or the key yields a value`() async throws {
    try copy()
    let vault = try await vault()
    let layout = VaultLayout(state: folder + "/state")
    let current = try #require(layout.folders(of: "alice").first)
    let place = String(current.path.dropFirst(folder.count + 1))
    let file = try #require(try Files.list(current.parts.items).first)
    try await damage(place + "/items/" + file) { () async throws in
      #expect((try? await vault.secrets.item(name, of: "alice"))?.value == nil)
      let page = try await vault.secrets.page(after: "", of: "alice", holding: .descriptions(named: nil))
      #expect(page.entries.map { $0.value == nil } == [true])
    }
    try await damage(place + "/codes") {
      await #expect(throws: Refusal.self) { try await vault.codes.record(of: "alice") }
    }

    for copy in ["/key", "/key.copy"] {
      try await damage(place + copy) { #expect(vault.state(of: "alice").stamp == "a") }
    }
    try Files.remove(current.wrappedKeys[0])
    #expect(try await vault.open(with: SecretBytes("x".utf8), for: "alice") && Files.exists(current.wrappedKeys[0]))
    try Files.remove(current.wrappedKeys[1])
    for path in [place + "/key", "state/vault/users/alice/current"] {
      try await damage(path) { #expect(vault.state(of: "alice").condition == .damaged) }
    }
  }

  @Test func `a migration with a damaged machine key changes nothing, and one whole copy is enough`() async throws {
    try copy()
    let key = try #require(try Files.read(folder + "/state/vault/key"))
    for name in ["key", "key.copy"] { try Files.write(key.dropLast(), to: folder + "/state/vault/" + name) }
    let vault = try await vault()
    #expect(vault.state(of: "alice").problem?.cause == .vaultKeyUnavailable)
    try Files.write(key, to: folder + "/state/vault/key.copy")
    #expect(try await vault.open(with: SecretBytes("x".utf8), for: "alice"))
    #expect(try await vault.secrets.item(name, of: "alice")?.value?.elementsEqual("kept".utf8) == true)
  }

  @Test(
    arguments: [
      (59, "94287082"), (1_111_111_109, "07081804"), (1_111_111_111, "14050471"), (1_234_567_890, "89005924"),
      (2_000_000_000, "69279037"), (20_000_000_000, "65353130"),
    ] as [(Int64, String)]) func `RFC 6238's vectors are accepted, one step early or late and no further`(
      time: Int64, code: String
    )
  {
    let key = SecretBytes("12345678901234567890".utf8)
    let code = SecretBytes(code.utf8)
    for (offset, step) in [(0, time / 30), (30, time / 30), (60, nil)] as [(Int64, Int64?)] {
      #expect(totpStep(of: code, key: key, at: time + offset, digits: 8) == step)
    }
    #expect(totpStep(of: SecretBytes(code.suffix(6)), key: key, at: time) == time / 30)
    #expect(totpStep(of: SecretBytes(code.suffix(5)), key: key, at: time) == nil)
  }
}
