import WhorlWire

/// Lets tasks on the loop wait for state that other code changes.
@Daemon package final class Condition {
  private struct Waiter {
    let isOver: @Daemon () -> Bool
    let continuation: CheckedContinuation<Void, Never>
  }

  private var waiters: [Waiter] = []

  package init() {}

  /// Wakes the waiters whose condition holds now.
  package func signal() {
    var stillWaiting: [Waiter] = []
    for waiter in waiters { if waiter.isOver() { waiter.continuation.resume() } else { stillWaiting.append(waiter) } }
    waiters = stillWaiting
  }

  /// Waits until `condition` holds, and returns true. Returns false if `limit` passes first. The condition must have no
  /// side effects.
  @discardableResult package func wait(atMost limit: Duration? = nil, until condition: @Daemon () -> Bool) async -> Bool
  {
    if condition() { return true }
    var hasTimedOut = false
    let timer = limit.map { limit in
      Loop.Timer(after: limit) {
        hasTimedOut = true
        self.signal()
      }
    }
    defer { withExtendedLifetime(timer) {} }
    return await withoutActuallyEscaping(condition) { condition in
      // Check again after each wake-up: other jobs can run between the signal and this task, and make the condition
      // false.
      while !condition(), !hasTimedOut { await suspend { condition() || hasTimedOut } }
      return condition()
    }
  }

  private func suspend(until isOver: @escaping @Daemon () -> Bool) async {
    await withCheckedContinuation { continuation in
      // Check once more before waiting. Other jobs can run on the way into the continuation, and their signal would be
      // lost.
      if isOver() { continuation.resume() } else { waiters.append(Waiter(isOver: isOver, continuation: continuation)) }
    }
  }
}

@Daemon package func pause(for duration: Duration) async { await Condition().wait(atMost: duration) { false } }
