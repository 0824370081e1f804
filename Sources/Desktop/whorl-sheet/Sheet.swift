import WhorlCSystem
import WhorlClient
import WhorlGTK
import WhorlSheetModel
import WhorlSystem
import WhorlWire

/// Connects the programs that ask, the `SheetQueue` and the window.
@MainActor final class Sheet {
  private final class Connection {
    let channel: Channel
    var watch: MainLoop.Source?
    /// Nil until the program has sent its request.
    var token: Int64?

    init(_ socket: Descriptor) { channel = Channel(socket) }
  }

  private var queue = SheetQueue()
  private var connections: [Connection] = []
  /// The request whose program has been told that it is in front.
  private var toldInFront: Int64?
  private var daemon: DaemonClient?
  private var listening: MainLoop.Source?
  private var nextChange: MainLoop.Source?
  private lazy var window = SheetWindow { [unowned self] in handle($0) }
  private lazy var reminder = FocusReminder { [unowned self] in window.bringToFront() }

  init(listeningOn listener: Descriptor) {
    listening = MainLoop.Source(watching: listener) { [unowned self] in accept(from: listener) }
    window.onKey = { [unowned self] endsTyping in
      defer { update() }
      return queue.admitKey(endsTyping: endsTyping, at: now)
    }
    accept(from: listener)
  }

  private var now: Duration { timeSinceBoot() }

  // MARK: The programs

  private func accept(from listener: Descriptor) {
    while case let number = whorl_accept(listener.number), number >= 0 {
      let connection = Connection(Descriptor(owning: number))
      guard Peer(ofSocket: number)?.uid == getuid() else { continue }
      connections.append(connection)
      connection.watch = MainLoop.Source(watching: connection.channel.socket) { [unowned self] in read(connection) }
    }
    update()
  }

  private func read(_ connection: Connection) {
    do throws(Refusal) {
      var hasChanges = false
      while let command: SheetCommand = try connection.channel.receive() {
        try obey(command, from: connection)
        if case .askInFront = command { continue }
        hasChanges = true
      }
      guard hasChanges else { return }
    } catch {
      if let token = connection.token { queue.end(token, .cancelled, at: now) }
      connection.watch = nil
      connections.removeAll { $0 === connection }
    }
    update()
  }

  private func obey(_ command: SheetCommand, from connection: Connection) throws(Refusal) {
    switch (command, connection.token) {
    case (.open(let request), nil):
      guard !queue.requests.contains(where: { $0.token == request.token }) else { throw DaemonClient.unexpected }
      queue.add(QueuedRequest(request, for: try purpose(of: request.token, choosingAccount: 0)), at: now)
      connection.token = request.token
      connection.channel.send(SheetReply.queued)
    case (.show(let status), let token?): queue.show(status, for: token, at: now)
    case (.ask(let question), let token?): queue.ask(question, for: token)
    case (.askInFront, let token?): send(.inFront(token == toldInFront), to: token)
    case (.end(let succeeded, let failure), let token?):
      queue.end(token, succeeded ? .succeeded : failure.map(SheetQueue.Ending.failed) ?? .cancelled, at: now)
    default: throw DaemonClient.unexpected
    }
  }

  /// Asks the daemon who is asking and for what, since the program itself could say anything.
  private func purpose(of token: Int64, choosingAccount account: Int) throws(Refusal) -> Purpose {
    let connected = if let daemon, daemon.isAlive { daemon } else { try DaemonClient(as: Origin()) }
    daemon = connected
    return try connected.purpose(ofDialog: token, choosingAccount: account)
  }

  private func send(_ reply: SheetReply, to token: Int64?) {
    guard let token else { return }
    connections.first { $0.token == token }?.channel.send(reply)
  }

  // MARK: The user

  private func handle(_ action: SheetWindow.Action) {
    switch action {
    case .focus(let hasFocus): queue.setFocus(hasFocus, at: now)
    case .click: queue.click(at: now)
    case .submit: if window.hasText, let token = queue.submit(at: now) { send(.answer(window.takeText()), to: token) }
    case .scanAgain: send(.answer(SecretBytes()), to: queue.scanAgain())
    case .fallBack: endShowingRequest(with: .fallBack)
    case .cancel:
      queue.dismissFailure(at: now)
      endShowingRequest(with: .cancel)
    case .cancelAll: for request in queue.openRequests.reversed() { end(request.token, with: .cancelAll) }
    case .choose(let index): choose(account: index)
    }
    update()
  }

  /// Shows the daemon's answer, which is the earlier account if the touch has come first.
  private func choose(account index: Int) {
    guard let token = queue.requests.first?.token, let purpose = try? purpose(of: token, choosingAccount: index) else {
      return
    }
    queue.replacePurpose(with: purpose)
  }

  private func endShowingRequest(with reply: SheetReply) {
    guard let content = queue.content(at: now), !content.hasEnded else { return }
    end(content.token, with: reply)
  }

  /// Ends the request here and now, so that a program which has frozen cannot keep the sheet on the screen.
  private func end(_ token: Int64, with reply: SheetReply) {
    send(reply, to: token)
    queue.end(token, .cancelled, at: now)
  }

  // MARK: After every change

  private func update() {
    let now = now
    queue.advance(to: now)
    let content = queue.content(at: now)
    window.show(content)
    if toldInFront != queue.inFront {
      send(.inFront(false), to: toldInFront)
      toldInFront = queue.inFront
      send(.inFront(true), to: toldInFront)
    }
    reminder.remind(of: queue.hasFocus ? nil : queue.openRequests.first?.purpose)
    nextChange = queue.nextChange(after: now).map { MainLoop.Source(after: $0 - now) { [unowned self] in update() } }
    if content == nil, connections.allSatisfy({ $0.token != nil }) { quit() }
  }

  private func quit() -> Never {
    reminder.closeNow()
    _exit(0)
  }
}
