import Foundation
import WhorlSystem
import WhorlWire

extension Sandbox {
  package static let agentSocket = "/run/user/4001/whorl/ssh-agent"
  /// The prefix for a script of alice's that is to use whorl-agent.
  package static let usingAgent = "export SSH_AUTH_SOCK=\(agentSocket); cd; "

  /// Starts alice's whorl-agent on a terminal of its own, with `variables` in its environment.
  package func startAgent(_ variables: String = "") throws -> Program {
    try must("install -d -m 700 -o alice /run/user/4001")
    let agent = try start(
      "XDG_RUNTIME_DIR=/run/user/4001 \(variables) exec /usr/libexec/whorl-agent", as: "alice", onTerminal: true)
    try eventually("the agent's socket; it said:\n\(agent.output)") {
      (try? Descriptor(connectingTo: outside(Self.agentSocket))) != nil
    }
    return agent
  }

  /// Makes a key of alice's, and puts its public half in `~/NAME.pub`.
  package func createKey(_ name: String, _ flags: String = "") throws {
    try openVault()
    try must("whorl key create \(name) \(flags) >~/\(name).pub", as: "alice")
  }

  /// Starts a real sshd on the sandbox's own loopback. alice's ssh knows it as `server`, and it accepts all her keys.
  package func startSSHServer(keyType: String = "ed25519") throws {
    try must(
      """
      set -e; ip link set lo up; mkdir -p /run/sshd; echo '127.0.0.1 server' >>/etc/hosts
      id sshd || echo sshd:x:4100:65534::/run/sshd:/bin/false >>/etc/passwd
      ssh-keygen -q -t \(keyType) -N '' -f /run/host-key
      """)
    try must(
      "cd; mkdir -p .ssh; cat *.pub >.ssh/authorized_keys; echo server $(cat /run/host-key.pub) >.ssh/known_hosts",
      as: "alice")
    try start(
      "exec /usr/sbin/sshd -D -e -f /dev/null -h /run/host-key -o MaxStartups=1000 -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no"
    )
    .expect("Server listening")
  }
}

/// A command that has the agent sign a file with the key in `~/KEY.pub`, and prints `Good` if the signature verifies.
package func signingCommand(_ key: String) -> String {
  "ssh-keygen -Y sign -n file -f ~/\(key).pub </etc/hosts >~/signature"
    + " && ssh-keygen -Y check-novalidate -n file -s ~/signature </etc/hosts"
}

extension Laptop {
  /// Starts signing as alice, through the agent.
  package func startSigning(with key: String, onTerminal: Bool = false) throws -> Program {
    try sandbox.start(Sandbox.usingAgent + signingCommand(key), as: "alice", onTerminal: onTerminal)
  }

  /// Signs with a touch at the simulator.
  package func sign(with key: String) throws {
    let signing = try startSigning(with: key)
    try sandbox.must("whorl sim match")
    try signing.expect("Good")
  }
}
