import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// whorl-agent, with real ssh, sshd, ssh-keygen, ssh-agent and git.
@Suite(.sandboxed) struct AgentTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(nil) }

  private func start(_ script: String, onTerminal: Bool = false) throws -> Program {
    try sandbox.start(Sandbox.usingAgent + script, as: "alice", onTerminal: onTerminal)
  }

  private func touch() throws { try sandbox.must("whorl sim match") }

  @Test func `ssh logs in at a touch, and the prompt names the key, the program, the user and the host`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    #expect(try start("ssh-add -L").finish().output == sandbox.text("/home/alice/laptop.pub"))
    let fingerprint = try sandbox.must("ssh-keygen -l -f /run/host-key.pub").words[1]
    let forget = "mv .ssh/known_hosts elsewhere; echo 'UserKnownHostsFile ~/elsewhere' >.ssh/config;"
    for (preparation, host) in [
      ("", "server"), ("ssh-keygen -H;", "server"), (forget, "the host with the key " + fingerprint),
    ] {
      let ssh = try start(preparation + "ssh server id", onTerminal: true)
      try ssh.expect("ssh: Log in to \(host) as alice").expect("With the key “laptop”")
      try ssh.expect("ssh, process").expect(invitation)
      try touch()
      #expect(try ssh.expect("uid=4001").finish().status == 0 && ssh.terminalEchoes)
    }
    try laptop.daemon.expect("program=/usr/libexec/whorl-agent").expect("for=/usr/bin/ssh says='Log in to")

    let typed = try start("ssh server id", onTerminal: true).expect("Password:")
    typed.type("alice-secret\n")
    try typed.expect("uid=4001")
    #expect(agent.output == "")
  }

  @Test func `git signs commits as the manual says, and a rebase takes one touch only with a reuse time`() throws {
    try sandbox.must("install -d -m 700 -o alice /run/user/4001")
    let examples = try manualExamples(in: "guides/ssh-and-git.md", language: "sh")
    let agent = try sandbox.startAgent()
    try sandbox.openVault()
    let setUp = try ["key create git", "export SSH_AUTH_SOCK"].map { text in
      try #require(examples.first { $0.contains(text) })
    }
    try sandbox.write("XDG_RUNTIME_DIR=/run/user/4001\n" + setUp[1] + "cd ~/work", to: "/run/set-up")
    try sandbox.must(
      "cd; mkdir .ssh; git init -q work; git config --global user.name A; git config --global user.email a@localhost\n"
        + setUp[0], as: "alice")
    let commits = try sandbox.start(
      ". /run/set-up; for n in 1 2 3; do git commit --allow-empty -qm $n || exit; done", as: "alice")
    try agent.expect("git: Sign a commit in work").expect("without asking for 30 s")
    try touch()
    #expect(try commits.finish().status == 0)
    let verify =
      "echo a@localhost $(whorl key public git) >~/signers; git -c gpg.ssh.allowedSignersFile=~/signers log --format=%G?"
    #expect(try sandbox.must("cd ~/work; " + verify, as: "alice") == "G\nG\nG\n")

    // The reuse time is that key's alone, and a lockout ends it.
    try sandbox.createKey("plain")
    for _ in 0..<2 { try laptop.sign(with: "plain") }
    try sandbox.must("whorl lock; whorl unlock", as: "alice", input: "alice-secret\n")
    let later = try sandbox.start(". /run/set-up; git commit --allow-empty -S -qm 4", as: "alice")
    try touch()
    #expect(try later.finish().status == 0)
  }

  @Test func `a forwarded request says so, and takes a touch despite the reuse time`() throws {
    try sandbox.createKey("laptop", "--reuse 10m")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    let ssh = try start("ssh -A server 'ssh server true; ssh server id; \(signingCommand("laptop"))'")
    try agent.expect("Log in to server as alice")
    try touch()
    for deed in ["Log in to server as alice", "Log in to server as alice", "Sign a file"] {
      try agent.expect("Forwarded from server: " + deed)
      try touch()
    }
    try ssh.expect("uid=4001").expect("Good")
    try start("ssh server id").expect("uid=4001")

    let abandoned = try start("ssh -A server 'timeout 1 ssh server id; echo over; read x'").expect("over")
    try laptop.daemon.expect("sign with key: appCancel")
    #expect(abandoned.status == nil)
  }

  @Test func `a client that came in over SSH gets neither the reader nor the reuse time, but may type the password`()
    throws
  {
    try sandbox.createKey("laptop", "--reuse 10m")
    try sandbox.createKey("finger", "--access biometry-any")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent()
    try laptop.sign(with: "laptop")
    let hidden = "unset SSH_CONNECTION; " + Sandbox.usingAgent
    let ssh = "ssh -o IdentitiesOnly=yes -i ~/laptop.pub"
    #expect(try start("\(ssh) server '\(hidden + signingCommand("finger"))'").finish().status != 0)
    try agent.expect("remote")
    #expect(try start("SSH_CONNECTION=x; export SSH_CONNECTION; " + signingCommand("finger")).finish().status != 0)

    let typed = try start("\(ssh) -tt server '\(hidden + signingCommand("laptop"))'").expect("Password:")
    typed.type("alice-secret\n")
    #expect(try !typed.expect("Good").output.contains("Touch"))
  }

  @Test func `other keys, ssh-add and session bindings go to the previous agent`() throws {
    try sandbox.must("cd; ssh-keygen -q -t ed25519 -N '' -C old -f old", as: "alice")
    try sandbox.startSSHServer()
    try sandbox.createKey("laptop")
    let previous = try sandbox.start("exec ssh-agent -D -a ~/previous", as: "alice").expect("Agent pid")
    _ = try sandbox.startAgent("SSH_AUTH_SOCK=/home/alice/previous")
    // This key is limited to one host, so it signs only if the session binding for that host reaches the
    // previous agent.
    try start("ssh-add -h server old && rm old").expect("Identity added").finish()
    #expect(try start("ssh-add -L | cut -d ' ' -f 3").finish().output == "old\nlaptop\n")
    try start("ssh server id").expect("uid=4001")
    #expect(try start("ssh -A server ssh server id").finish().status != 0)

    try laptop.stop()
    try start("ssh server id").expect("uid=4001")
    try laptop.restart()
    try previous.signal(SIGSTOP, to: "ssh-agent")
    #expect(try start("ssh-add -L | cut -d ' ' -f 3").finish().output == "laptop\n")
  }

  @Test func `interrupting ssh ends the scan, and so does ending the agent`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent("SSH_AUTH_SOCK=" + Sandbox.agentSocket)
    let killed = try start("exec ssh server id")
    try agent.expect("Touch")
    try killed.signal(SIGINT, to: "ssh")
    try laptop.daemon.expect("sign with key: appCancel")

    let cancelled = try start("ssh server id", onTerminal: true).expect(invitation)
    cancelled.type("\u{3}")
    #expect(try cancelled.finish().status == 255 && cancelled.terminalEchoes)
    let orphaned = try start("ssh server id", onTerminal: true).expect(invitation)
    try agent.signal(SIGTERM, to: "whorl-agent")
    #expect(try orphaned.finish().status == 255 && orphaned.terminalEchoes && agent.finish().status == 0)
    #expect(try sandbox.run("whorl sim match").output.contains("waiting"))
  }

  @Test func `an oversized, cut or unknown message gets the protocol's failure, and another user gets nothing`() throws
  {
    let agent = try sandbox.startAgent()
    let messages: [[UInt8]] = [
      [255, 255, 255, 255], [0, 0, 0, 9, 13], [0, 0], [0, 0, 0, 0], [0, 0, 0, 1, 99], [0, 0, 0, 2, 13, 0],
      [0, 0, 0, 2, 11, 0],
    ]
    for message in messages {
      let socket = try Descriptor(connectingTo: sandbox.outside(Sandbox.agentSocket))
      _ = fcntl(socket.number, F_SETFL, 0)
      try Descriptor.write(message, to: socket.number)
      shutdown(socket.number, Int32(SHUT_WR))
      #expect(try socket.readAll(limit: 100) == [0, 0, 0, 1, 5], "\(message)")
    }
    try sandbox.createKey("laptop")
    try sandbox.must("chmod -R a+rwx /run/user")
    #expect(try !sandbox.run(Sandbox.usingAgent + "ssh-add -L", as: "bob").output.contains("ecdsa"))
    let second = try sandbox.run("/usr/libexec/whorl-agent --ssh-socket " + Sandbox.agentSocket, as: "alice")
    #expect(second.status == 1 && second.output.contains("in use") && agent.status == nil)
  }
}
