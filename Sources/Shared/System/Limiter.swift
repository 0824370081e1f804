/// Lets a few tasks run at once for each key, such as a user's name. The others wait for their turn.
@Daemon package final class Limiter {
  private let atOnce: Int
  private let mostWaiting: Int
  private let patience: Duration?
  private var running: [String: Int] = [:]
  private var waiting: [String: Int] = [:]
  private let changed = Condition()

  /// With the defaults, one task runs at a time and none is turned away.
  package init(atOnce: Int = 1, waiting: Int = .max, patience: Duration? = nil) {
    self.atOnce = atOnce
    self.mostWaiting = waiting
    self.patience = patience
  }

  /// Waits for a turn, and returns true; the caller must then call `leave`. Returns false if too many tasks are
  /// waiting, or the wait was too long.
  @discardableResult package func enter(_ key: String = "") async -> Bool {
    if !hasRoom(for: key), await !waitForRoom(for: key) { return false }
    running[key, default: 0] += 1
    return true
  }

  package func leave(_ key: String = "") {
    Self.decrement(&running[key])
    changed.signal()
  }

  /// Waits for a turn, and runs `body`. Use it only on a limiter that turns nobody away, because it ignores a refusal.
  package func inTurn<Value, Failure>(_ key: String = "", _ body: @Daemon () async throws(Failure) -> Value)
    async throws(Failure) -> Value
  {
    await enter(key)
    defer { leave(key) }
    return try await body()
  }

  private func hasRoom(for key: String) -> Bool { running[key, default: 0] < atOnce }

  private func waitForRoom(for key: String) async -> Bool {
    guard waiting[key, default: 0] < mostWaiting else { return false }
    waiting[key, default: 0] += 1
    defer { Self.decrement(&waiting[key]) }
    return await changed.wait(atMost: patience) { hasRoom(for: key) }
  }

  private static func decrement(_ count: inout Int?) { count = count.flatMap { $0 > 1 ? $0 - 1 : nil } }
}
