import Rig
import Testing
import WhorlCore
import WhorlSettings
import WhorlStorage
import WhorlSystem
import WhorlWire

struct LockoutTests {
  /// Compares `Lockout` with a model of the rules in their plainest form: a count, a flag, and the true time of the
  /// last password.
  @Test(arguments: 0..<rounds(40, long: 2000)) func `over any history, a match approves exactly when the rules allow`(
    seed: Int
  ) throws {
    var random = Seeded(seed)
    var settings = Settings()
    settings.maxMisses = 1 + random.below(6)
    settings.passwordAfterBoot = random.below(3) == 0
    settings.passwordEvery = random.below(2) == 0 ? .interval(.seconds(1000)) : .never
    var lockout = Lockout()
    var now = Instant(boot: "0", sinceBoot: .zero, wall: 1_000_000)
    var misses = 0
    var isDemanded = false
    var hasRebooted = true
    var wasClockSet = false
    var age: Int?

    for step in 0..<300 {
      switch random.below(12) {
      case 0...3:
        lockout.recordMiss(under: settings)
        misses += 1
      case 4, 5:
        let isDue = settings.passwordEvery != .never && age ?? .max >= 1000
        let isLocked = misses >= settings.maxMisses || isDemanded || (settings.passwordAfterBoot && hasRebooted)
        let approves = lockout.obstacle(for: nil, under: settings, at: now) == nil
        // Across a reboot only the wall clock can tell the password's age. If that clock was set, the time since boot
        // is the only lower bound, so check just that nothing is wrongly approved.
        let isAgeKnown = settings.passwordEvery == .never || !(hasRebooted && wasClockSet)
        #expect(
          isAgeKnown ? approves == !(isLocked || isDue) : !approves || (!isLocked && now.sinceBoot < .seconds(1000)),
          "step \(step)")
        guard approves else { break }
        lockout.recordMatch(under: settings)
        misses = 0
      case 6:
        lockout.recordPassword(of: nil, at: now)
        misses = 0
        isDemanded = false
        hasRebooted = false
        wasClockSet = false
        age = 0
        #expect(
          lockout.obstacle(for: nil, under: settings, at: now) == nil
            && !lockout.wantsPassword(for: nil, under: settings, at: now))
      case 7:
        lockout.demandPassword()
        isDemanded = true
      case 8: lockout = try #require(Lockout(bytes: lockout.bytes))
      case 9:
        now.boot = "boot\(step)"
        now.sinceBoot = .zero
        hasRebooted = true
      case 10:
        now.wall = now.wall + Int64(random.below(20_000) - 10_000)
        wasClockSet = true
      default:
        let seconds = random.below(700)
        now.sinceBoot = now.sinceBoot + .seconds(seconds)
        now.wall = now.wall + Int64(seconds)
        age = age.map { $0 + seconds }
      }
      #expect(
        lockout.obstacle(for: nil, under: settings, at: now) == nil
          || lockout.wantsPassword(for: nil, under: settings, at: now))
    }
  }

  @Test(arguments: [(false, 156), (true, 48)])
  func `by default the password falls due some days after the enrolment, and after each password`(
    isInDirectory: Bool, hours: Int
  ) {
    var account = Account(name: "alice", uid: 7, hasPassword: true)
    account.isInDirectory = isInDirectory
    var lockout = Lockout()
    func moment(_ hours: Int) -> Instant { Instant(boot: "", sinceBoot: .seconds(hours * 3600), wall: 0) }
    func cause(at hours: Int) -> Cause? { lockout.obstacle(for: account, under: Settings(), at: moment(hours))?.cause }
    // An earlier version recorded a password long ago, and the upgrade comes at hour 1000.
    lockout.recordPassword(of: nil, at: moment(0))
    lockout.recordFirstSight(of: account, at: moment(1000))
    lockout.recordFirstSight(of: account, at: moment(1020))
    #expect(cause(at: 1000 + hours - 1) == nil && cause(at: 1000 + hours) == .dueByAge)
    lockout.recordPassword(of: account, at: moment(2000))
    #expect(cause(at: 2000 + hours - 1) == nil && cause(at: 2000 + hours) == .dueByAge)
  }

  @Test func `no number of abandoned guesses keeps the right password waiting for over two minutes`() {
    var attempts = PasswordAttempts()
    let waits = (0..<1000).map { _ in attempts.countAttempt(at: .zero) }
    #expect(waits.prefix(3) == [.zero, .zero, .zero] && waits.max() == .seconds(120))
  }

  @Test func `raising max-misses lifts no lock`() {
    var lockout = Lockout()
    var settings = Settings()
    for _ in 0..<5 { lockout.recordMiss(under: settings) }
    settings.maxMisses = 50
    #expect(
      lockout.obstacle(for: nil, under: settings, at: Instant(boot: "", sinceBoot: .zero, wall: 0))?.cause
        == .tooManyMisses)
  }

  @Test func `one failed relay is tried again at once, and a stack that keeps failing ever more rarely`() {
    func moment(_ minutes: Int) -> Instant { Instant(boot: "", sinceBoot: .seconds(minutes * 60), wall: 0) }
    var lockout = Lockout()
    lockout.recordRelayFailure(at: moment(0), askedForMore: false)
    #expect(lockout.acceptsRelay(at: moment(0)))
    lockout.recordRelayFailure(at: moment(0), askedForMore: false)
    #expect(!lockout.acceptsRelay(at: moment(14)) && lockout.acceptsRelay(at: moment(15)))
    for _ in 0..<100 { lockout.recordRelayFailure(at: moment(0), askedForMore: true) }
    #expect(!lockout.acceptsRelay(at: moment(23 * 60)) && lockout.acceptsRelay(at: moment(24 * 60)))
  }
}
