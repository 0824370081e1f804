import Synchronization
import WhorlCSystem
import WhorlWire

/// Starts a detached thread with every signal blocked, so that signals stay with the program's own threads.
package func startThread(_ body: @escaping @Sendable () -> Void) {
  final class Start {
    let body: () -> Void
    init(_ body: @escaping () -> Void) { self.body = body }
  }
  var all = sigset_t()
  var previous = sigset_t()
  var thread = pthread_t()
  sigfillset(&all)
  pthread_sigmask(SIG_SETMASK, &all, &previous)
  defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
  let failure = pthread_create(
    &thread, nil,
    { start in
      start.map { Unmanaged<Start>.fromOpaque($0).takeRetainedValue() }?.body()
      return nil
    }, Unmanaged.passRetained(Start(body)).toOpaque())
  precondition(failure == 0, "the system refused a new thread")
  pthread_detach(thread)
}

/// Runs blocking work on a thread of its own.
package func onOwnThread<Value: Sendable, Failure: Error>(
  _ body: @escaping @Sendable () throws(Failure) -> Value
) async throws(Failure) -> Value {
  let result: Result<Value, Failure> = await withCheckedContinuation { continuation in
    startThread { continuation.resume(returning: Result(catching: body)) }
  }
  return try result.get()
}

/// Runs blocking work off the caller's thread, one piece at a time. Work that is waiting for its turn holds no thread.
@Daemon package final class BackgroundQueue {
  private let limiter = Limiter()

  package init() {}

  package func run<Value: Sendable>(_ body: @escaping @Sendable () throws(FileError) -> Value) async throws(Refusal)
    -> Value
  {
    await limiter.enter()
    defer { limiter.leave() }
    do { return try await onOwnThread(body) } catch { throw error.refusal }
  }
}

/// A descriptor that any thread can make readable.
package struct Doorbell: Sendable {
  package let descriptor = Descriptor(owning: eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK)))

  package init() {}

  package func ring() { eventfd_write(descriptor.number, 1) }

  package func silence() {
    var count: eventfd_t = 0
    eventfd_read(descriptor.number, &count)
  }
}

/// A queue between threads that can be polled beside sockets and terminals.
package final class Mailbox<Message: Sendable>: Sendable {
  private let bell = Doorbell()
  private let messages = Mutex<[Message]>([])

  package init() {}

  /// Readable while a message waits.
  package var descriptor: Int32 { bell.descriptor.number }

  package func post(_ message: Message) {
    messages.withLock {
      $0.append(message)
      bell.ring()
    }
  }

  package func take() -> Message? {
    messages.withLock {
      if $0.count <= 1 { bell.silence() }
      return $0.isEmpty ? nil : $0.removeFirst()
    }
  }

  package func wait() -> Message {
    while true {
      if let message = take() { return message }
      _ = waitForInput(on: [descriptor], until: nil)
    }
  }
}
