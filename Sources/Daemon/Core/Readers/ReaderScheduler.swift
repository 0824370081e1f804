/// Decides which request has the readers, and which readers are open. It does no I/O: events go in, and commands come
/// out.
///
/// Only one request listens at a time, on all the readers that can serve it, so one touch can never answer two
/// requests.
package struct ReaderScheduler {
  package typealias RequestID = Int
  package typealias ReaderID = Int

  /// In the order in which they are served.
  package enum Priority: Comparable, CaseIterable, Sendable {
    /// A short job that waits for no finger, such as listing a sensor. The oldest goes first.
    case housekeeping
    /// A scan or an enrolment. The newest goes first.
    case scan
    /// Waits for the last request's finger to lift, so that the next request need not wait for that.
    case liftWatch
  }

  package enum Event: Sendable {
    case plugged(ReaderID)
    case unplugged(ReaderID)
    /// A claimed reader stays open between scans. A client on the bus claims one, and so does `Lingering`.
    case claimed(ReaderID)
    case released(ReaderID)
    case sleep, wake

    case requestAdded(RequestID, Priority)
    /// The readers that each request would use now. Something stands in the way of those that are left out.
    case assessed([RequestID: [ReaderID]])
    case requestEnded(RequestID)
    /// A finger has touched or left a reader.
    case touched(ReaderID)

    /// The answers to `open`, `start` and `close`. After a failure, `reopen` asks for a fresh start of the reader.
    case opened(ReaderID, succeeded: Bool)
    case finished(ReaderID, reopen: Bool)
    case closed(ReaderID)
  }

  package enum Command: Equatable, Sendable {
    case open(ReaderID, for: RequestID)
    case start(RequestID, on: ReaderID)
    /// Ends the wait for a finger. `finished` follows.
    case interrupt(ReaderID)
    case close(ReaderID)
    /// The request could run, but has to wait for the other.
    case displace(RequestID, by: RequestID)
    /// The next touch that this request sees may be the end of another request's.
    case distrustNextTouch(RequestID)
  }

  private struct Request {
    let id: RequestID
    let priority: Priority
    var readers: [ReaderID] = []
  }

  private struct Reader {
    enum State {
      case closed, opening, open, closing
      case running(Request)
      /// The request has lost the reader, and its driver has not returned yet. What it reads now approves nothing.
      case interrupting(Request)
    }

    var state = State.closed
    var claims = 0
    var isPlugged = true

    var isClosed: Bool { if case .closed = state { true } else { false } }
    var listener: RequestID? { if case .running(let request) = state { request.id } else { nil } }

    var user: Request? {
      switch state {
      case .running(let request), .interrupting(let request): request
      case .closed, .opening, .open, .closing: nil
      }
    }
  }

  /// Oldest first.
  private var requests: [Request] = []
  private var readers: [ReaderID: Reader] = [:]
  package private(set) var isAsleep = false

  package init() {}

  /// The one request for which a match can count now.
  package var listener: RequestID? { readers.values.lazy.compactMap(\.listener).first }
  /// The request for which a match on this reader can count now.
  package func listener(on reader: ReaderID) -> RequestID? { readers[reader]?.listener }

  /// The readers that are still running for this request, even if that has been interrupted.
  package func readers(workingFor id: RequestID) -> [ReaderID] { readers.filter { $1.user?.id == id }.map(\.key) }
  package func readers(chosenBy id: RequestID) -> [ReaderID] { requests.first { $0.id == id }?.readers ?? [] }

  package func isOpen(_ reader: ReaderID) -> Bool {
    switch readers[reader]?.state {
    case .open, .running, .interrupting: true
    case .closed, .opening, .closing, nil: false
    }
  }

  package func isClosing(_ reader: ReaderID) -> Bool {
    if case .closing = readers[reader]?.state { true } else { false }
  }
  /// False once a reader is both unplugged and closed.
  package func knows(_ reader: ReaderID) -> Bool { readers[reader] != nil }
  package var isAllClosed: Bool { readers.values.allSatisfy(\.isClosed) }

  package mutating func handle(_ event: Event) -> [Command] {
    var commands: [Command] = []
    switch event {
    case .touched(let reader): return requestsBehindTouch(on: reader).map { .distrustNextTouch($0.id) }
    case .plugged(let reader): readers[reader, default: Reader()].isPlugged = true
    case .unplugged(let reader): readers[reader]?.isPlugged = false
    case .claimed(let reader): readers[reader]?.claims += 1
    case .released(let reader): readers[reader]?.claims -= 1
    case .sleep: isAsleep = true
    case .wake: isAsleep = false
    case .requestAdded(let id, let priority): requests.append(Request(id: id, priority: priority))
    case .assessed(let choices):
      for index in requests.indices { requests[index].readers = choices[requests[index].id] ?? [] }
    case .requestEnded(let id): requests.removeAll { $0.id == id }
    case .closed(let reader): readers[reader]?.state = .closed
    case .opened(let reader, let succeeded): readers[reader]?.state = succeeded ? .open : .closed
    case .finished(let reader, reopen: false): readers[reader]?.state = .open
    case .finished(let reader, reopen: true): commands.append(close(reader))
    }

    let queue = runnableRequests
    let wanted = queue.first.map(pluggedReaders) ?? []
    commands += interruptReaders(exceptFor: queue.first, on: wanted)
    if let chosen = queue.first { commands += serve(chosen, on: wanted) }
    commands += queue.dropFirst().map { .displace($0.id, by: queue[0].id) }
    commands += closeUnusedReaders(sparing: wanted)
    readers = readers.filter { $1.isPlugged || !$1.isClosed }
    return commands
  }

  /// The other requests, which must distrust their next touch because this one may still be going on. There are none
  /// during a lift watch, whose finger `LastPress` already tracks.
  private func requestsBehindTouch(on reader: ReaderID) -> [Request] {
    guard let user = readers[reader]?.user, user.priority != .liftWatch else { return [] }
    return requests.filter { $0.id != user.id }
  }

  private func pluggedReaders(of request: Request) -> [ReaderID] {
    request.readers.filter { readers[$0]?.isPlugged == true }
  }

  /// The requests that have a reader plugged in, in the order in which they are served.
  private var runnableRequests: [Request] {
    guard !isAsleep else { return [] }
    let runnable = requests.filter { !pluggedReaders(of: $0).isEmpty }
    return runnable.filter { $0.priority == .housekeeping } + runnable.reversed().filter { $0.priority == .scan }
      + runnable.filter { $0.priority == .liftWatch }
  }

  private mutating func interruptReaders(exceptFor chosen: Request?, on wanted: [ReaderID]) -> [Command] {
    var commands: [Command] = []
    for id in readers.keys.sorted() {
      guard case .running(let request) = readers[id]?.state else { continue }
      if request.id == chosen?.id, wanted.contains(id) { continue }
      readers[id]?.state = .interrupting(request)
      commands.append(.interrupt(id))
    }
    return commands
  }

  private mutating func serve(_ chosen: Request, on wanted: [ReaderID]) -> [Command] {
    // Start no scan while a reader is still working for an earlier request. That request's miss may still come in, and
    // has to be counted before the next touch is judged.
    let mustWait = readers.values.contains { $0.user != nil && $0.user?.id != chosen.id }
    var commands: [Command] = []
    for id in wanted {
      switch readers[id]?.state {
      case .closed:
        readers[id]?.state = .opening
        commands.append(.open(id, for: chosen.id))
      case .open where !mustWait:
        readers[id]?.state = .running(chosen)
        commands.append(.start(chosen.id, on: id))
      case .open, .opening, .running, .interrupting, .closing, nil: break
      }
    }
    return commands
  }

  private mutating func closeUnusedReaders(sparing wanted: [ReaderID]) -> [Command] {
    let unused = readers.filter { id, reader in
      guard case .open = reader.state else { return false }
      let isClaimed = reader.claims > 0 && reader.isPlugged && !isAsleep
      return !wanted.contains(id) && !isClaimed
    }
    return unused.keys.sorted().map { close($0) }
  }

  private mutating func close(_ reader: ReaderID) -> Command {
    readers[reader]?.state = .closing
    return .close(reader)
  }
}
