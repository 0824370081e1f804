import WhorlCore
import WhorlSystem
import WhorlWire

/// The work behind `whorl vault`.
@Daemon struct VaultCommands {
  let keeper: VaultKeeper
  let opener: VaultOpener
  let survey: VaultSurvey
  let owners: Owners
  /// Shared with the jobs that change secrets, so that no secret changes during a reset or a recovery.
  let writers: Limiter
  let surveyors = Limiter()

  init(keeper: VaultKeeper, survey: VaultSurvey, core: CoreParts) {
    self.keeper = keeper
    self.survey = survey
    opener = VaultOpener(keeper: keeper, questions: VaultQuestions(clock: core.clock))
    owners = core.owners
    writers = core.vaultWriters
  }

  private var vault: any Vault { keeper.vault }

  func report(on account: Account, in exchange: Exchange) async -> VaultReport {
    var complete: VaultReport?
    var isAskingTPM = false
    Loop.spawn {
      // This may wait for a directory, a migration, or the unsealing of a kept password.
      var report = Self.report(on: await keeper.settledState(of: account), of: account)
      isAskingTPM = true
      await surveyors.enter(account.name)
      defer { surveyors.leave(account.name) }
      guard exchange.cancellation == nil else { return }
      do throws(Refusal) { try await survey.addLosses(to: &report, of: account.name) } catch { report.problem = error }
      complete = report
      exchange.changed.signal()
    }
    await exchange.changed.wait(atMost: TPMLosses.patienceWithTPM) { complete != nil || exchange.cancellation != nil }
    if let complete { return complete }
    // This also ends a survey that is still waiting for its turn.
    exchange.cancel(.timedOut)
    var report = Self.report(on: vault.state(of: account.name), of: account)
    if isAskingTPM { report.problem = Refusal(.tpmFailure, tr("it is not answering")) }
    return report
  }

  private static func report(on state: VaultState, of account: Account) -> VaultReport {
    var report = VaultReport()
    report.condition = state.isProvisional ? .notCreated : state.condition
    report.credential = state.credential
    report.needsPreviousPassword = state.hasPreviousPassword(of: account)
    report.setAside = state.setAside
    report.problem = state.problem
    if state.condition == .damaged, !state.isBeyondRepair(for: account) {
      report.problem = Refusal(.vaultKeyUnavailable, tr("only memory has it; before a restart, run whorl vault open"))
    }
    return report
  }

  func reset(for account: Account, in exchange: Exchange) async throws(Refusal) {
    let state = await keeper.settledState(of: account)
    guard state.isBeyondRepair(for: account) || (state.condition == .closed && state.stamp != nil) else {
      throw Refusal(.badRequest, tr("the vault opens with what you have, so it needs no reset"))
    }
    try await writers.inTurn(account.name) { () throws(Refusal) in try await vault.setAside(for: account.name) }
    try await opener.finish(opening: account, in: exchange)
  }

  func recover(for account: Account, in exchange: Exchange) async throws(Refusal) -> Int {
    guard vault.state(of: account.name).setAside > 0 else {
      throw Refusal(.badRequest, tr("no vault has been set aside"))
    }
    var count: Int?
    try await opener.questions.ask(.setAsidePassword, in: exchange) { secret throws(Refusal) in
      count = try await writers.inTurn(account.name) { () throws(Refusal) in
        try await vault.recover(with: secret, for: account.name)
      }
      return count != nil
    }
    return count ?? 0
  }

  func setPassphrase(for account: Account, in exchange: Exchange) async throws(Refusal) {
    await keeper.waitForPasswords(of: account.name)
    // An account with no login password has to give the present passphrase. Any program could otherwise set a new one
    // and lock the owner out.
    if !account.hasPassword, vault.state(of: account.name).stamp != nil {
      try await opener.questions.ask(.passphrase, in: exchange) { secret throws(Refusal) in
        try await keeper.open(with: secret, for: account)
      }
    }
    let passphrase = try await opener.questions.choosePassphrase(in: exchange)
    try await owners.recordOwner(exchange.caller)
    try await keeper.protect(with: passphrase, for: account, answers: exchange.acceptedAnswers)
  }
}
