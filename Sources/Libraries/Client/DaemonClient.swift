import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A connection to the daemon, with calls that block. One thread uses it at a time.
package final class DaemonClient: @unchecked Sendable {
  package let channel: Channel
  private var heartbeat = Heartbeat(interval: 250, patience: 1500)

  package init(_ channel: Channel) { self.channel = channel }

  package convenience init(as origin: Origin) throws(Refusal) {
    var origin = origin
    origin.looksRemote = origin.looksRemote || startedOverSSH()
    self.init(try Channel(toDaemonAt: Self.socketPath, as: origin))
  }

  /// The path of the daemon's socket: `WHORL_SOCKET` if that is set, and otherwise the default. A setuid program
  /// ignores the variable.
  package static var socketPath: String {
    let path = whorl_secure_getenv("WHORL_SOCKET").map { String(cString: $0) } ?? ""
    return path.isEmpty ? Channel.defaultPath : path
  }

  package static var passkeyRelayPath: String { socketPath.parentFolder + "/" + passkeySocketName }

  /// Connects with a slow heartbeat, for a wait that may last all night and that delays nobody if the daemon freezes.
  package convenience init(forLongWaitAs origin: Origin) throws(Refusal) {
    try self.init(as: origin)
    heartbeat = Heartbeat(interval: 10_000, patience: 5000)
  }

  /// False if the daemon has closed the connection. Use it only between exchanges, because it discards any messages
  /// that are waiting.
  package var isAlive: Bool {
    do { while try channel.receive() as DaemonMessage? != nil {} } catch { return false }
    return true
  }

  package func send(_ message: ClientMessage) {
    channel.send(message, until: Deadline(in: 1500))
    heartbeat.heard()
  }

  /// The next message, or nil as soon as `other` is readable. Throws if the daemon goes or freezes.
  package func next(orInputOn other: Int32 = -1) throws(Refusal) -> DaemonMessage? {
    while true {
      if let message: DaemonMessage = try channel.receive() {
        heartbeat.heard()
        if case .pong = message { continue }
        return message
      }
      try heartbeat.beat(on: channel)
      if waitForInput(on: [channel.socket.number, other], until: heartbeat.due) == [other] { return nil }
    }
  }

  /// Runs one exchange to its end. Returns the reply, or throws the refusal. `ask` answers each question, and cancels
  /// the request by returning nil.
  @discardableResult package func run(
    _ request: Request, hear: (Event) -> Void = { _ in },
    ask: (Question) throws(Refusal) -> SecretBytes? = { _ throws(Refusal) in nil }
  ) throws(Refusal) -> Reply {
    send(.request(request))
    while true {
      switch try next() {
      case .reply(let reply): return reply
      case .refused(let refusal): throw refusal
      case .event(.question(let question)):
        let answer = try ask(question)
        if question.style != .notice { send(answer.map(ClientMessage.answer) ?? .cancel) }
      case .event(let event): hear(event)
      case .pong, nil: break
      }
    }
  }

  /// Cancels the running exchange. Returns its reply, if it had succeeded before the cancel arrived.
  package func cancel() -> Reply? {
    send(.cancel)
    let deadline = Deadline(in: 1500)
    while let message: DaemonMessage = try? channel.receive(until: deadline) {
      if case .reply(let reply) = message { return reply }
      if case .refused = message { return nil }
    }
    // The daemon has not confirmed the cancel. Shut the connection down, so that a late result cannot be taken for a
    // later request's.
    shutdown(channel.socket.number, Int32(SHUT_RDWR))
    return nil
  }

  /// With `forApp`, the finger also counts as unavailable if the user has switched it off for apps.
  package func status(forApp: Bool = false) throws(Refusal) -> Status {
    guard case .status(let status) = try run(Request(.status, prompt: forApp ? .none : .plain)) else {
      throw Self.unexpected
    }
    return status
  }

  package func keyringState() throws(Refusal) -> KeyringState {
    guard case .keyring(let state) = try run(Request(.describeKeyring)) else { throw Self.unexpected }
    return state
  }

  package func readers(lookingInside: Bool = true) throws(Refusal) -> [ReaderReport] {
    let reply = try run(Request(.listReaders(lookingInside: lookingInside)))
    guard case .readers(let readers) = reply else { throw Self.unexpected }
    return readers
  }

  /// The user's stored keys, in order of name. Only with `askingTPM`, which may take a moment, are lost ones marked.
  package func keys(onlyOfThisProgram: Bool = false, askingTPM: Bool = false) throws(Refusal) -> [KeyInfo] {
    let listing = { Operation.listKeys(after: $0, onlyThisProgram: onlyOfThisProgram, askingTPM: askingTPM) }
    return try allPages(of: listing) { if case .keys(let page, let next) = $0 { (page, next) } else { nil } }
  }

  package func passkeys() throws(Refusal) -> [PasskeyInfo] {
    try allPages(of: Operation.listPasskeys) {
      if case .passkeys(let page, let next) = $0 { (page, next) } else { nil }
    }
  }

  package func accounts() throws(Refusal) -> [AccountReport] {
    try allPages(of: Operation.listAccounts) {
      if case .accounts(let page, let next) = $0 { (page, next) } else { nil }
    }
  }

  /// The user's recent approvals and refusals, the newest first.
  package func history() throws(Refusal) -> [HistoryEntry] {
    try allPages(of: Operation.listHistory) { if case .history(let page, let next) = $0 { (page, next) } else { nil } }
  }

  package func uses() throws(Refusal) -> [UseReport] {
    guard case .uses(let reports) = try run(Request(.listUses)) else { throw Self.unexpected }
    return reports
  }

  package func purpose(ofDialog token: Int64, choosingAccount account: Int) throws(Refusal) -> Purpose {
    guard case .purpose(let purpose) = try run(Request(.describeDialog(token: token, account: account))) else {
      throw Self.unexpected
    }
    return purpose
  }

  package func vaultReport() throws(Refusal) -> VaultReport {
    guard case .vault(let report) = try run(Request(.describeVault)) else { throw Self.unexpected }
    return report
  }

  private func allPages<Entry>(of operation: (String) -> Operation, page: (Reply) -> ([Entry], String?)?)
    throws(Refusal) -> [Entry]
  {
    var all: [Entry] = []
    try Self.forEachPage(fetch: { cursor throws(Refusal) in page(try run(Request(operation(cursor)))) }) { all += $0 }
    return all
  }

  /// Calls `body` with each page of a listing. `fetch` returns the entries after a cursor, and the cursor for the next
  /// page. It returns nil if the daemon's reply is of the wrong kind.
  package static func forEachPage<Entry>(
    fetch: (_ cursor: String) throws(Refusal) -> ([Entry], String?)?, _ body: ([Entry]) throws(Refusal) -> Void
  ) throws(Refusal) {
    var cursor: String? = ""
    while let after = cursor {
      guard let (entries, next) = try fetch(after) else { throw unexpected }
      try body(entries)
      cursor = next
    }
  }

  package func scan(_ options: ScanOptions, progress: (Progress) -> Void) throws(Refusal) -> Finger {
    let reply = try run(Request(.authenticate(.finger), scan: options)) { event in
      if case .progress(let step) = event { progress(step) }
    }
    guard case .authenticated(let finger?) = reply else { throw Self.unexpected }
    return finger
  }

  package static var unexpected: Refusal { Refusal(.badMessage, tr("it is not the answer to what was asked")) }
}
