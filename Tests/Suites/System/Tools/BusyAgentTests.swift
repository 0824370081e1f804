import Foundation
import Rig
import Testing
import WhorlAgent
import WhorlSystem
import WhorlWire

/// whorl-agent on a working day: many logins at once, other agents, certificates. The clients and the server are OpenSSH's.
@Suite(.sandboxed) struct BusyAgentTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(nil) }

  private func start(_ script: String, onTerminal: Bool = false) throws -> Program {
    try sandbox.start(Sandbox.usingAgent + script, as: "alice", onTerminal: onTerminal)
  }

  private func touch() throws { try sandbox.must("whorl sim match") }

  /// A script that starts that many signatures at once, and prints how many were made.
  private func burst(of count: Int, key: String = "laptop") -> String {
    "for n in $(seq \(count)); do ssh-keygen -q -Y sign -n file -f \(key).pub </etc/hosts 2>&1 & done | grep -c BEGIN"
  }

  private func waitForSigners(_ count: Int) throws {
    try eventually("\(count) clients", within: 60) { try sandbox.processes().count { $0 == "ssh-keygen" } == count }
    sleep(1)
  }

  @Test func `one touch serves two hundred requests on a key with a reuse time, and sudo keeps its finger`() throws {
    try sandbox.createKey("laptop", "--reuse 1m")
    _ = try sandbox.startAgent()
    let signers = try start(burst(of: 200))
    try waitForSigners(200)
    #expect(try laptop.obstacle() == nil && sandbox.run("whorl status", as: "alice").status == 0)
    try touch()
    #expect(try signers.finish(within: 120).output == "200\n")
  }

  @Test func `without a reuse time thirty requests wait their turn, also on one terminal`() throws {
    try sandbox.createKey("laptop")
    _ = try sandbox.startAgent()
    let signers = try start(burst(of: 30), onTerminal: true)
    for _ in 0..<30 { try signers.expect("Password:").type("alice-secret\n") }
    #expect(try signers.finish().output.hasSuffix("30\r\n") && signers.terminalEchoes)
  }

  @Test func `one cancel refuses all that one touch would have served`() throws {
    try sandbox.createKey("laptop", "--reuse 1m")
    _ = try sandbox.startAgent()
    let signers = try start(burst(of: 40), onTerminal: true).expect(invitation)
    try waitForSigners(40)
    signers.type("\u{3}")
    #expect(try signers.finish().output.hasSuffix("0\r\n") && signers.terminalEchoes)
  }

  @Test func `ssh-add works with no previous agent, older keys come first, and sixteen forwarded requests are served`()
    throws
  {
    try sandbox.must(
      "cd; mkdir keys; for n in 1 2 3 4 5; do ssh-keygen -q -t ed25519 -N '' -f keys/$n; done; cp keys/5.pub .",
      as: "alice")
    try sandbox.startSSHServer()
    for name in ["first", "second"] { try sandbox.createKey(name) }
    _ = try sandbox.startAgent()
    #expect(try start("ssh-add -q keys/? && rm keys/?").finish().status == 0)
    try start("ssh server id").expect("uid=4001")
    try sandbox.write(burst(of: 16, key: "5"), to: "/run/burst")
    #expect(try start("ssh -A server sh /run/burst").finish().output == "16\n")
  }

  @Test func `with no ssh-agent to start, ssh-add is told why`() throws {
    try sandbox.must("cd; ssh-keygen -q -t ed25519 -N '' -f old", as: "alice")
    try sandbox.must("rm /usr/bin/ssh-agent")
    _ = try sandbox.startAgent()
    try start("ssh-add old", onTerminal: true).expect("ssh-agent could not be started")
  }

  @Test func `a previous agent that takes five seconds is waited for`() throws {
    try sandbox.must("cd; ssh-keygen -q -t ed25519 -N '' -C old -f old", as: "alice")
    let previous = try sandbox.start("exec ssh-agent -D -a ~/previous", as: "alice").expect("Agent pid")
    _ = try sandbox.startAgent("SSH_AUTH_SOCK=/home/alice/previous")
    try start("ssh-add -q old").finish()
    let pid = try previous.process(named: "ssh-agent")
    let delay = try Program(["strace", "-p", String(pid), "-e", "trace=write", "-e", "inject=write:delay_enter=5s"])
      .expect("attached")
    defer { try? delay.signal(SIGTERM) }
    #expect(try start("ssh-add -L | cut -d ' ' -f 3").finish().output == "old\n")
  }

  @Test func `a certificate for Whorl's key is offered, also when forwarded, unless it has expired`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    try sandbox.must(
      """
      set -e; cd; ssh-keygen -q -t ed25519 -N '' -f ca; echo cert-authority $(cat ca.pub) >.ssh/authorized_keys
      cp laptop.pub .ssh/old.pub; cp laptop.pub .ssh; cd .ssh
      ssh-keygen -q -s ../ca -I a -n alice laptop.pub; ssh-keygen -q -s ../ca -I a -n alice -V -2d:-1d old.pub
      """, as: "alice")
    _ = try sandbox.startAgent()
    #expect(try start("ssh-add -L | grep -c cert").finish().output == "1\n")
    let ssh = try start("ssh -A server ssh server id")
    for _ in 0..<2 { try touch() }
    try ssh.expect("uid=4001")
  }

  @Test func `among 100,000 hashed hosts and twenty logins, the host is named and the agent stays small`() throws {
    try sandbox.createKey("laptop", "--reuse 1m")
    try sandbox.startSSHServer()
    let filler =
      "|1|\(String(repeating: "A", count: 27))=|\(String(repeating: "B", count: 27))= ssh-rsa \(String(repeating: "C", count: 540))"
    try sandbox.must(
      "cd ~/.ssh; ssh-keygen -q -H; (yes '\(filler)' | head -n 100000; cat known_hosts) >big; mv big known_hosts",
      as: "alice")
    try sandbox.write("UserKnownHostsFile ~/.ssh/known_hosts.old", to: "/home/alice/.ssh/config")
    let agent = try sandbox.startAgent()
    let logins = try start("for n in $(seq 20); do ssh alice@server echo in & done | grep -c in")
    try agent.expect("Log in to server as alice", within: 60)
    try touch()
    #expect(try logins.finish(within: 240).output == "20\n")
    let peak = try sandbox.must("grep VmHWM /proc/$(pidof whorl-agent)/status").words[1]
    if !isSanitized { #expect(try #require(Int(peak)) < 64 * 1024) }
  }

  @Test(arguments: ["ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"])
  func `a server that does not sign its name into the login is named by its signature of the session`(type: String)
    throws
  {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer(keyType: type)
    let agent = try sandbox.startAgent()
    _ = try start("ssh -o PubkeyAuthentication=unbound server true")
    try agent.expect("Log in to server as alice")
  }

  @Test func `a forwarder is not believed about the destination, and cannot start an agent`() throws {
    try sandbox.createKey("laptop")
    try sandbox.must("cd; ssh-keygen -q -t ed25519 -N '' -f old", as: "alice")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    try start("ssh -A -i old -o IdentitiesOnly=yes server ssh-add old").expect("Could not add identity")
    _ = try start("ssh -A -i old -o IdentitiesOnly=yes server ssh -o PubkeyAuthentication=unbound server true")
    try agent.expect("Forwarded from server: Log in to an unknown host as alice")
  }

  @Test func `a session binding with a false signature names no host`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    func blob(_ path: String) throws -> [UInt8] {
      Array(try #require(Data(base64Encoded: sandbox.text(path).words[1])))
    }
    let (session, key) = (randomBytes(32), try blob("/home/alice/laptop.pub"))
    let binding = WireWriter().tag(27).put("session-bind@openssh.com").put(try blob("/run/host-key.pub")).put(session)
    binding.put(WireWriter().put("ssh-ed25519").put(randomBytes(64)).bytes).put(false)
    let login = WireWriter().put(session).tag(50).put("git").put("ssh-connection").put("publickey").put(true)
    let signing = WireWriter().tag(13).put(key).put(login.put("ecdsa-sha2-nistp256").put(key).bytes).put(UInt32(0))
    let socket = try Descriptor(connectingTo: sandbox.outside(Sandbox.agentSocket))
    try Descriptor.write(Array(WireWriter().put(binding.bytes).put(signing.bytes).bytes), to: socket.number)
    try laptop.daemon.expect("says='Log in to an unknown host as git'")
    #expect(agent.status == nil)
    withExtendedLifetime(socket) {}
  }

  @Test func `a host on another port, or behind an alias, is among the guesses`() {
    let names = HostNames.candidates(
      commandLine: ["ssh", "-p2222", "ann@Build.example", "true"],
      configuration: ["Host work", "  HostName = 10.0.0.7"])
    #expect(["[build.example]:2222", "10.0.0.7", "github.com"].allSatisfy(names.contains) && names.first == "ann")
  }

  @Test func `watch ends when its reader has gone, though it has nothing to write`() throws {
    #expect(try sandbox.run("whorl watch | sleep 1", as: "alice").status == 0)
  }
}
