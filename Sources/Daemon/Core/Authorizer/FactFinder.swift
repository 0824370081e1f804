import WhorlPAMStacks
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// Gathers one request's facts for `Policy`. The slow ones are looked up once; `requirement` reads the others each
/// time.
@Daemon package final class FactFinder {
  private enum LookUp {
    case notStarted, running
    case ended(failure: Refusal?)
  }

  private let client: Client
  private let request: Request
  private let job: any Job
  private let sources: FactSources
  private var facts: Facts
  private var lookUp = LookUp.notStarted
  private lazy var processState = sources.processes.watch(caller)
  private lazy var servedProcessState = caller.locationHints.servedProcess.map { sources.processes.watch($0) }
  private var hasOwnerRecord = false
  private let lookUpEnded = Condition()
  /// Nil unless a finger could serve this request.
  private(set) var standing: AccountStanding?
  private(set) var stacks: CallerStacks?

  /// The only reader that this request may use: one that the client has named, or that an enrolment has begun on.
  package var readerID: String?
  /// The readers that the latest decision was about, in order of preference.
  package private(set) var readers: [ReaderState] = []
  /// Whom the dialog names. Nil for a request that can have no dialog.
  private(set) var requester: Requester?
  /// The `Prints.revision` at which the fingers were read; nil if they have not been.
  private(set) var printsRevision: Int?

  init(for request: Request, job: any Job, from client: Client, readerID: String?, sources: FactSources) {
    self.request = request
    self.job = job
    self.client = client
    self.readerID = readerID ?? request.scan.reader
    self.sources = sources
    facts = Facts(now: sources.clock.now)
    facts.requestScope = .request(newIdentifier())
    facts.clientScope = client.proofScope
    facts.prompt = request.prompt
    facts.ignoresPresence = sources.configuration.ignoresPresence
    if client.mayActForOtherUser { facts.polkitHasAllowed = [.setusername] }
  }

  /// The facts as they were at the latest decision.
  package var latest: Facts { facts }
  var location: CallerLocation { facts.location }
  var scope: Proof.Scope { facts.requestScope }
  private var caller: Caller { client.caller }

  // MARK: Deciding

  /// Asks `Policy` what the request requires. Call it after `Authorizer.askPolkit`, or it refuses a caller on the bus.
  /// The result's `readerObstacle` is as of the last `checkReader`.
  package func requirement() throws(Refusal) -> Requirement {
    readCurrentState()
    switch Policy.decide(job, for: caller, given: facts) {
    case .askPolkit: throw Refusal(.notPermitted)
    case .refuse(let refusal): throw refusal
    case .require(let requirement): return requirement
    }
  }

  /// Whether `Policy` has no objection but that the vault is closed.
  var lacksOnlyOpenVault: Bool {
    guard facts.vaultIsClosed else { return false }
    do { _ = try requirement() } catch { return error.isVaultClosed }
    return false
  }

  /// Reads what the daemon holds itself: the time, the settings, the seat, the lockout and the proofs.
  func readCurrentState() {
    facts.now = sources.clock.now
    facts.callerHasEnded = caller.hasEnded
    facts.settings = sources.configuration.settings
    facts.seat = sources.seat.state
    facts.showingConsole = sources.seat.showingConsole
    facts.user = sources.users.state(of: caller)
    facts.polkitIsAskingAboutFingers = sources.polkitQuestions.mayBeAnswered(by: caller)
    facts.configuredObstacle = configuredObstacle
    facts.accountObjection = standing?.objection
    facts.programWithPriority =
      sources.exchanges.programWithPriority(againstCallerWithDisplay: location.hasDisplay)?.program
    readFingersIfChanged()
  }

  private var configuredObstacle: Refusal? {
    if stacks?.wouldReplaceRequiredPassword == true { return Refusal(.passwordRequired) }
    if let obstacle = facts.settings.obstacle(toServices: stacks?.services ?? [caller.service]) { return obstacle }
    guard job.needs.reader == .scan, Policy.mayAskAboutItsUser(caller) else { return nil }
    return sources.features.usersRestriction(on: request, by: caller)
  }

  /// Picks the readers for this request.
  package func checkReader() {
    guard mayUseReader else { return }
    readFingersIfChanged()
    facts.seat = sources.seat.state
    let choice = ReaderChoice(
      among: sources.readers.inOrderOfPreference.filter { readerID == nil || $0.info.id == readerID },
      holding: job.needs.reader == .scan ? facts.usableFingers : nil,
      lidIsShut: facts.lidIsInTheWay, belief: belief)
    // Do not search for a missing reader while the lid is shut, because a search resets every reader.
    if choice.isReaderMissing, !facts.lidIsInTheWay { sources.readers.onMissingReader() }
    readers = choice.readers
    let storageProblem = job.needs.reader == .enrolment ? nil : sources.users.lockouts.storageProblem
    facts.readerObstacle = choice.obstacle ?? storageProblem
  }

  /// How far a reader's verdict on one of the user's fingers counts for this request.
  func belief(in reader: ReaderInfo, about finger: EnrolledFinger) -> PortTrust.Belief {
    let belief = sources.ports.belief(in: reader, about: finger, of: caller.uid)
    // Where the stack checks the password too, refusing the finger until then would lock its owner out.
    return belief == .afterPassword && facts.passwordIsRequiredToo ? .believed : belief
  }

  /// The actions of which polkit still has to allow one. This can be read before `lookUp`.
  var missingPermission: [PolkitAction]? {
    if case .askPolkit(let actions) = Policy.decide(job, for: caller, given: facts) {
      actions
    } else {
      nil
    }
  }

  func notePossibleLocker(_ program: String) { facts.possibleLocker = program }

  func noteAllowed(_ action: PolkitAction) {
    facts.polkitHasAllowed.insert(action)
    if action == .setusername { client.mayActForOtherUser = true }
  }

  /// The readers that this request may use now.
  package func usableReaders() -> Result<[ReaderState], Refusal> {
    // The process may have been stopped, or sent to the background.
    facts.process = processState()
    facts.servedProcess = servedProcessState?()
    checkReader()
    return Result { () throws(Refusal) in
      if let obstacle = try requirement().readerObstacle { throw obstacle }
      guard !readers.isEmpty else { throw Refusal(.noReader) }
      return readers
    }
  }

  // MARK: Looking up

  /// Looks up the slow facts, once, and waits for them. After `limit` it returns anyway, and the lookup goes on in the
  /// background.
  func lookUp(atMost limit: Duration? = nil) async throws(Refusal) {
    if case .notStarted = lookUp {
      lookUp = .running
      if limit == nil { await runLookUp() } else { Loop.spawn { await runLookUp() } }
    }
    await lookUpEnded.wait(atMost: limit) { if case .ended = lookUp { true } else { false } }
    if case .ended(let failure?) = lookUp { throw failure }
  }

  /// Starts over, once the vault has been opened.
  func restartLookUp() async throws(Refusal) {
    lookUp = .notStarted
    try await lookUp()
  }

  /// Looks up what can have changed while the user was proving something.
  func recheck() async throws(Refusal) {
    let hadRecord = hasOwnerRecord
    try await lookUpAccount()
    // If the owner record has gone, userdel has set the user's data aside meanwhile, and the prints with it.
    if hadRecord, !hasOwnerRecord { throw facts.ownershipConflict ?? Refusal(.noPrints) }
    try await lookUpObject(isRecheck: true)
  }

  /// Looks among the processes for a locker that has not told logind of its lock. Finding one counts as a screen lock,
  /// and ends stored proofs.
  func lookForLocker() async -> String? {
    guard !facts.ignoresPresence, caller.kind.yieldsToLockScreen || caller.isUnknownHost else { return nil }
    return await sources.lockers.locker(inFrontOf: caller, process: facts.process)
  }

  func noteRunningLocker(_ name: String?) { facts.runningLocker = name }

  /// Waits for the system to say whether it would refuse the account, if it has to be asked.
  package func waitForAccountCheck(atMost limit: Duration) async { await standing?.waitForAnswer(atMost: limit) }

  /// Checks again whether the user's encrypted home is open, since sleep can close it.
  func lookUpHomeAgain() async {
    if !facts.ignoresPresence { facts.location.homeIsClosed = await sources.locator.homeIsClosed(of: caller) }
  }

  private func runLookUp() async {
    do {
      try await lookUpAll()
      lookUp = .ended(failure: nil)
    } catch {
      lookUp = .ended(failure: error)
    }
    lookUpEnded.signal()
  }

  private func lookUpAll() async throws(Refusal) {
    // A caller that Policy will refuse for its identity alone must cause no work for another user.
    guard Policy.mayAskAboutItsUser(caller) else { return }
    try await lookUpAccount()
    try await lookUpObject(isRecheck: false)
    let needs = job.needs
    if needs.isForSecurityKey { lookUpWhetherSecurityKeyIsBusy() }
    readFingers()
    if request.prompt == .dialog, mayAskUser {
      requester = await RequesterSearch(in: sources.processes).requester(behind: caller)
    }
    if mayUseReader, request.prompt != .pamModule { await sources.readers.waitForFirstSearch() }
    // Most users have no prints, and they should not wait for logind.
    let mayScan = mayUseReader && (needs.reader != .scan || !facts.usableFingers.isEmpty)
    let needsPlan = request.prompt == .pamModule && facts.printsObstacle?.cause != .noPrints
    if request.prompt == .pamModule {
      lookUpWhetherVaultWantsPassword()
      facts.readerWantsPassword = sources.ports.wantsPassword(of: caller.uid, with: facts.usableFingers)
    }
    if mayScan || needs.callerLocation || needsPlan { await lookUpStacks() }
    if mayScan || needs.callerLocation || needs.isForSecurityKey {
      await locate()
      noteRunningLocker(await lookForLocker())
    }
    guard mayScan, needs.reader != .enrolment else { return }
    if let account = facts.account, !facts.usableFingers.isEmpty { await sources.users.recordFirstSight(of: account) }
    await sources.users.lockouts.testDisk()
  }

  private func lookUpStacks() async {
    let loadedModules = caller.mayBeUnknownLocker ? await sources.processes.pamModules(loadedBy: caller.peer.pid) : nil
    let stacks = CallerStacks(of: caller, loadedModules: loadedModules, in: sources.pamFolders)
    self.stacks = stacks
    facts.passwordIsRequiredToo = stacks.passwordIsRequiredToo
    standing = facts.account.map {
      AccountStanding(of: $0, stacks: stacks, checks: sources.accountChecks, clock: sources.clock)
    }
    prepareKeptPassword(in: stacks.own.stack)
  }

  private var mayUseReader: Bool { job.needs.reader != .none }

  /// False for requests that are not logged and do not have to open the vault, such as reading an unrestricted secret.
  /// Those are frequent and show no prompt, so they skip the search for the `requester`.
  private var mayAskUser: Bool { job.label.isLogged || facts.vaultIsClosed }

  private func locate() async {
    facts.process = processState()
    facts.location =
      facts.ignoresPresence ? CallerLocation() : await sources.locator.locate(caller, process: facts.process)
    guard let served = caller.inPlaceOfServedProcess, !facts.ignoresPresence else { return }
    facts.servedProcess = servedProcessState?()
    facts.servedLocation = await sources.locator.locate(served, process: facts.servedProcess)
  }

  private func lookUpAccount() async throws(Refusal) {
    var account = client.account.take()
    if account == nil { account = try await sources.accounts.account(named: caller.user, askedBy: caller.invoker) }
    guard account?.uid == caller.uid else { throw Refusal(.unknownUser, caller.user) }
    facts.account = account
    // A name with no account has no password that could be locked.
    facts.hasPassword = account?.hasPassword ?? true
    let ownership = await sources.owners.ownership(ofUser: caller.user, uid: caller.uid)
    facts.ownershipConflict = ownership.conflict
    hasOwnerRecord = if case .recorded = ownership { true } else { false }
  }

  /// Has the job fetch the secret, the key or whatever else its rule depends on, and finds out if a closed vault is in
  /// its way. A secret can be fetched only from an open vault, while a key has to be fetched to know if it is in one.
  private func lookUpObject(isRecheck: Bool) async throws(Refusal) {
    guard facts.ownershipConflict == nil, Policy.admits(caller, among: job.needs.callers) else { return }
    let wasVaultNeeded = needsOpenVault
    facts.vaultIsClosed = wasVaultNeeded ? await isVaultClosed() : false
    guard !facts.vaultIsClosed else { return }
    try await job.lookUp(for: caller, isRecheck: isRecheck)
    if !wasVaultNeeded, needsOpenVault { facts.vaultIsClosed = await isVaultClosed() }
  }

  /// Only the CLI and the library can need the vault. A PAM host may read nothing from it, so it must not cause the
  /// vault to be opened.
  private var needsOpenVault: Bool { caller.kind == .program && job.needsOpenVault(of: caller.user) }

  private func isVaultClosed() async -> Bool {
    guard let account = facts.account else { return false }
    return await sources.features.vault.isClosed(for: account)
  }

  private func lookUpWhetherVaultWantsPassword() {
    guard facts.ownershipConflict == nil, let account = facts.account else { return }
    facts.vaultWantsPassword = sources.features.vault.wantsPassword(
      of: account, hasFingers: !facts.usableFingers.isEmpty)
    guard facts.vaultWantsPassword, facts.usableFingers.isEmpty else { return }
    stacks = CallerStacks(of: caller, loadedModules: nil, in: sources.pamFolders)
  }

  private func lookUpWhetherSecurityKeyIsBusy() {
    let earlier = sources.exchanges.all.prefix { $0.facts !== self }
    facts.securityKeyIsBusy = earlier.contains { $0.caller.uid == caller.uid && $0.job.needs.isForSecurityKey }
  }

  private func prepareKeptPassword(in stack: PAMStack) {
    guard case .authenticate(let challenge) = request.operation, challenge.wantsLoginPassword, caller.isLoginHost,
      sources.features.keptPassword.isEnabled(for: caller.user)
    else { return }
    facts.stackIsSafeForKeptPassword = stack.isSafeForKeptPassword
    sources.features.keptPassword.loadSoon(of: caller.user)
  }

  private func readFingersIfChanged() {
    if let printsRevision, printsRevision != sources.prints.revision(of: caller.user) { readFingers() }
  }

  private func readFingers() {
    let wanted = job.needs.prints
    guard wanted != .none else { return }
    printsRevision = sources.prints.revision(of: caller.user)
    facts.fingers = Result { () throws(Refusal) in
      if let conflict = facts.ownershipConflict { throw conflict }
      return try sources.prints.store.fingers(of: caller.user).filter {
        (wanted == .all || wanted == .only($0.finger)) && (readerID == nil || $0.readerID == readerID)
      }
    }
  }
}
