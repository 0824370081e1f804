import WhorlCSystem
import WhorlCSystemd
import WhorlSystem
import WhorlWire

/// A subscription or an exported object. It lasts as long as its connection, unless it is ended.
package struct BusRegistration {
  package let end: @Daemon () -> Void
}

/// A connection to a message bus, over sd-bus and on the daemon's loop. Messages are handled in their order, and the work
/// that one starts runs before the next is read.
@Daemon package final class Bus {
  private typealias Handler = @Daemon (RawMessage) -> Void

  /// A registration with sd-bus, which lasts until this object is released.
  @Daemon private final class Slot {
    nonisolated(unsafe) var pointer: OpaquePointer?
    let handler: Handler

    init(_ handler: @escaping Handler) { self.handler = handler }

    deinit { sd_bus_slot_unref(pointer) }

    var data: UnsafeMutableRawPointer { Unmanaged.passUnretained(self).toOpaque() }
  }

  private nonisolated(unsafe) let connection: OpaquePointer?
  /// A copy of sd-bus's descriptor, since sd-bus closes its own whenever the connection fails.
  private nonisolated let socket: Descriptor
  private var watch: Loop.Watch?
  private var timer: Loop.Timer?
  private var objects = ExportedObjects()
  private var objectsSlot: Slot?
  private var subscriptions: [ObjectIdentifier: Slot] = [:]
  private var closeHandlers: [@Daemon () -> Void] = []
  private let changed = Condition()

  private init(address: String) throws(BusError) {
    var made: OpaquePointer?
    try BusError.check(sd_bus_new(&made))
    do throws(BusError) {
      try BusError.check(sd_bus_set_address(made, address))
      try BusError.check(sd_bus_set_bus_client(made, 1))
      try BusError.check(sd_bus_start(made))
      let number = try BusError.check(sd_bus_get_fd(made))
      do { socket = try Descriptor(duplicating: number) } catch { throw BusError("", error.text) }
    } catch {
      sd_bus_close_unref(made)
      throw error
    }
    connection = made
  }

  deinit { sd_bus_close_unref(connection) }

  package static func connect(to address: String) async throws(BusError) -> Bus {
    let bus = try Bus(address: address)
    // The watch keeps the connection alive until it has been closed.
    bus.watch = Loop.Watch(bus.socket) { bus.processOneMessage() }
    bus.processOneMessage()
    await bus.changed.wait { bus.isClosed || sd_bus_is_ready(bus.connection) > 0 }
    guard !bus.isClosed else { throw BusError("", tr("the bus has closed the connection")) }
    return bus
  }

  package var isClosed: Bool { sd_bus_is_open(connection) <= 0 }

  /// Calls `handler` when the connection has ended, from either side.
  package func whenClosed(_ handler: @escaping @Daemon () -> Void) { closeHandlers.append(handler) }

  /// Leaves the bus. Calls that are still open then fail.
  package nonisolated func close() { shutdown(socket.number, Int32(SHUT_RDWR)) }

  // MARK: Calling

  /// Returns the tuple of results. A nil `timeout` waits for ever.
  @discardableResult package func call(
    _ object: BusObject, _ method: String, _ arguments: [BusValue] = [], timeout: Duration? = .seconds(5)
  ) async throws(BusError) -> BusValue {
    let message = try RawMessage(arguments) {
      sd_bus_message_new_method_call(connection, $0, object.service, object.path, object.interface, method)
    }
    var reply: RawMessage?
    let slot = Slot { reply = $0 }
    let microseconds = timeout.map { UInt64(max($0.milliseconds, 1)) * 1000 } ?? .max
    try BusError.check(
      sd_bus_call_async(connection, &slot.pointer, message.pointer, Self.deliver, slot.data, microseconds))
    scheduleProcessing()
    await changed.wait { reply != nil || watch == nil }
    withExtendedLifetime(slot) {}
    guard let reply else { throw BusError("", tr("the bus has closed the connection")) }
    if let error = reply.error { throw error }
    return .tuple(try reply.readValues())
  }

  /// Requests a well-known name on the bus. Returns false if another program has the name.
  package func own(_ name: String) async throws(BusError) -> Bool {
    let doNotQueue: UInt32 = 4
    let isOwner: UInt32 = 1
    let wasOwner: UInt32 = 4
    return [isOwner, wasOwner].contains(
      try await call(.bus, "RequestName", [.string(name), .uint32(doNotQueue)])[0].number)
  }

  // MARK: Signals

  package func emit(_ signal: String, of interface: String, at path: String, _ arguments: [BusValue]) {
    let message = try? RawMessage(arguments) { sd_bus_message_new_signal(connection, $0, path, interface, signal) }
    if let message { send(message) }
  }

  /// Calls `handler` for the service's signals.
  ///
  /// Anybody can send a signal straight to this connection, so such a signal is dropped unread unless it comes from the
  /// unique name that `directSender` returns. A broadcast that another subscription has asked for reaches `handler` too.
  @discardableResult package func subscribe(
    to service: String, member: String? = nil, firstArgument: String? = nil,
    directSender: @escaping @Daemon () -> String? = { nil },
    _ handler: @escaping @Daemon (BusMessage) -> Void
  ) -> BusRegistration {
    let conditions = [("type", "signal"), ("sender", service), ("member", member), ("arg0", firstArgument)]
    let rule = conditions.compactMap { key, value in value.map { "\(key)='\($0)'" } }.joined(separator: ",")
    let slot = Slot { raw in
      guard raw.isBroadcast || raw.sender == directSender(), let signal = try? BusMessage(raw) else { return }
      Loop.post { handler(signal) }
    }
    // With no callback for the bus's answer, sd-bus would close the connection if the bus refused the rule.
    sd_bus_add_match_async(connection, &slot.pointer, rule, Self.deliverToAll, { _, _, _ in 0 }, slot.data)
    scheduleProcessing()
    let key = ObjectIdentifier(slot)
    subscriptions[key] = slot
    return BusRegistration { [weak self, weak slot] in if slot != nil { self?.subscriptions[key] = nil } }
  }

  /// Calls `handler` with each new owner of the name, which is empty when the name has gone.
  @discardableResult package func watchOwner(of name: String, _ handler: @escaping @Daemon (String) -> Void)
    -> BusRegistration
  {
    subscribe(to: BusObject.bus.service, member: "NameOwnerChanged", firstArgument: name) { signal in
      guard signal.sender == BusObject.bus.service else { return }
      handler(signal.arguments[2].text ?? "")
    }
  }

  // MARK: Serving

  /// Serves one interface at `path`. Reads of its properties reach `handler` too.
  @discardableResult package func export(
    _ interface: BusInterface, at path: String, _ handler: @escaping @Daemon (BusCall) -> Void
  ) -> BusRegistration {
    objects.byPath[path] = ExportedObjects.Object(interface: interface, handler: handler)
    if objectsSlot == nil {
      let slot = Slot { [unowned self] call in
        do throws(BusError) { try objects.dispatch(call, on: self) } catch { fail(call, with: error) }
      }
      sd_bus_add_fallback(connection, &slot.pointer, "/", Self.deliver, slot.data)
      objectsSlot = slot
    }
    return BusRegistration { [weak self] in self?.objects.byPath[path] = nil }
  }

  func fail(_ call: RawMessage, with error: BusError) {
    var described = sd_bus_error()
    defer { sd_bus_error_free(&described) }
    // The bus would disconnect whoever sent an error with no name.
    sd_bus_error_set(
      &described, error.name.isEmpty ? BusError.standard("Failed", "").name : error.name, error.message.fitForBus)
    if let message = try? RawMessage([], make: { sd_bus_message_new_method_error(call.pointer, $0, &described) }) {
      send(message)
    }
  }

  // MARK: The loop

  func send(_ message: RawMessage) {
    message.send()
    scheduleProcessing()
  }

  /// sd-bus's callback. Returning 1 says that the message has been handled, and 0 lets other slots have it too.
  private static let deliver: sd_bus_message_handler_t = { message, data, _ in
    callHandler(at: data, with: message)
    return 1
  }

  private static let deliverToAll: sd_bus_message_handler_t = { message, data, _ in
    callHandler(at: data, with: message)
    return 0
  }

  private static func callHandler(at data: UnsafeMutableRawPointer?, with message: OpaquePointer?) {
    guard let data else { return }
    Unmanaged<Slot>.fromOpaque(data).takeUnretainedValue().handler(RawMessage(retaining: message))
  }

  private func processOneMessage() {
    let result = sd_bus_process(connection, nil)
    defer { changed.signal() }
    guard result >= 0 else { return finishClosing() }
    if result == 0 { scheduleProcessing() } else { timer = Loop.Timer(after: .zero) { self.processOneMessage() } }
  }

  /// Waits for what sd-bus needs next: input, room to write, or the time-out of a call.
  private func scheduleProcessing() {
    guard let watch else { return }
    watch.setWatchingOutput(max(sd_bus_get_events(connection), 0) & POLLOUT != 0)
    var due = UInt64.max
    sd_bus_get_timeout(connection, &due)
    let delay = Duration.microseconds(due) - timeSinceBoot(on: CLOCK_MONOTONIC)
    timer = due == .max ? nil : Loop.Timer(after: max(delay, .zero)) { self.processOneMessage() }
  }

  private func finishClosing() {
    close()
    sd_bus_close(connection)
    watch = nil
    timer = nil
    subscriptions = [:]
    objects.byPath = [:]
    for handler in exchange(&closeHandlers, with: []) { handler() }
  }
}
