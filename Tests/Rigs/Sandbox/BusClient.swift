import Foundation
import Synchronization
import WhorlBus
import WhorlSystem
import WhorlWire

/// A client of `net.reactivated.Fprint` that keeps a record of the signals that it gets.
package final class BusClient: Sendable {
  package static let name = "net.reactivated.Fprint"
  package static let manager = BusObject(name, "/net/reactivated/Fprint/Manager", name + ".Manager")
  package static let device = BusObject(name, "/net/reactivated/Fprint/Device/0", name + ".Device")

  package let bus: Bus
  private let heard = Mutex<[String]>([])

  package init(on address: String) throws {
    bus = try blocking { try await Bus.connect(to: address) }
    Loop.sync { [self] in
      _ = bus.subscribe(to: Self.name) { [weak self] signal in
        let arguments = signal.member == "PropertiesChanged" ? signal.arguments[1] : signal.arguments
        self?.heard.withLock { $0.append(signal.member + " " + Self.describe(arguments)) }
      }
    }
    try eventually("the name \(Self.name)") { try call("NameHasOwner", Self.name, on: .bus) == "ok true" }
  }

  deinit { bus.close() }

  /// Starts a call. Its result is `ok` and the values, or the last part of the error's name.
  package func start(_ method: String, _ arguments: [String] = [], on object: BusObject = device) -> Mailbox<String> {
    let result = Mailbox<String>()
    Loop.spawn { [bus] in
      do throws(BusError) {
        let values = try await bus.call(object, method, arguments.map(BusValue.string), timeout: .seconds(20))
        result.post(("ok " + Self.describe(values)).trimmed)
      } catch {
        result.post(error.name.split(separator: ".").last.map(String.init) ?? error.message)
      }
    }
    return result
  }

  @discardableResult package func call(_ method: String, _ arguments: String..., on object: BusObject = device) throws
    -> String
  {
    start(method, arguments, on: object).wait()
  }

  package func property(_ name: String) throws -> String {
    try call("Get", Self.device.interface, name, on: Self.device.properties)
  }

  package var signals: [String] { heard.withLock { $0 } }

  package func takeSignals() -> [String] { heard.withLock { exchange(&$0, with: []) } }

  /// Waits for a signal that contains `text`. Takes and returns the recorded signals up to and including that one.
  @discardableResult package func expect(_ text: String) throws -> [String] {
    try eventually("the signal “\(text)” among \(signals)") { signals.contains { $0.contains(text) } }
    return heard.withLock { heard in
      let taken = Array(heard.prefix((heard.firstIndex { $0.contains(text) } ?? 0) + 1))
      heard.removeFirst(taken.count)
      return taken
    }
  }

  /// Formats a value as text. Dictionaries and lists are sorted, since their order means nothing.
  private static func describe(_ value: BusValue) -> String {
    switch value {
    case .bool(let flag): String(flag)
    case .int32(let number): String(number)
    case .byte(let number): String(number)
    case .uint32(let number): String(number)
    case .string(let text), .path(let text): text
    case .variant(let inner): describe(inner)
    case .array(_, let elements): "[" + elements.map(describe).sorted().joined(separator: ", ") + "]"
    case .tuple(let elements): elements.map(describe).joined(separator: " ")
    case .entry(let key, let inner): describe(key) + "=" + describe(inner)
    case .handle, .bytes, .other: "?"
    }
  }
}
