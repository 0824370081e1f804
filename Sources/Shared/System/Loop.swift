import Synchronization
import WhorlCSystem
import WhorlWire

/// The actor for the daemon's core, its adapters and the doors, and for the code in whorl-agent that uses the bus. All
/// of that runs on `Loop`'s one thread.
@globalActor package actor Daemon {
  package static let shared = Daemon()
  package nonisolated var unownedExecutor: UnownedSerialExecutor { Loop.shared.asUnownedSerialExecutor() }
}

/// The thread behind `@Daemon`: an epoll loop that runs jobs, watches descriptors and fires timers.
///
/// Whorl has its own loop because Dispatch's thread pool wakes once a second for ever, and GLib's loop would make
/// WhorlTesting need a development package. Code on this loop therefore uses `spawn`, `Timer`, `Condition` and
/// `awaitReply`, never `Task`.
package final class Loop: SerialExecutor, TaskExecutor {
  package static let shared = Loop()

  private let poller = epoll_create1(Int32(EPOLL_CLOEXEC))
  private let bell = Doorbell()
  /// `postedJobs` come from other threads, and `ownJobs` from the loop's own thread.
  private let postedJobs = Mutex<[@Sendable () -> Void]>([])
  private let ownJobs = Mutex<[@Sendable () -> Void]>([])
  private let thread = Atomic<pthread_t>(0)

  @Daemon private var watchers: [Int32: Weak<Watch>] = [:]
  @Daemon private var timers: [Weak<Timer>] = []

  private init() {
    control(EPOLL_CTL_ADD, bell.descriptor.number, EPOLLIN.rawValue)
    startThread { [self] in
      thread.store(pthread_self(), ordering: .relaxed)
      Self.assumingIsolation { while true { self.turn() } }
    }
  }

  /// Runs `body` on the loop, after everything that the calling thread has posted before it.
  package static func post(_ body: @escaping @Daemon () -> Void) { shared.submit { assumingIsolation(body) } }

  /// Starts a task that never leaves the loop. A plain `Task` would pass through Swift's thread pool after each wait.
  package static func spawn(@_implicitSelfCapture _ body: @escaping @Daemon () async -> Void) {
    Task(executorPreference: shared, operation: body)
  }

  /// Like `spawn`, for work whose result is awaited later.
  package static func task<Value: Sendable>(_ body: @escaping @Daemon () async -> Value) -> Task<Value, Never> {
    Task(executorPreference: shared, operation: body)
  }

  /// Runs `body` on the loop, and blocks until it returns. Calling this on the loop itself would deadlock.
  package static func sync<Result: Sendable>(_ body: @escaping @Daemon () -> Result) -> Result {
    let mailbox = Mailbox<Result>()
    post { mailbox.post(body()) }
    return mailbox.wait()
  }

  /// Like `sync`, for a `body` that is async.
  package static func wait<Result: Sendable>(for body: @escaping @Daemon () async -> Result) -> Result {
    let mailbox = Mailbox<Result>()
    spawn { mailbox.post(await body()) }
    return mailbox.wait()
  }

  /// Returns the value that another thread passes to `reply`. Every job that the thread has queued earlier with
  /// `Loop.post` runs first. Call `reply` exactly once.
  @Daemon package static func awaitReply<Value: Sendable>(
    _ start: (_ reply: @escaping @Sendable (Value) -> Void) -> Void
  ) async -> Value {
    await withCheckedContinuation { continuation in
      // Resume through the queue. A direct resume can come before the task suspends, and the task would then overtake
      // the queued jobs.
      start { value in post { continuation.resume(returning: value) } }
    }
  }

  package func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    submit {
      job.runSynchronously(isolatedTo: self.asUnownedSerialExecutor(), taskExecutor: self.asUnownedTaskExecutor())
    }
  }

  package func checkIsolated() { precondition(isCurrent, "not on the daemon's loop") }

  private var isCurrent: Bool { pthread_self() == thread.load(ordering: .relaxed) }

  private static func assumingIsolation(_ body: @escaping @Daemon () -> Void) {
    shared.checkIsolated()
    unsafeBitCast(body, to: (() -> Void).self)()
  }

  private func submit(_ job: @escaping @Sendable () -> Void) {
    guard !isCurrent else { return ownJobs.withLock { $0.append(job) } }
    let wasIdle = postedJobs.withLock {
      $0.append(job)
      return $0.count == 1
    }
    if wasIdle { bell.ring() }
  }

  /// Runs the jobs that the loop has queued for itself, and those that they queue, for eight rounds at most. A request
  /// is a short chain of such jobs, and the limit keeps a long chain from holding up everything else.
  @Daemon private func runOwnJobs() {
    for _ in 0..<8 {
      let batch = ownJobs.withLock { exchange(&$0, with: []) }
      if batch.isEmpty { return }
      for job in batch { job() }
    }
  }

  @Daemon private func runJobs() {
    runOwnJobs()
    let batch = postedJobs.withLock { exchange(&$0, with: []) }
    for job in batch {
      job()
      // Finish the work that one event has started before taking the next event, so that a match is answered before its
      // reader is closed.
      runOwnJobs()
    }
  }

  @Daemon private func turn() {
    runJobs()
    waitForDescriptors()
    fireDueTimers()
  }

  /// Calls the watchers that are ready. It waits only if there is no job, and no longer than until the next timer.
  @Daemon private func waitForDescriptors() {
    timers.removeAll { $0.value?.action == nil }
    let isIdle = ownJobs.withLock { $0.isEmpty } && postedJobs.withLock { $0.isEmpty }
    let wait = isIdle ? timers.lazy.compactMap { $0.value?.due }.min()?.remaining ?? -1 : 0
    var events = [epoll_event](repeating: epoll_event(), count: 32)
    let count = epoll_wait(poller, &events, 32, Int32(clamping: wait))
    for event in events.prefix(max(Int(count), 0)) {
      if event.data.fd == bell.descriptor.number { bell.silence() } else { watchers[event.data.fd]?.value?.action() }
    }
  }

  @Daemon private func fireDueTimers() {
    let due = timers.filter { $0.value?.due.hasPassed == true }
    guard !due.isEmpty else { return }
    // Run the queued events before the timers, because a timer may take the absence of events as proof that no finger
    // is on the reader.
    runJobs()
    for entry in due {
      guard let action = entry.value?.action.take() else { continue }
      action()
    }
  }

  private func control(_ operation: Int32, _ number: Int32, _ events: UInt32) {
    var event = epoll_event(events: events, data: epoll_data_t(fd: number))
    epoll_ctl(poller, operation, number, &event)
  }

  /// Calls its action whenever a descriptor is ready, until the `Watch` is released.
  @Daemon package final class Watch {
    private let descriptor: Descriptor
    fileprivate let action: @Daemon () -> Void
    private var watchesOutput = false

    package init(_ descriptor: Descriptor, events: UInt32 = EPOLLIN.rawValue, action: @escaping @Daemon () -> Void) {
      self.descriptor = descriptor
      self.action = action
      shared.watchers[descriptor.number] = Weak(self)
      shared.control(EPOLL_CTL_ADD, descriptor.number, events)
    }

    deinit { shared.control(EPOLL_CTL_DEL, descriptor.number, 0) }

    /// Pass true to have the action called also when the descriptor can be written to.
    package func setWatchingOutput(_ isWatching: Bool) {
      guard isWatching != watchesOutput else { return }
      watchesOutput = isWatching
      shared.control(EPOLL_CTL_MOD, descriptor.number, EPOLLIN.rawValue | (isWatching ? EPOLLOUT.rawValue : 0))
    }
  }

  /// Calls its action once after a delay, unless the `Timer` has been released by then.
  @Daemon package final class Timer {
    fileprivate let due: Deadline
    fileprivate var action: (@Daemon () -> Void)?

    package init(after delay: Duration, action: @escaping @Daemon () -> Void) {
      due = Deadline(in: delay.milliseconds)
      self.action = action
      shared.timers.append(Weak(self))
    }
  }
}

package struct Weak<Value: AnyObject> {
  package weak var value: Value?
  package init(_ value: Value) { self.value = value }
}
