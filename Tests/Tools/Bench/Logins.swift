import Foundation
import Rig
import WhorlSystem

/// Measures 100 logins at once to a real sshd, through whorl-agent after one touch, and through ssh-agent.
func measureLogins() throws {
  printOutput("\n| 100 logins at once, in milliseconds: median of 3 | Whorl | Beside | | ÷ |\n|---|---|---|---|---|")
  for hasTPM in [false, true] {
    let sandbox = try Sandbox()
    let tpm = hasTPM ? try TPMProxy(in: sandbox, pace: TPMProxy.chipPace) : nil
    let laptop = try Laptop(nil, in: sandbox, flags: hasTPM ? TPMProxy.flags : "--tpm none")
    try sandbox.createKey("laptop", "--reuse 10m")
    try sandbox.must("cd; ssh-keygen -q -t ecdsa -N '' -f plain", as: "alice")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    try sandbox.start("exec ssh-agent -D -a ~/openssh", as: "alice").expect("Agent pid")
    try sandbox.must("SSH_AUTH_SOCK=~/openssh ssh-add ~/plain", as: "alice")

    func timeOfLogins(through socket: String, touching: Bool) throws -> Double {
      let start = Date()
      // Use the quickest key exchange. A slower one would hide the agent's share of the time.
      let logins = try sandbox.start(
        "export SSH_AUTH_SOCK=\(socket); for n in $(seq 100); do ssh -o KexAlgorithms=curve25519-sha256 server echo in & done | grep -c in",
        as: "alice")
      if touching { try eventually("the touch", within: 60) { try sandbox.run("whorl sim match").status == 0 } }
      guard try logins.finish(within: 120).output == "100\n" else {
        let failures = agent.output.lines.filter { $0.contains("whorl-agent:") }
        throw RigError((["not all got in: " + logins.output] + failures).joined(separator: "\n"))
      }
      return Date().timeIntervalSince(start) * 1000
    }
    var (whorl, baseline): ([Double], [Double]) = ([], [])
    for _ in 0..<3 {
      // End the reuse time, and let the key be unloaded.
      try sandbox.must("whorl lock --user alice; whorl unlock --user alice; sleep 3")
      _ = tpm?.takeCommands()
      whorl.append(try timeOfLogins(through: Sandbox.agentSocket, touching: true))
      let chipTime = tpm?.takeCommands().map(\.time.seconds).reduce(0, +)
      baseline.append(try chipTime.map { $0 * 1000 } ?? timeOfLogins(through: "~/openssh", touching: false))
    }
    let medians = [whorl, baseline].map { percentile($0, 0.5) }
    let names = hasTPM ? ["A TPM key, at a chip's pace", "the chip's own time"] : ["A vault key", "ssh-agent"]
    printOutput(
      "| \(names[0]) | \(format(medians[0])) | \(names[1]) | \(format(medians[1])) | \(format(medians[0] / medians[1])) |"
    )
    try laptop.stop()
  }
}
