import WhorlBus
import WhorlCore
import WhorlSystem
import WhorlWire

/// One client's hold on a device, from `Claim` until `Release` or until the client leaves the bus.
@Daemon final class Claim {
  enum Activity { case none, claiming, releasing, verifying, enrolling, stopping, deleting }

  /// A scan or a deletion.
  private enum Work {
    case none
    case running(Exchange)
    /// The result has been sent to the client. The reader may still be waiting for the finger to lift.
    case reported(Exchange)
  }

  let sender: String
  let client: Client
  /// True if the client has not called `Claim`, and holds the device only for one `DeleteEnrolledFingers`.
  let isImplicit: Bool
  var activity: Activity
  /// True if the scan has begun to listen, and has not paused since.
  var isListening = false
  var clientWatch: BusRegistration?
  private var work = Work.none
  private let workReported = Condition()

  init(by sender: String, as client: Client, isImplicit: Bool = false) {
    self.sender = sender
    self.client = client
    self.isImplicit = isImplicit
    activity = isImplicit ? .none : .claiming
  }

  private var exchange: Exchange? {
    switch work {
    case .running(let exchange), .reported(let exchange): exchange
    case .none: nil
    }
  }

  /// True if this client's scan is listening on `reader`, so that the client may be told of fingers on it.
  func isUsing(_ reader: ReaderState) -> Bool { isListening && exchange?.isUsing(reader) == true }

  func start(
    _ exchange: Exchange, with requests: RequestHandler, report: @escaping @Daemon (Result<Reply, Refusal>) -> Void
  ) {
    work = .running(exchange)
    Loop.spawn {
      let result = await requests.run(exchange)
      // Like fprintd, report a cancelled scan only after the driver has returned.
      if case .failure(let refusal) = result, refusal.cause == .appCancel { await exchange.waitUntilReaderIsFree() }
      report(result)
      work = .reported(exchange)
      workReported.signal()
    }
  }

  func waitForResult() async { await workReported.wait { if case .running = work { false } else { true } } }

  /// Cancels the running scan or deletion. A deletion that has already been authorized still runs to its end.
  func cancel(_ cause: Cause) { if case .running(let exchange) = work { exchange.cancel(cause) } }

  /// Cancels the running work, and returns when its result has been sent and the reader is free.
  func stop() async {
    cancel(.appCancel)
    await waitForResult()
    await exchange?.waitUntilReaderIsFree()
    isListening = false
  }

  func abandon() {
    clientWatch?.end()
    activity = .releasing
    cancel(.appCancel)
    exchange?.cancelFinishingDriver()
  }
}
