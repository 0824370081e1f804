import WhorlCFprint
import WhorlGLib
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// Finds the readers, tells whorld of them, and runs its calls. The process exits when whorld hangs up.
final class Server {
  private let channel: Channel
  private var devices: [Int: Device] = [:]
  private var lastDeviceNumber = 0
  private var libfprintVersion: LibfprintVersion?
  private var spiWatch: SPIWatch?
  /// Nil until the first search has ended.
  private var announced: [FoundReader]?

  init(on socket: Descriptor) { channel = Channel(socket, locksMemory: false) }

  func run() -> Never {
    send(.started)
    MainLoop.watch(channel.socket, receive)
    readLibfprintsLog()
    spiWatch = SPIWatch { [self] in
      // An SPI reader that has been found already needs no search, and a search resets every reader.
      if devices.values.allSatisfy({ $0.attachment != nil }) { send(.searchIsOutdated) }
    }
    let context = fp_context_new()
    whorl_connect_signal(context, "device-added", { Box<Server>.borrow($2)?.add($1) }, Box.retain(self))
    fp_context_enumerate(context)
    announced = readers
    send(.readers(readers))
    MainLoop.runForEver()
  }

  // MARK: Readers

  private var readers: [FoundReader] {
    devices.filter { !$1.isRemoved }.map { FoundReader(number: $0, info: $1.info) }.sorted { $0.number < $1.number }
  }

  private func add(_ found: gpointer?) {
    guard let found else { return }
    lastDeviceNumber += 1
    devices[lastDeviceNumber] = Device(
      found.assumingMemoryBound(to: FpDevice.self), libfprint: libfprintVersion, onChange: announceChanges)
    announceChanges()
  }

  private func announceChanges() {
    // An unplugged reader is kept until whorld has closed it.
    for (number, device) in devices where device.isRemoved && !device.isInUse {
      device.disconnect()
      devices[number] = nil
    }
    let current = readers
    guard let earlier = announced, earlier != current else { return }
    announced = current
    send(.readers(current))
  }

  /// libfprint tells its version, and that a probe has failed, only in its log.
  private func readLibfprintsLog() {
    let filter: GLogFunc = { domain, level, message, data in
      Box<Server>.borrow(data)?.noteLogged(String(glib: message))
      g_log_default_handler(domain, level, message, nil)
    }
    let levels = GLogLevelFlags(rawValue: G_LOG_LEVEL_MESSAGE.rawValue | G_LOG_LEVEL_DEBUG.rawValue)
    g_log_set_handler("libfprint-context", levels, filter, Box.retain(self))
  }

  private func noteLogged(_ text: String) {
    let failedProbe = "Ignoring device due to initialization error: "
    if text.hasPrefix(failedProbe) { send(.probeFailed(reason: String(text.dropFirst(failedProbe.count)))) }
    if text.hasPrefix("Initializing FpContext (libfprint version ") {
      libfprintVersion = text.split { !$0.isNumber }.compactMap { Int($0) }
    }
  }

  // MARK: Messages

  private func receive() {
    do {
      while let command: ReaderCommand = try channel.receive() { perform(command) }
    } catch {
      // Exit without closing the readers. The kernel does that, and a driver's own clean-up could hang or crash.
      _exit(error.cause == .noDaemon ? 0 : 1)
    }
  }

  private func perform(_ command: ReaderCommand) {
    switch command {
    case .ping: send(.pong)
    case .cancel(let number):
      if let call = devices.values.compactMap(\.running).first(where: { $0.number == number }) {
        g_cancellable_cancel(call.cancellable)
      }
    case .start(let number, let reader, let request):
      let call = RunningCall(request, number: number, send: send)
      guard let device = devices[reader] else { return call.end(.failed(Refusal(.noReader))) }
      guard device.running == nil else { return call.end(.failed(Refusal(.readerBusy))) }
      device.start(request, as: call)
    }
  }

  /// Waits for room in the socket, so that the replies arrive in order. It exits if whorld has not read for a minute,
  /// since systemd will have restarted whorld by then.
  private func send(_ reply: ReaderReply) {
    channel.send(reply, until: Deadline(in: 60_000))
    if channel.unsentBytes > 0 { _exit(1) }
  }
}
