import Foundation
import Rig
import WhorlSystem
import WhorlWire

func printTPMHeader(measured: String) {
  printOutput(
    "\n| Milliseconds: median (95th percentile) | The TPM's call | \(measured) | ÷ | Goal: 1.2 × the call + 2 |")
  printOutput("|---|---|---|---|---|")
}

/// Each round has the time that the TPM's one call took, and the time from the touch to the result.
func printTPMRow(_ name: String, _ rounds: [(call: Double, whole: Double)]) {
  let columns = [rounds.map(\.call), rounds.map(\.whole)]
  let call = percentile(columns[0], 0.5)
  let cells = columns.map(summary) + [format(percentile(columns[1], 0.5) / call), format(call * 1.2 + 2)]
  printOutput("| " + ([name] + cells).joined(separator: " | ") + " |")
}

/// Measures SSH signatures through whorl-agent, and then what the idle agent uses.
func measureSigning() throws {
  printTPMHeader(measured: "Touch to signature")
  for (name, pace, count) in [("A TPM at a chip's pace", TPMProxy.chipPace, 30), ("swtpm at its own pace", [:], 100)] {
    let sandbox = try Sandbox()
    let tpm = try TPMProxy(in: sandbox, pace: pace)
    let laptop = try Laptop(.verifying, in: sandbox, flags: TPMProxy.flags)
    try sandbox.createKey("bench")
    // Give the agent a session bus, as on a desktop, but one on which no notification daemon can start.
    try sandbox.must("rm -f /usr/share/dbus-1/services/*")
    try sandbox.start("exec dbus-daemon --session --address=unix:path=$HOME/bus --print-address", as: "alice").expect(
      "unix:")
    _ = try sandbox.startAgent("DBUS_SESSION_BUS_ADDRESS=unix:path=/home/alice/bus")
    let command = "whorl-test-host sign \(Sandbox.agentSocket) \(laptop.reader.kind.socket) \(pace.isEmpty ? 150 : 600)"
    let rounds = try (0..<count).map { _ in
      let whole = Double(try sandbox.must(command).trimmed) ?? .nan
      return (call: (tpm.takeCommands().first { $0.command == .sign }?.time.seconds ?? .nan) * 1000, whole: whole)
    }
    printTPMRow(name, rounds)
    guard pace.isEmpty else { continue }

    sleep(10)
    let before = try sandbox.usage(of: "whorl-agent")
    sleep(30)
    let after = try sandbox.usage(of: "whorl-agent")
    let hasGTK = try sandbox.run("grep -q libgtk /proc/$(pidof whorl-agent)/maps").status == 0
    printOutput(
      "\nThe agent after that, idle for 30 s: \(after.memory) KB and \(after.wakeUps - before.wakeUps) wake-ups. GTK is \(hasGTK ? "" : "not ")loaded."
    )
  }
}
