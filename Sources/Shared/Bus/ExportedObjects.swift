import WhorlCSystemd
import WhorlSystem
import WhorlWire

/// A method call that awaits its one answer.
@Daemon package final class BusCall {
  package nonisolated let message: BusMessage
  private var raw: RawMessage?
  private let bus: Bus

  fileprivate init(_ raw: RawMessage, on bus: Bus) throws(BusError) {
    raw.bytesLeft = 2 * Limits.messageBytes
    message = try BusMessage(raw)
    self.raw = raw
    self.bus = bus
  }

  package func reply(_ values: [BusValue] = []) {
    guard let call = raw else { return }
    do {
      bus.send(try RawMessage(values) { sd_bus_message_new_method_return(call.pointer, $0) })
      raw = nil
    } catch {
      fail(.standard("Failed", error.message))
    }
  }

  package func fail(_ error: BusError) { if let call = raw.take() { bus.fail(call, with: error) } }
}

/// The objects that a connection serves. A call reaches an object's handler only if its interface has that method with
/// those arguments, or if it reads one of the interface's properties.
@Daemon struct ExportedObjects {
  struct Object {
    let interface: BusInterface
    let handler: @Daemon (BusCall) -> Void
  }

  var byPath: [String: Object] = [:]

  func dispatch(_ raw: RawMessage, on bus: Bus) throws(BusError) {
    let object = byPath[raw.path]
    let interfaces = [BusInterface.introspectable] + (object.map { [$0.interface, .properties] } ?? [])
    // D-Bus lets a call leave its interface out.
    let candidates = interfaces.filter { [$0.name, ""].contains(raw.interface) }
    guard let interface = candidates.first(where: { $0.signature(ofMethod: raw.member) != nil }) else {
      throw .standard("UnknownMethod", "There is no such object, interface or method")
    }
    guard interface.signature(ofMethod: raw.member) == raw.signature else {
      throw .standard("InvalidArgs", "The arguments have the wrong types")
    }
    guard interface.name != BusObject.propertiesInterface || raw.member != "Set" else {
      throw .standard("InvalidArgs", "No property can be written")
    }

    let call = try BusCall(raw, on: bus)
    guard let object, interface.name != BusInterface.introspectable.name else {
      return call.reply([.string(introspection(of: raw.path))])
    }
    if interface.name == BusObject.propertiesInterface {
      let arguments = call.message.arguments
      let names = object.interface.propertyNames
      guard [object.interface.name, ""].contains(arguments[0].text), arguments[1].text.map(names.contains) ?? true
      else {
        throw .standard("InvalidArgs", "There is no such interface or property")
      }
      guard !names.isEmpty else { return call.reply([.properties([:])]) }
    }
    Loop.post { object.handler(call) }
  }

  private func introspection(of path: String) -> String {
    let interfaces = byPath[path].map { [.properties, .introspectable, .peer, $0.interface] } ?? []
    let prefix = path == "/" ? path : path + "/"
    let children = byPath.keys.filter { $0.hasPrefix(prefix) }.map { $0.dropFirst(prefix.count).prefix { $0 != "/" } }
    let nodes = Set(children).sorted().map { "  <node name=\"\($0)\"/>\n" }
    return "<node>\n" + interfaces.map(\.xml).joined() + nodes.joined() + "</node>\n"
  }
}
