import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Finds out, for one request, whether the system would refuse this account even with its password. If so, the finger
/// must be refused too.
@Daemon final class AccountStanding {
  /// A lock screen can wait all night. An answer that is older than this is asked for again.
  private static let answerLifetime = Duration.seconds(60)

  private let account: Account
  private let stacks: CallerStacks
  private let checks: AccountChecks
  private let clock: any DaemonClock
  private let faillocks: [Faillock]
  private lazy var needsCheck = stacks.needsAccountCheck(of: account)
  private var check: AccountChecks.Check?

  init(of account: Account, stacks: CallerStacks, checks: AccountChecks, clock: any DaemonClock) {
    self.account = account
    self.stacks = stacks
    self.checks = checks
    self.clock = clock
    faillocks = stacks.faillocks
  }

  /// What is known to bar the account now.
  var objection: Refusal? {
    let now = clock.now.wall
    let isLocked = faillocks.contains { $0.hasLocked(account.name, isRoot: account.uid == 0, at: now) }
    return isLocked ? Refusal(.accountLocked) : check?.objection
  }

  /// Starts asking the system, unless its answer is fresh. Call it early, so that the answer is there with the match.
  func startAsking() {
    guard needsCheck, !stacks.passwordIsRequiredToo else { return }
    if let age = check.flatMap({ clock.now.elapsed(since: $0.started) }), age < Self.answerLifetime { return }
    check = checks.start(for: account.name)
  }

  func waitForAnswer(atMost limit: Duration? = nil) async {
    startAsking()
    await check?.waitForEnd(atMost: limit)
  }
}
