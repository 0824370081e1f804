import WhorlSystem
import WhorlWire

/// Leaves a failing or hot reader alone for a while, for longer after each failure in a row.
@Daemon package final class ReaderHealth {
  private var failures = 0
  private var rest: (reason: Refusal, timer: Loop.Timer)?

  /// Why the reader is being left alone.
  package var trouble: Refusal? { rest?.reason }

  /// True after four failures in a row, when reopening the reader has failed to help three times.
  package var keepsFailing: Bool { failures >= 4 }

  func noteFailure(_ failure: Refusal, onRecovery: @escaping @Daemon () -> Void) {
    failures += 1
    let delay = failure.cause == .readerHot ? .seconds(10) : Backoff.reader.delay(afterFailures: failures)
    guard delay > .zero else { return }
    let timer = Loop.Timer(after: delay) { [weak self] in
      self?.rest = nil
      onRecovery()
    }
    rest = (failure, timer)
  }

  func noteWorking() { failures = 0 }

  func forgetFailures() {
    failures = 0
    rest = nil
  }
}
