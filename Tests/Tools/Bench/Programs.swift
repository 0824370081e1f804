import Foundation
import Rig
import WhorlSystem

/// Measures what Whorl's interface on the bus adds to a request, each from a new process that connects first.
func measurePrograms() throws {
  let laptop = try Laptop.withBus()
  let sandbox = laptop.sandbox
  try laptop.store("item-0", "none")
  var (socket, bus): ([Double], [Double]) = ([], [])
  for _ in 0..<rounds {
    socket.append(Double(try sandbox.must("whorl-test-host look-up", as: "alice").trimmed) ?? .nan)
    bus.append(Double(try sandbox.must("whorl-test-host look-up-on-bus", as: "alice").trimmed) ?? .nan)
  }
  let added = percentile(bus, 0.5) - percentile(socket, 0.5)
  printOutput("\n| Milliseconds: median (95th percentile) | The socket | The bus | Added |\n|---|---|---|---|")
  printOutput(
    "| Connecting, and reading a secret with no rule | \(summary(of: socket)) | \(summary(of: bus)) | \(format(added)) |"
  )
}
