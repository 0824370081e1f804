/// The members of a D-Bus interface. Calls are checked against it, and introspection shows it.
package struct BusInterface: Sendable {
  /// A name, and a type in D-Bus's notation.
  package typealias Argument = (name: String, type: String)

  package enum Member: Sendable {
    case method(String, taking: [Argument] = [], returning: [Argument] = [])
    case signal(String, [Argument])
    /// Properties can only be read.
    case property(String, type: String)
  }

  package let name: String
  private let members: [Member]

  package init(_ name: String, _ members: [Member]) {
    self.name = name
    self.members = members
  }

  static let introspectable = BusInterface(
    "org.freedesktop.DBus.Introspectable", [.method("Introspect", returning: [("xml_data", "s")])])

  static let properties = BusInterface(
    BusObject.propertiesInterface,
    [
      .method("Get", taking: [("interface_name", "s"), ("property_name", "s")], returning: [("value", "v")]),
      .method("GetAll", taking: [("interface_name", "s")], returning: [("properties", "a{sv}")]),
      .method("Set", taking: [("interface_name", "s"), ("property_name", "s"), ("value", "v")]),
      .signal(
        "PropertiesChanged",
        [("interface_name", "s"), ("changed_properties", "a{sv}"), ("invalidated_properties", "as")]),
    ])

  /// sd-bus answers these calls itself.
  static let peer = BusInterface(
    "org.freedesktop.DBus.Peer", [.method("Ping"), .method("GetMachineId", returning: [("machine_uuid", "s")])])

  /// The types of the method's arguments, or nil if there is no such method.
  func signature(ofMethod wanted: String) -> String? {
    for case .method(wanted, let arguments, _) in members { return arguments.map(\.type).joined() }
    return nil
  }

  var propertyNames: [String] { members.compactMap { if case .property(let name, _) = $0 { name } else { nil } } }

  package var xml: String {
    func list(_ arguments: [Argument], _ direction: String = "") -> String {
      arguments.map { "      <arg type=\"\($0.type)\" name=\"\($0.name)\"\(direction)/>\n" }.joined()
    }
    let elements = members.map { member in
      switch member {
      case .method(let name, let taken, let returned):
        "    <method name=\"\(name)\">\n" + list(taken, " direction=\"in\"") + list(returned, " direction=\"out\"")
          + "    </method>\n"
      case .signal(let name, let arguments): "    <signal name=\"\(name)\">\n" + list(arguments) + "    </signal>\n"
      case .property(let name, let type): "    <property type=\"\(type)\" name=\"\(name)\" access=\"read\"/>\n"
      }
    }
    return "  <interface name=\"\(name)\">\n" + elements.joined() + "  </interface>\n"
  }
}
