import WhorlCSystem

package struct BusError: Error, Sendable {
  /// The D-Bus error name. Empty for an error that arose in this process, such as a time-out.
  package let name: String
  package let message: String

  package init(_ name: String, _ message: String) {
    self.name = name
    self.message = message
  }

  /// Throws if `result`, from one of sd-bus's functions, is a negative error number.
  @discardableResult static func check(_ result: Int32) throws(BusError) -> Int32 {
    guard result < 0 else { return result }
    throw BusError("", String(cString: strerror(-result)))
  }

  /// One of the errors that D-Bus itself defines.
  static func standard(_ name: String, _ message: String) -> BusError {
    BusError("org.freedesktop.DBus.Error." + name, message)
  }

  /// True if the service never answered, and false if it answered with an error.
  package var meansNoAnswer: Bool { name.isEmpty || isOne(of: "LimitsExceeded", "NoReply", "Timeout") }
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

  init(_ message: RawMessage) throws(BusError) {
    sender = message.sender
    path = message.path
    interface = message.interface
    member = message.member
    arguments = .tuple(try message.readValues())
  }
}
