import Foundation
import WhorlSystem
import WhorlWire

/// A command that calls org.whorl.Whorl1 with GLib's own tool. The arguments are in GVariant's text form.
package func programCall(_ method: String, _ arguments: String...) -> String {
  "gdbus call --system -t 600 -d org.whorl.Whorl1 -o /org/whorl/Whorl1 -m org.whorl.Whorl1.\(method) "
    + arguments.map(\.shellWord).joined(separator: " ")
}

extension Laptop {
  /// A laptop with the simulator and a bus, on which whorld has its name for programs.
  package static func withBus(in sandbox: Sandbox? = nil) throws -> Laptop {
    let sandbox = try sandbox ?? Sandbox()
    if !Files.exists(sandbox.outside("/run/dbus/system_bus_socket")) { try sandbox.startBus() }
    let laptop = try Laptop(nil, in: sandbox)
    try sandbox.must("gdbus wait --system -t 20 org.whorl.Whorl1")
    return laptop
  }
}

extension Program {
  /// Waits for the end of a `programCall`. Returns the last part of its error's name, or else its results.
  package func callResult() throws -> String {
    let output = try finish(within: 60).output
    guard let error = output.components(separatedBy: ".Error.").dropFirst().first else { return output.trimmed }
    return String(error.prefix(while: \.isLetter))
  }
}
