// swift-format-ignore-file: AmbiguousTrailingClosureOverload

import Synchronization
import Whorl
import WhorlCSystem
import WhorlClient
import WhorlCore
import WhorlSystem
import WhorlWire

/// A fingerprint reader, a daemon and a user, inside a test's own process. The policy is the real one.
///
///     let reader = SimulatedReader()
///     reader.expect(.miss, .match)
///     try await reader.run { try await model.unlock() }
///
/// It serves `Whorl`, `LocalAuthentication` and `Security` alike, and needs no root, no C package and no installed
/// daemon.
public final class SimulatedReader: Sendable {
  /// What the user does.
  public enum Response: Sendable {
    /// Touches with an enrolled finger.
    case match
    /// Touches with another finger. Five in a row lock the fingerprint.
    case miss
    /// Touches badly, which gives a hint and is not a miss.
    case poorScan
    /// The reader fails.
    case readerError
    /// Types a password or a one-time code.
    case type(String)
    /// Cancels the prompt.
    case cancel
    /// Chooses the fallback. If the prompt shows none, the request fails instead; see ``failures``.
    case fallback
  }

  private let daemon: MemoryDaemon
  private let user: ScriptedUser
  private let choices = MemoryChoices()
  private let clock = ProgramClock()

  /// - Parameters:
  ///   - enrolled: Whether a finger is enrolled.
  ///   - password: The account's password; nil for none.
  public init(enrolled: Bool = true, password: String? = "password") {
    (daemon, user) = Loop.sync {
      var timing = Timing()
      timing.settle = .zero
      let daemon = MemoryDaemon(machine: MemoryMachine(password: password), store: MemoryStore(), timing: timing)
      if enrolled { daemon.addFinger() }
      return (daemon, ScriptedUser(at: daemon))
    }
  }

  deinit {
    Loop.spawn { [daemon] in
      daemon.door.close()
      await daemon.core.shutDown()
    }
  }

  /// Makes this the reader for everything that `body` and its child tasks create. Tests that use it can run in
  /// parallel.
  public func run<Value>(_ body: () async throws -> Value) async rethrows -> Value {
    try await Backend.$forTask.withValue(backend) { try await body() }
  }

  /// Makes this the reader for everything that `body` creates, for code that does not await.
  public func run<Value>(_ body: () throws -> Value) rethrows -> Value {
    try Backend.$forTask.withValue(backend, operation: body)
  }

  /// Makes this the reader for the whole process, for code that hops to other threads before it authenticates. It also
  /// reaches the contexts that exist already, unless they were made inside ``run(_:)``.
  public func install() { Backend.forProcess.withLock { $0 = backend } }

  /// Undoes ``install()``.
  public static func uninstall() { Backend.forProcess.withLock { $0 = nil } }

  /// Adds to what the user will do, in order. Each response waits until a request is ready for it.
  public func expect(_ responses: Response...) { Loop.sync { [user] in user.add(responses) } }

  /// How long a prompt waits for a response that fits it, before its request fails. The default is ten seconds.
  public var waitLimit: Duration {
    get { Loop.sync { [user] in user.waitLimit } }
    set { Loop.sync { [user] in user.waitLimit = newValue } }
  }

  /// What has gone wrong with the script so far. Each entry is the message with which a request failed as
  /// `notAvailable`.
  public var failures: [String] { Loop.sync { [user] in user.failures } }

  /// The prompts that have been shown so far.
  public var prompts: [PromptRequest] { Loop.sync { [user] in user.prompts } }

  /// True if a request is waiting for a finger now.
  public var isWaitingForFinger: Bool { Loop.sync { [daemon] in daemon.reader.isListening } }

  /// True if any finger is enrolled. Setting it enrols one finger, or removes them all.
  public var isEnrolled: Bool {
    get { Loop.sync { [daemon] in !daemon.fingers.isEmpty } }
    set {
      if newValue != isEnrolled { Loop.sync { [daemon] in newValue ? daemon.addFinger() : daemon.removeFingers() } }
    }
  }

  /// True if the simulated reader is plugged in. Set it to unplug the reader, or to plug it back in.
  public var isPluggedIn: Bool {
    get { Loop.sync { [daemon] in !daemon.core.readers.all.isEmpty } }
    set { Loop.sync { [daemon] in daemon.core.readers.setReaders(newValue ? [daemon.reader] : []) } }
  }

  /// Enrols one more finger, which changes the domain state and voids current-set items.
  public func addFinger() { Loop.sync { [daemon] in daemon.addFinger() } }

  /// Locks the fingerprint as five misses do. The password lifts the lock.
  public func lockOut() {
    Loop.sync { [daemon] in
      try? daemon.store.save(Lockout(lock: .misses), of: MemoryMachine.user)
      daemon.core.users.revokeProofs(of: MemoryMachine.user)
      daemon.core.readers.reassess()
    }
  }

  /// Locks the screen, which ends what contexts have proven, and locks every `AppLock`.
  public func lockScreen() { Loop.sync { [daemon] in daemon.core.seat.screenLocks.screenLocked(uid: geteuid()) } }

  /// Unlocks the screen with a finger, which starts the reuse duration. Returns true if the finger was accepted.
  @discardableResult public func unlockScreenWithFinger() -> Bool {
    var origin = Origin()
    origin.service = "swaylock"
    var options = ScanOptions()
    options.timeout = waitLimit.milliseconds
    let finger = try? connect(origin).scan(options) { [daemon] step in
      if case .ready = step { Loop.post { daemon.touch(matching: true) } }
    }
    return finger != nil
  }

  /// Moves the clock on, for the daemon and for every `AppLock`.
  public func advanceClock(by time: Duration) {
    Loop.sync { [daemon] in daemon.machine.clockOffset += time }
    clock.advance(by: time)
  }

  /// Sets up one-time codes. `code` is always the right one, and is accepted once in each 30 seconds.
  public func setUpCodes(code: String) {
    Loop.sync { [daemon] in
      daemon.vault.setRecord(CodeRecord(key: SecretBytes(code.utf8), lastStep: 0), of: MemoryMachine.user)
    }
  }

  private var backend: Backend {
    var backend = Backend()
    backend.connect = connect
    backend.makePrompt = { [user] in ScriptedPrompt(user: user, watching: $0) }
    backend.choices = choices
    backend.clock = clock
    return backend
  }

  @Sendable private func connect(_ origin: Origin) throws(Refusal) -> DaemonClient {
    guard let (ours, theirs) = try? Descriptor.socketPair() else { throw Refusal(.noDaemon, Errno.last.text) }
    Loop.sync { [daemon] in daemon.door.serve(theirs) }
    let channel = Channel(ours)
    channel.queue(ClientMessage.hello(origin))
    return DaemonClient(channel)
  }
}

private final class MemoryChoices: ChoiceStore {
  private let values = Mutex<[String: String]>([:])

  func value(for key: String) -> String? { values.withLock { $0[key] } }
  func set(_ value: String, for key: String) { values.withLock { $0[key] = value } }
}
