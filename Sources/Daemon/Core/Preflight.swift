import WhorlReaderProtocol
import WhorlSettings
import WhorlSystem
import WhorlWire

/// Tells a door what `Policy` would say to an authentication, before any reader starts. It grants nothing.
@Daemon package struct Preflight {
  let configuration: Configuration
  let screenLocks: ScreenLocks
  let relayChecks: RelayChecks
  let keptPassword: any KeptPasswordHooks
  let readers: ReaderManager
  let usualFingers: any LockoutStore
  let clock: any DaemonClock
  let journal: Journal

  /// Shorter than the PAM module's own time limit. If the module gave up first, a locker's empty answer would go on
  /// down the stack and count as a wrong password.
  private static let timeLimit = Duration.milliseconds(Limits.answerTime - 100)

  package func plan(for exchange: Exchange) async throws(Refusal) -> Plan {
    let caller = exchange.caller
    guard Policy.mayAskAboutItsUser(caller) else { throw Refusal(.notPermitted) }
    // Treat a locker's request as a screen lock, because many lockers never tell logind.
    if caller.kind == .locker, let uid = caller.uid { screenLocks.screenLocked(uid: uid) }
    let started = clock.timeAwake
    await relayChecks.waitForCheck(of: caller.user, atMost: Self.timeLimit)
    try await exchange.facts.lookUp(atMost: max(Self.timeLimit - (clock.timeAwake - started), .milliseconds(50)))

    var plan = Plan()
    // Most users have no prints, and the module stays silent for them.
    if case .success(let fingers) = exchange.facts.latest.fingers, fingers.isEmpty {
      let facts = exchange.facts.latest
      plan.obstacle = Refusal(.noPrints)
      // The module still asks for a password that would open the user's vault, but only if pam_unix would show the same
      // prompt next.
      plan.wantsPassword = facts.vaultWantsPassword && exchange.facts.stacks?.own.stack.unixAsksNext == true
      plan.acceptsRelay = plan.wantsPassword && facts.user.lockout.acceptsRelay(at: facts.now)
      return plan
    }

    plan.obstacle = obstacle(to: exchange)
    let facts = exchange.facts.latest
    if plan.obstacle?.cause == .noReader, !readers.hasSearched { plan.obstacle = facts.printsObstacle }
    plan.concernsUser = facts.hasPassword && facts.ownershipConflict == nil
    plan.acceptsRelay = facts.user.lockout.acceptsRelay(at: facts.now)
    plan.wantsPassword = facts.user.lockout.needsPassword(for: facts.account, under: facts.settings, at: facts.now)
    if plan.obstacle?.cause == .newReader { plan.wantsPassword = true }
    if let stacks = exchange.facts.stacks { chooseModes(in: &plan, for: caller, with: stacks, given: facts) }
    // A kept password is renewed from typed ones. This is set after `chooseModes`, so that it does not turn the module
    // on in a host whose mode is `off`.
    if keptPassword.isEnabled(for: caller.user) { plan.wantsPassword = true }
    if let obstacle = plan.obstacle, plan.mode != .off, plan.mode != .passwordOnly {
      journal.verdict("preflight", in: exchange, obstacle)
    }
    return plan
  }

  /// The service's name gives the usual mode, a setting outranks that, and a stack that needs the finger outranks both.
  private func chooseModes(in plan: inout Plan, for caller: Caller, with stacks: CallerStacks, given facts: Facts) {
    guard caller.kind != .passcodeCheck else { return }
    let stack = stacks.own.stack
    var usual = stacks.isFingerOnlyHost ? .fingerOnly : HostKind.automaticMode(for: caller.service)
    if usual == .off, caller.peer.uid != 0, caller.peer.uid == caller.uid { usual = .askFirst }
    let setting = configuration.settings.modeSetting(for: caller.service)
    var modes = stacks.own.modes(usual: usual, setting: setting)

    if stack.unixAsksNext {
      // Ask for the password so that it is relayed. A locker's prompt can be open for hours, and its answer has to
      // clear the misses that come meanwhile. In other hosts the answer restarts `password-every`, opens the vault, or
      // answers for a new reader.
      let isAgeing = facts.user.lockout.wantsPassword(for: facts.account, under: facts.settings, at: facts.now)
      if caller.kind == .locker || caller.kind == .other || isAgeing || facts.vaultWantsPassword
        || facts.readerWantsPassword
      {
        plan.wantsPassword = true
      }
    }
    // A host that gets no finger still takes the password that lifts the lockout.
    if setting == nil, modes.beforePassword == .off, plan.wantsPassword { modes = (.passwordOnly, .passwordOnly) }

    (plan.mode, plan.modeAfterPassword) = modes
    plan.overridesOptions = stacks.own.dictatesModes
    plan.stackIgnoresCancel = stack.ignoresCancel
    // Do not resume the stack for a barred account: the resumed run would keep pam_faillock's refusal even after that
    // lock has ended.
    plan.stackCanResume = stack.canResumeAtModule && facts.accountRefusal == nil
    plan.onlyWalletWouldAsk = stack.onlyWalletAsksAfterMatch
  }

  /// Throws if a scan on this reader would be refused outright, rather than paused. Returns the one finger that the
  /// scan would accept; nil if any of the user's will do.
  package func expectedFinger(in exchange: Exchange, on reader: ReaderInfo) async throws(Refusal) -> Finger? {
    await relayChecks.waitForCheck(of: exchange.caller.user, atMost: Self.timeLimit)
    try await exchange.facts.lookUp()
    let anyObstacle = obstacle(to: exchange)
    if let obstacle = exchange.facts.latest.printsObstacle ?? anyObstacle, !obstacle.cause.isTemporary,
      !obstacle.cause.isReaderTrouble, obstacle.cause != .displaced
    {
      journal.verdict("preflight", in: exchange, obstacle)
      throw obstacle
    }
    let prints = ScanPrints(of: exchange, on: reader, usualFingers: usualFingers)
    let usesOtherReaders = exchange.facts.readers.contains { $0.info.id != reader.id }
    guard usesOtherReaders || !prints.candidates.isEmpty else { throw Refusal(.noPrints) }
    guard usesOtherReaders else { return prints.expectedFinger }
    return ScanPrints.expectedFinger(of: exchange, usualFingers: usualFingers)
  }

  private func obstacle(to exchange: Exchange) -> Refusal? {
    exchange.facts.checkReader()
    do { return try exchange.facts.requirement().readerObstacle } catch { return error }
  }
}
