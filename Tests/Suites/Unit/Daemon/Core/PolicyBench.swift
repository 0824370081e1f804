import WhorlCore
import WhorlFeatures
import WhorlRecords
import WhorlSettings
import WhorlSystem
import WhorlTesting
import WhorlWire

/// Asks `Policy` about the daemon's real jobs, with facts that a test sets. They begin as alice's: she has a password and a
/// finger, sits at the reader, and has stored one secret and one key, each of which takes a finger or the password.
/// She has switched the finger off for keys, which `FactFinder` would put among the facts.
@Daemon struct PolicyBench {
  nonisolated static let secret = ItemInfo(
    name: ItemName(service: "whorl", account: "token", variant: ""), rule: .userPresence)
  nonisolated static let key = KeyInfo(name: "laptop", rule: .userPresence)

  var facts = Facts(now: Instant(boot: "boot", sinceBoot: .seconds(1000), wall: 1000))
  let daemon = MemoryDaemon(
    machine: MemoryMachine(password: "right"), store: MemoryStore(),
    adjustFeatures: {
      $0.arePasskeysOn = { true }
      $0.simulator = UnusedSimulator()
    })

  init() async throws {
    facts.hasPassword = true
    let print = Print(bytes: [], readerID: "a/0", identity: [], isOnSensor: false)
    facts.fingers = .success([
      EnrolledFinger(user: "alice", readerID: "a/0", finger: .rightIndex, content: .success(print))
    ])
    facts.location = CallerLocation()
    facts.readerObstacle = nil

    daemon.uses.files["alice"] = StateRecord(kind: "uses", ["off": "keys"]).bytes
    var item = StoredItem(info: Self.secret, value: SecretBytes("value".utf8))
    try await daemon.vault.secrets.save([item], of: "alice")
    item.deleted = daemon.machine.now.wall
    item.info.name.variant = "1 "
    try await daemon.vault.deletedSecrets.save([item], of: "alice")
    try await daemon.vault.keys.save(StoredKey(info: Self.key), privatePart: SecretBytes(), of: "alice")
  }

  /// A caller that asks about alice, whose uid is 7. `uid` is the process's effective user, and `invoker` the one who ran it.
  nonisolated static func caller(
    _ kind: HostKind = .program, at door: Caller.Door = .socket, uid: UInt32 = 7, invoker: UInt32? = nil
  ) -> Caller {
    Caller(
      door: door, user: "alice", uid: 7, peer: Peer(pid: 2, uid: uid), invoker: invoker ?? uid, program: "/bin/test",
      service: "", kind: kind, locationHints: Caller.LocationHints(pid: 2))
  }

  func decide(_ operation: Operation, for caller: Caller) async throws -> Decision {
    let job = daemon.core.requests.job(for: Request(operation))
    try await job.lookUp(for: caller, isRecheck: false)
    return Policy.decide(job, for: caller, given: facts)
  }
}

/// Makes the daemon one that has a simulator. No job is performed here, so it is never called.
private struct UnusedSimulator: ReaderSimulator {
  func touch(_ touch: SimulatedTouch) throws(Refusal) { throw Refusal(.unsupported) }
  func setPlugged(_ plugged: Bool) {}
}
