import Testing
import WhorlCore
import WhorlSystem
import WhorlWire

/// `Policy` alone. Each test starts from alice, who has a finger and sits at the reader.
struct PolicyTests {
  private static let item = ItemInfo(name: ItemName(service: "whorl", account: "key"), rule: .biometryAny)
  private var facts: Facts

  init() {
    facts = Facts(now: Instant(boot: "boot", sinceBoot: .seconds(1000), wall: 1000))
    facts.hasPassword = true
    let print = Print(bytes: [], readerID: "a/0", identity: [], isOnSensor: false)
    facts.fingers = .success([
      EnrolledFinger(user: "alice", readerID: "a/0", finger: .rightIndex, content: .success(print))
    ])
    facts.location = CallerLocation()
    facts.readerObstacle = nil
    facts.secret = Self.item
  }

  private func caller(
    _ kind: HostKind = .program, at door: Caller.Door = .socket, uid: UInt32 = 7, invoker: UInt32? = nil
  )
    -> Caller
  {
    Caller(
      door: door, user: "alice", uid: 7, peer: Peer(pid: 2, uid: uid), invoker: invoker ?? uid, program: "/bin/test",
      service: "", kind: kind, locationHints: Caller.LocationHints(pid: 2))
  }

  /// "granted", "polkit: ACTION", the cause of a refusal, or "proof".
  private func decision(_ operation: Operation, _ caller: Caller) -> String {
    switch Policy.decide(operation, for: caller, given: facts) {
    case .askPolkit(let actions): "polkit: " + actions.map(\.rawValue).joined(separator: " or ")
    case .refuse(let refusal): "\(refusal.cause)"
    case .require(let requirement): requirement.isMet ? "granted" : "proof"
    }
  }

  private func obstacle(_ caller: Caller) -> Cause? {
    guard case .require(let requirement) = Policy.decide(.status, for: caller, given: facts) else {
      return .notPermitted
    }
    return requirement.readerObstacle?.cause
  }

  private mutating func prove(_ factor: Factors, in scope: Proof.Scope) {
    facts.user.proofs.append(Proof(factor, by: caller(), scope: scope, at: facts.now))
  }

  @Test(arguments: [Operation.enroll(.leftThumb), .deleteFingers(nil), .unlock, .setUpCodes, .removeCodes])
  mutating func `only root or a password typed for that very request changes fingers, codes or the lock`(
    operation: Operation
  ) {
    prove(.finger, in: facts.requestScope)
    prove(.passcode, in: facts.clientScope)
    #expect(decision(operation, caller()) == "proof" && decision(operation, caller(uid: 0)) == "granted")
    #expect(decision(operation, caller(uid: 0, invoker: 7)) == "proof")
    prove(.passcode, in: facts.requestScope)
    #expect(decision(operation, caller()) == "granted" && decision(operation, caller(uid: 8)) == "notPermitted")
  }

  @Test mutating func `on the bus, polkit comes first, and another user's name takes a permission more`() {
    let stranger = caller(.other, at: .bus, uid: 8)
    #expect(decision(.claimReader, stranger) == "polkit: verify or enroll")
    facts.polkitHasAllowed = [.verify]
    #expect(decision(.deleteFingers(nil), stranger) == "polkit: enroll")
    #expect(decision(.listFingers, stranger) == "polkit: setusername")
    #expect(decision(.authenticate(.finger), caller(.other, at: .bus)) == "proof")
  }

  @Test mutating func `stored proofs serve programs only, and an unlock of the screen releases no secret`() {
    let reusing = Operation.authenticate(Challenge([.finger], acceptsEarlierProofs: true, screenUnlockReuse: 60_000))
    prove(.finger, in: .screenUnlock)
    #expect(decision(reusing, caller()) == "granted" && decision(.readSecret(Self.item.name), caller()) == "proof")
    prove(.finger, in: facts.clientScope)
    #expect(decision(.readSecret(Self.item.name), caller()) == "granted")
    for kind in [HostKind.elevation, .polkit, .login, .locker, .passcodeCheck, .other] {
      #expect(decision(reusing, caller(kind)) == "proof")
      #expect(decision(.readSecret(Self.item.name), caller(kind)) == "notPermitted")
    }
    facts.user.lockout.demandPassword()
    #expect(decision(reusing, caller()) == "proof" && decision(.readSecret(Self.item.name), caller()) == "proof")
  }

  @Test func `an authentication cannot ask for nothing, or for a code alone`() {
    for alternatives in [[], [[]], [.finger, []]] as [[Factors]] {
      #expect(decision(.authenticate(Challenge(alternatives)), caller()) == "badRequest")
    }
    var withCodes = self
    withCodes.facts.hasCodes = true
    #expect(withCodes.decision(.authenticate(Challenge([.code])), caller()) == "badRequest")
  }

  @Test mutating func `a lasting obstacle is named before a passing one`() {
    facts.readerObstacle = Refusal(.lidShut)
    facts.seat.isAsleep = true
    facts.user.lockout = Lockout(lock: .misses)
    #expect(obstacle(caller()) == .tooManyMisses)
    #expect(obstacle(caller(uid: 0, invoker: 8)) == .otherInvoker)
    facts.hasPassword = false
    #expect(obstacle(caller()) == .passcodeNotSet)
    #expect(decision(.authenticate(Challenge([.passcode])), caller()) == "passcodeNotSet")
  }

  @Test mutating func `tmux counts as outside its session, and on the bus only the pauses apply`() {
    var old = Session(id: "old", uid: 7)
    var current = Session(id: "current", uid: 7)
    old.isActive = false
    current.isLocked = true
    facts.seat.sessions = [old, current]
    facts.location.session = "old"
    #expect(obstacle(caller(.locker)) == .inactiveSession)
    facts.location.isMultiplexed = true
    #expect(obstacle(caller(.locker)) == nil)
    for kind in [HostKind.elevation, .polkit, .program] { #expect(obstacle(caller(kind)) == .screenLocked) }

    facts.seat.sessions = [Session(id: "bob's", uid: 8)]
    facts.polkitHasAllowed = [.enroll]
    #expect(obstacle(caller(.other)) == .notAtSeat && obstacle(caller(.other, at: .bus)) == nil)
  }

  @Test mutating func `login gets the reader only on the console that is showing`() {
    func obstacle(on terminal: TerminalKind) -> Cause? {
      facts.process = ProcessState(pid: 2)
      facts.process?.terminal = terminal
      return self.obstacle(caller(.login, uid: 0))
    }
    facts.seat.sessions = [Session(id: "desktop", uid: 7)]
    facts.showingConsole = 2
    #expect(obstacle(on: .virtualConsole(2)) == nil && obstacle(on: .virtualConsole(3)) == .inactiveSession)
    #expect(obstacle(on: .line) == .notAtSeat && obstacle(on: .pseudo) == .notAtSeat)
    // ttyd may have been started from the user's own session.
    facts.location.session = "desktop"
    #expect(obstacle(on: .pseudo) == .notAtSeat)
  }

  @Test mutating func `a display manager's helper gets the reader while its login screen shows, and ends with it`() {
    var greeter = Session(id: "greeter", uid: 100)
    var desktop = Session(id: "desktop", uid: 7)
    let helper = caller(.login, uid: 0)
    facts.location.session = desktop.id
    facts.location.greeter = greeter.id
    desktop.isActive = false
    facts.seat.sessions = [greeter, desktop]
    #expect(obstacle(helper) == nil)
    greeter.isActive = false
    desktop.isActive = true
    facts.seat.sessions = [greeter, desktop]
    #expect(obstacle(helper) == .inactiveSession)
    facts.seat.sessions = [desktop]
    #expect(obstacle(helper) == .notAtSeat)
  }
}
