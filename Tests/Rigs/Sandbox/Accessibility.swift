import Foundation
import WhorlBus
import WhorlSystem
import WhorlWire

/// One program's windows as a screen reader finds them, through AT-SPI.
package struct AccessibleProgram {
  package struct Element: Sendable {
    fileprivate let object: BusObject
    package let role: String
    package let name: String
    package let description: String
    fileprivate let states: UInt32

    // The bits are those of AtspiStateType.
    package var isActive: Bool { states & 1 << 1 != 0 }
    package var isChecked: Bool { states & 1 << 4 != 0 }
    package var isField: Bool { ["password text", "text", "entry", "text box"].contains(role) }
  }

  private let bus: Bus
  private let program: String

  /// `program` is the name that it has given to GLib.
  package init(_ program: String, on bus: Bus) {
    self.program = program
    self.bus = bus
  }

  /// All that the program shows, in the order of reading. Empty if it is not running, or is changing just now.
  package var elements: [Element] {
    let registry = BusObject("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root", "org.a11y.atspi.Accessible")
    return Loop.wait { [bus, program] in
      for root in (try? await Self.children(of: registry, on: bus)) ?? [] {
        guard (try? await Self.element(root, on: bus))?.name == program else { continue }
        if let all = try? await Self.tree(root, on: bus) { return all }
      }
      return []
    }
  }

  package var texts: [String] { elements.map(\.name).filter { !$0.isEmpty } }

  /// Waits until each text is a part of some element's name.
  package func expect(_ wanted: String..., within seconds: Int = 60) throws {
    var seen: [String] = []
    try eventually("\(wanted) among \(seen)", within: seconds) {
      usleep(50_000)
      seen = texts
      return wanted.allSatisfy { text in seen.contains { $0.contains(text) } }
    }
  }

  /// Presses the last button of that name, or flips the switch. With `describedAs`, it is the button of that row.
  package func press(_ name: String, describedAs description: String? = nil) throws {
    let roles = ["push button", "button", "check box", "toggle button", "page tab", "tab", "switch"]
    let target = try find("the button \(name)") {
      // GTK 4.8 gives a button that has a mnemonic its name twice.
      [name, name + " " + name].contains($0.name) && roles.contains($0.role)
        && (description ?? $0.description) == $0.description
    }
    try call("Action", "DoAction", [.int32(0)], on: target)
  }

  /// Puts text into the last field.
  package func fill(_ text: String) throws {
    try call("EditableText", "SetTextContents", [.string(text)], on: try find("a field", \.isField))
  }

  /// The text that the last field gives to a screen reader.
  package func fieldText() throws -> String {
    let field = try find("a field", \.isField).object
    let object = BusObject(field.service, field.path, "org.a11y.atspi.Text")
    return try blocking { [bus] in
      let count = try await bus.call(object.properties, "Get", [.string(object.interface), .string("CharacterCount")])
      guard case .variant(let end) = count[0] else { throw RigError("no count of characters") }
      return try await bus.call(object, "GetText", [.int32(0), end])[0].text ?? ""
    }
  }

  private func find(_ what: String, _ isWanted: (Element) -> Bool) throws -> Element {
    var seen: [Element] = []
    try eventually("\(what) among \(seen.filter { !$0.name.isEmpty }.map { $0.role + ": " + $0.name })") {
      usleep(50_000)
      seen = elements.filter { !isWanted($0) || hasRoom($0) }
      return seen.contains(where: isWanted)
    }
    guard let found = seen.last(where: isWanted) else { throw RigError("no " + what) }
    return found
  }

  /// libadwaita keeps a wide and a narrow copy of some buttons, and gives room to only one.
  private func hasRoom(_ element: Element) -> Bool {
    let object = BusObject(element.object.service, element.object.path, "org.a11y.atspi.Component")
    guard case .int32(let width)? = try? blocking({ [bus] in try await bus.call(object, "GetSize")[0] }) else {
      return false
    }
    return width > 0
  }

  private func call(_ interface: String, _ method: String, _ arguments: [BusValue], on element: Element) throws {
    let object = BusObject(element.object.service, element.object.path, "org.a11y.atspi." + interface)
    _ = try blocking { [bus] in
      // The program may exit before it answers.
      do throws(BusError) { try await bus.call(object, method, arguments) } catch {
        if !error.meansNoAnswer { throw error }
      }
    }
  }

  @Daemon private static func tree(_ object: BusObject, on bus: Bus) async throws -> [Element] {
    var all = [try await element(object, on: bus)]
    for child in try await children(of: object, on: bus) { all += try await tree(child, on: bus) }
    return all
  }

  @Daemon private static func children(of object: BusObject, on bus: Bus) async throws -> [BusObject] {
    try await bus.call(object, "GetChildren")[0].elements.map {
      BusObject($0[0].text ?? "", $0[1].text ?? "", object.interface)
    }
  }

  @Daemon private static func element(_ object: BusObject, on bus: Bus) async throws -> Element {
    func property(_ name: String) async throws -> String {
      try await bus.call(object.properties, "Get", [.string(object.interface), .string(name)])[0].text ?? ""
    }
    return Element(
      object: object, role: try await bus.call(object, "GetRoleName")[0].text ?? "", name: try await property("Name"),
      description: try await property("Description"), states: try await bus.call(object, "GetState")[0][0].number ?? 0)
  }
}

extension Sandbox {
  /// Connects to alice's accessibility bus, which her session bus starts on demand.
  package func accessibilityBus() throws -> Bus {
    let answer = try must(
      "XDG_RUNTIME_DIR=/run/user/4001 busctl --user call org.a11y.Bus /org/a11y/bus org.a11y.Bus GetAddress",
      as: "alice")
    guard let path = answer.split(whereSeparator: "=,\"".contains).first(where: { $0.hasPrefix("/") }) else {
      throw RigError("no accessibility bus: " + answer)
    }
    return try blocking { [address = "unix:path=" + outside(String(path))] in try await Bus.connect(to: address) }
  }

  /// Saves a picture of a display, if `WHORL_TEST_SCREENSHOTS` names a folder for it.
  package func saveScreenshot(_ name: String, of display: String) throws {
    guard let folder = environmentValue("WHORL_TEST_SCREENSHOTS") else { return }
    try must("sleep 0.2; DISPLAY=\(display) import -window root /run/screen.png")
    try Files.write(read("/run/screen.png") ?? [], to: "\(folder)/\(name).png", mode: 0o644, synced: false)
  }
}
