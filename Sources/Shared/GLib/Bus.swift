import WhorlCGLib
import WhorlSystem
import WhorlWire

package struct BusError: Error, Sendable {
  /// The D-Bus error name. Empty for an error that arose in this process, such as a time-out.
  package let name: String
  package let message: String

  package init(_ name: String, _ message: String) {
    self.name = name
    self.message = message
  }

  fileprivate init(_ error: GLibError) {
    let copy = g_error_new_literal(error.domain, error.code, error.message)
    let name = g_dbus_error_get_remote_error(copy)
    g_dbus_error_strip_remote_error(copy)
    self.init(String(glib: name), String(glib: copy?.pointee.message))
    g_free(name)
    g_error_free(copy)
  }

  /// True if the service never answered, and false if it answered with an error.
  package var meansNoAnswer: Bool { name.isEmpty || isOne(of: "LimitsExceeded", "NoReply") }
  package var meansNoSuchService: Bool { isOne(of: "ServiceUnknown", "NameHasNoOwner") }

  /// Compares only the last part of the error's name.
  package func isOne(of names: String...) -> Bool { names.contains { name.hasSuffix("." + $0) } }
}

/// One interface of one object of one service.
package struct BusObject: Sendable {
  package var service: String
  package var path: String
  package var interface: String

  package init(_ service: String, _ path: String, _ interface: String) {
    self.service = service
    self.path = path
    self.interface = interface
  }

  package static let bus = BusObject("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
  package static let propertiesInterface = "org.freedesktop.DBus.Properties"

  package var properties: BusObject { BusObject(service, path, Self.propertiesInterface) }
}

package struct BusMessage: Sendable {
  /// The sender's unique name on the bus. The bus fills it in, so a sender cannot forge it.
  package let sender: String
  package let path: String
  package let interface: String
  package let member: String
  package let arguments: BusValue
}

/// A method call that awaits its one answer.
@Daemon package final class BusCall {
  package nonisolated let message: BusMessage
  private nonisolated(unsafe) var invocation: OpaquePointer?

  fileprivate nonisolated init(_ message: BusMessage, _ invocation: OpaquePointer?) {
    self.message = message
    self.invocation = invocation
  }

  package func reply(_ values: [BusValue] = [], attaching descriptor: Descriptor? = nil) {
    guard let invocation = invocation.take() else { return }
    let list = descriptor.map { descriptor in
      let list = g_unix_fd_list_new()
      g_unix_fd_list_append(list, descriptor.number, nil)
      return list
    }
    g_dbus_method_invocation_return_value_with_unix_fd_list(
      invocation, BusValue.tuple(values).makeVariant(), list ?? nil)
    if let list { g_object_unref(list) }
  }

  package func fail(_ error: BusError) {
    guard let invocation = invocation.take() else { return }
    g_dbus_method_invocation_return_dbus_error(invocation, error.name, error.message)
  }
}

/// A connection to a message bus, over GDBus. Its callbacks arrive on the daemon's loop, in the order of the messages.
package final class Bus: @unchecked Sendable {
  private let connection: OpaquePointer

  private init(_ connection: OpaquePointer) { self.connection = connection }

  @Daemon package static func connect(to address: String) async throws(BusError) -> Bus {
    let flags =
      G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT.rawValue | G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION.rawValue
    let bus = try await perform {
      g_dbus_connection_new_for_address(
        address, GDBusConnectionFlags(rawValue: flags), nil, nil, callBoxedCompletion, $0)
    } finish: { result, error in
      g_dbus_connection_new_for_address_finish(result, error).map(Bus.init)
    }
    guard let bus else { throw BusError("", "no connection") }
    return bus
  }

  package var isClosed: Bool { g_dbus_connection_is_closed(connection) != 0 }

  /// Calls `handler` when the connection has ended, from either side.
  package func whenClosed(_ handler: @escaping @Daemon () -> Void) {
    typealias Callback = @convention(c) (gpointer?, gboolean, gpointer?, gpointer?) -> Void
    let callback: Callback = { _, _, _, data in
      if let handler = Box<@Daemon () -> Void>.borrow(data) { Loop.post(handler) }
    }
    g_signal_connect_data(
      UnsafeMutableRawPointer(connection), "closed", unsafeBitCast(callback, to: GCallback.self), Box.retain(handler),
      { data, _ in releaseBox(data) }, GConnectFlags(rawValue: 0))
  }

  /// Sends what is queued, then leaves the bus.
  package func close() {
    g_dbus_connection_flush_sync(connection, nil, nil)
    g_dbus_connection_close_sync(connection, nil, nil)
  }

  /// Returns the tuple of results. A nil `timeout` waits for ever.
  @Daemon @discardableResult package func call(
    _ object: BusObject, _ method: String, _ arguments: [BusValue] = [], timeout: Duration? = .seconds(5)
  ) async throws(BusError) -> BusValue {
    try await callForDescriptor(object, method, arguments, timeout: timeout).values
  }

  @Daemon package func callForDescriptor(
    _ object: BusObject, _ method: String, _ arguments: [BusValue], timeout: Duration? = .seconds(5)
  ) async throws(BusError) -> (values: BusValue, descriptor: Descriptor?) {
    try await Self.perform { [self] in
      g_dbus_connection_call_with_unix_fd_list(
        connection, object.service, object.path, object.interface, method, BusValue.tuple(arguments).makeVariant(), nil,
        GDBusCallFlags(rawValue: 0), timeout.map { Int32(clamping: $0.milliseconds) } ?? .max, nil, nil,
        callBoxedCompletion, $0)
    } finish: { [self] result, error in
      var list: UnsafeMutablePointer<GUnixFDList>?
      let reply = g_dbus_connection_call_with_unix_fd_list_finish(connection, &list, result, error)
      defer {
        if let reply { g_variant_unref(reply) }
        if let list { g_object_unref(list) }
      }
      let number = list.map { g_unix_fd_list_get_length($0) > 0 ? g_unix_fd_list_get($0, 0, nil) : -1 } ?? -1
      return (BusValue(reply), number < 0 ? nil : Descriptor(owning: number))
    }
  }

  package func emit(_ signal: String, of interface: String, at path: String, _ arguments: [BusValue]) {
    g_dbus_connection_emit_signal(
      connection, nil, path, interface, signal, BusValue.tuple(arguments).makeVariant(), nil)
  }

  /// Calls `handler` for the service's signals, and returns a closure that ends the subscription. The handler must
  /// check the sender, because older GLib also delivers signals that anybody sends straight to this connection.
  @discardableResult package func subscribe(
    to service: String, member: String? = nil, firstArgument: String? = nil,
    _ handler: @escaping @Daemon (BusMessage) -> Void
  ) -> @Sendable () -> Void {
    let registration = Registration()
    GLibThread.bus.post { [self] in
      registration.id = g_dbus_connection_signal_subscribe(
        connection, service, nil, member, nil, firstArgument, GDBusSignalFlags(rawValue: 0),
        { _, sender, path, interface, member, arguments, data in
          let message = BusMessage(sender, path, interface, member, arguments)
          if let handler = Box<@Daemon (BusMessage) -> Void>.borrow(data) { Loop.post { handler(message) } }
        }, Box.retain(handler), releaseBox)
    }
    return { [self] in GLibThread.bus.post { g_dbus_connection_signal_unsubscribe(self.connection, registration.id) } }
  }

  /// Calls `handler` with each new owner of the name, which is empty when the name has gone.
  @discardableResult package func watchOwner(of name: String, _ handler: @escaping @Daemon (String) -> Void)
    -> @Sendable () -> Void
  {
    subscribe(to: BusObject.bus.service, member: "NameOwnerChanged", firstArgument: name) { signal in
      guard signal.sender == BusObject.bus.service else { return }
      handler(signal.arguments[2].text ?? "")
    }
  }

  /// Requests a well-known name on the bus. Returns false if another program has the name.
  @Daemon package func own(_ name: String) async throws(BusError) -> Bool {
    let doNotQueue: UInt32 = 4
    let isOwner: UInt32 = 1
    let wasOwner: UInt32 = 4
    return [isOwner, wasOwner].contains(
      try await call(.bus, "RequestName", [.string(name), .uint32(doNotQueue)])[0].number)
  }

  /// Serves one `<interface>` element at `path`. GDBus checks each call's arguments against that XML, and passes reads
  /// of properties to `handler` too. Returns a closure that withdraws the object.
  @discardableResult package func export(
    _ interfaceXML: String, at path: String, _ handler: @escaping @Daemon (BusCall) -> Void
  ) -> @Sendable () -> Void {
    let registration = Registration()
    GLibThread.bus.post { [self] in
      guard let node = g_dbus_node_info_new_for_xml("<node>\(interfaceXML)</node>", nil) else { return }
      defer { g_dbus_node_info_unref(node) }
      var table = GDBusInterfaceVTable()
      table.method_call = { _, sender, path, interface, member, arguments, invocation, data in
        let call = BusCall(BusMessage(sender, path, interface, member, arguments), invocation)
        if let handler = Box<@Daemon (BusCall) -> Void>.borrow(data) { Loop.post { handler(call) } }
      }
      registration.id = g_dbus_connection_register_object(
        connection, path, node.pointee.interfaces.pointee, &table, Box.retain(handler), releaseBox, nil)
    }
    return { [self] in GLibThread.bus.post { g_dbus_connection_unregister_object(self.connection, registration.id) } }
  }

  /// Returns once every earlier `export` and `subscribe` has taken effect.
  @Daemon package func settle() async {
    await Loop.awaitReply { reply in GLibThread.bus.post { reply(()) } }
  }

  @Daemon private static func perform<Value: Sendable>(
    start: @escaping @Sendable (gpointer) -> Void, finish: @escaping @Sendable (OpaquePointer?, ErrorSlot) -> Value
  ) async throws(BusError) -> Value {
    let outcome: Result<Value, GLibError> = await Loop.awaitReply { reply in
      GLibThread.bus.post {
        let completion: (OpaquePointer?) -> Void = { result in
          reply(Result { () throws(GLibError) in try GLibError.check { finish(result, $0) } })
        }
        start(Box.retain(completion))
      }
    }
    return try outcome.mapError(BusError.init).get()
  }
}

/// GDBus's id for a subscription or an exported object. Only the bus's thread reads or writes it.
private final class Registration: @unchecked Sendable { var id: guint = 0 }

extension BusMessage {
  fileprivate init(
    _ sender: UnsafePointer<CChar>?, _ path: UnsafePointer<CChar>?, _ interface: UnsafePointer<CChar>?,
    _ member: UnsafePointer<CChar>?, _ arguments: OpaquePointer?
  ) {
    self.init(
      sender: String(glib: sender), path: String(glib: path), interface: String(glib: interface),
      member: String(glib: member), arguments: BusValue(arguments))
  }
}
