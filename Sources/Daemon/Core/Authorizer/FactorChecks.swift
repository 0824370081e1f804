import WhorlSystem
import WhorlWire

/// Checks each kind of factor, and logs the verdict. These three methods are the only ones that add a proof.
@Daemon struct FactorChecks {
  let scanning: ScanContext
  let passwords: Passwords
  let codes: CodeChecker
  let users: UserStates
  let journal: Journal

  func makeScan(for exchange: Exchange) -> FingerScan { FingerScan(for: exchange, in: scanning) }

  func awaitMatch(of scan: FingerScan) async throws(Refusal) -> Finger {
    let exchange = scan.exchange
    do throws(Refusal) {
      let finger = try await scan.run()
      // Add the proof before `recordMatch` writes to disk, so that a screen lock during that write revokes it.
      addProof(of: .finger, in: exchange)
      if exchange.facts.latest.user.lockout.misses > 0 { await users.recordMatch(of: exchange.caller.user) }
      journal.verdict("finger", in: exchange, nil)
      return finger
    } catch {
      journal.verdict("finger", in: exchange, error)
      throw error
    }
  }

  func run(_ check: PasswordCheck) async throws(Refusal) {
    let exchange = check.exchange
    try await passwords.verify(check)
    guard !check.isAbandoned else { throw Refusal(.userCancel) }
    if exchange.job.needs.typedPassword || exchange.vaultWait != .none {
      exchange.acceptedAnswers = check.hiddenAnswers
    }
    addProof(of: .passcode, in: exchange)
  }

  func check(code: SecretBytes, in exchange: Exchange) async throws(Refusal) {
    do throws(Refusal) {
      try await codes.check(code, of: exchange.caller.user)
    } catch {
      journal.verdict("code", in: exchange, error)
      throw error
    }
    journal.verdict("code", in: exchange, nil)
    try exchange.throwIfCancelled()
    addProof(of: .code, in: exchange)
  }

  private func addProof(of factor: Factors, in exchange: Exchange) {
    users.addProof(of: factor, by: exchange.caller, in: exchange.facts.scope)
    exchange.tally.given.insert(factor)
    if exchange.vaultWait == .none { exchange.choiceIsFinal = true }
  }
}
