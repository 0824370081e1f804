import Testing
import WhorlCore
import WhorlSettings
import WhorlSystem
import WhorlTesting
import WhorlWire

/// How `Policy` treats proofs and presence. `PolicyTableTests` has who may ask for what.
@Daemon struct PolicyTests {
  private var bench: PolicyBench

  init() async throws { bench = try await PolicyBench() }

  private var facts: Facts {
    get { bench.facts }
    set { bench.facts = newValue }
  }

  private func caller(
    _ kind: HostKind = .program, at door: Caller.Door = .socket, uid: UInt32 = 7, invoker: UInt32? = nil
  ) -> Caller {
    PolicyBench.caller(kind, at: door, uid: uid, invoker: invoker)
  }

  /// Returns the policy's decision as text: "granted", "polkit: ACTION", the cause of a refusal, or "proof" if one is
  /// still needed.
  private func decision(_ operation: Operation, _ caller: Caller) async -> String {
    switch try? await bench.decide(operation, for: caller) {
    case .askPolkit(let actions): "polkit: " + actions.map(\.rawValue).joined(separator: " or ")
    case .refuse(let refusal): "\(refusal.cause)"
    case .require(let requirement): requirement.isMet ? "granted" : "proof"
    case nil: "the look-up failed"
    }
  }

  private func obstacle(_ caller: Caller) -> Cause? {
    let job = bench.daemon.core.requests.job(for: Request(caller.door == .bus ? .authenticate(.finger) : .status))
    guard case .require(let requirement) = Policy.decide(job, for: caller, given: facts) else {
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
  ) async {
    prove(.finger, in: facts.requestScope)
    prove(.passcode, in: facts.clientScope)
    #expect(await decision(operation, caller()) == "proof")
    #expect(await decision(operation, caller(uid: 0)) == "granted")
    #expect(await decision(operation, caller(uid: 0, invoker: 7)) == "proof")
    prove(.passcode, in: facts.requestScope)
    #expect(await decision(operation, caller()) == "granted")
    #expect(await decision(operation, caller(uid: 8)) == "notPermitted")
  }

  @Test mutating func `on the bus, polkit comes first, and another user's name takes a permission more`() async {
    let stranger = caller(.other, at: .bus, uid: 8)
    #expect(await decision(.claimReader, stranger) == "polkit: verify or enroll")
    facts.polkitHasAllowed = [.verify]
    #expect(await decision(.deleteFingers(nil), stranger) == "polkit: enroll")
    #expect(await decision(.listFingers, stranger) == "polkit: setusername")
    #expect(await decision(.authenticate(.finger), caller(.other, at: .bus)) == "proof")
  }

  @Test mutating func `stored proofs serve programs only, and an unlock of the screen releases no secret`() async {
    let reusing = Operation.authenticate(Challenge([.finger], acceptsEarlierProofs: true, screenUnlockReuse: 60_000))
    prove(.finger, in: .screenUnlock)
    #expect(await decision(reusing, caller()) == "granted")
    #expect(await decision(.readSecret(PolicyBench.secret.name), caller()) == "proof")
    prove(.finger, in: facts.clientScope)
    #expect(await decision(.readSecret(PolicyBench.secret.name), caller()) == "granted")
    for kind in [HostKind.elevation, .polkit, .login, .locker, .passcodeCheck, .other] {
      #expect(await decision(reusing, caller(kind)) == "proof")
      #expect(await decision(.readSecret(PolicyBench.secret.name), caller(kind)) == "notPermitted")
    }
    facts.user.lockout.demandPassword()
    #expect(await decision(reusing, caller()) == "proof")
    #expect(await decision(.readSecret(PolicyBench.secret.name), caller()) == "proof")
  }

  @Test func `an authentication cannot ask for nothing, or for a code alone`() async {
    for alternatives in [[], [[]], [.finger, []]] as [[Factors]] {
      #expect(await decision(.authenticate(Challenge(alternatives)), caller()) == "badRequest")
    }
    bench.daemon.vault.setRecord(CodeRecord(key: SecretBytes(), lastStep: 0), of: "alice")
    #expect(await decision(.authenticate(Challenge([.code])), caller()) == "badRequest")
  }

  @Test mutating func `a lasting obstacle is named before a passing one`() async {
    facts.readerObstacle = Refusal(.lidShut)
    facts.seat.isAsleep = true
    facts.user.lockout = Lockout(lock: .misses)
    #expect(obstacle(caller()) == .tooManyMisses)
    #expect(obstacle(caller(uid: 0, invoker: 8)) == .otherInvoker)
    facts.hasPassword = false
    #expect(obstacle(caller()) == .passcodeNotSet)
    #expect(await decision(.authenticate(Challenge([.passcode])), caller()) == "passcodeNotSet")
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
    #expect(obstacle(caller(.other)) == .notAtSeat)
    facts.polkitHasAllowed = [.verify]
    #expect(obstacle(caller(.other, at: .bus)) == nil)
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
    // A login on a pseudo-terminal gets no reader even in the user's own session, since ttyd may have been
    // started there.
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
