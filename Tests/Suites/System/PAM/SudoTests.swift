import Foundation
import Rig
import Testing

@Suite(.sandboxed) struct SudoTests {
  static let readers = [VirtualReader.Kind.identifying, .verifying]

  @Test(arguments: readers, ["together", "finger-first"])
  func `sudo opens with the enrolled finger and with the password, but not with another finger`(
    kind: VirtualReader.Kind, mode: String
  ) throws {
    let laptop = try Laptop(kind)
    try laptop.configure("mode.sudo = \(mode)")
    var sudo = try laptop.sudo().expect("Swipe")
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())

    sudo = try laptop.sudo().expect("Swipe")
    for _ in 0..<3 {
      try laptop.reader.touch("stranger")
      try sudo.expect("No match")
    }
    try eventually("the password prompt") { sudo.output.contains("password for alice") && !sudo.terminalEchoes }
    #expect(sudo.status == nil)
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
    #expect(!sudo.output.contains("alice-secret"))
    try laptop.waitUntilUnlocked()
  }

  @Test(arguments: readers)
  func `five misses lock the fingerprint, across a restart and a wrong password, until the right one`(
    kind: VirtualReader.Kind
  ) throws {
    let laptop = try Laptop(kind)
    try laptop.lockOut()
    try laptop.restart(with: SIGKILL)

    var sudo = try laptop.sudo().expect("Too many misses")
    #expect(!laptop.reader.isOpen)
    sudo.type("wrong\n")
    try sudo.expect("Sorry, try again").expect("Too many misses")
    #expect(try laptop.obstacle() == "tooManyMisses")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
    try laptop.waitUntilUnlocked()

    sudo = try laptop.sudo().expect(invitation)
    // Put the print back on the virtual sensor, whose storage was lost when the first daemon ended.
    if kind == .identifying { try laptop.reader.send("INSERT alice") }
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test func `pam-auth-update puts the profile first in the shared stack`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.must("rm /usr/share/pam-configs/ldap /usr/share/pam-configs/sss")
    try laptop.sandbox.must("DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable whorl")
    let lines = laptop.sandbox.text("/etc/pam.d/common-auth").split(separator: "\n").filter { $0.hasPrefix("auth") }
    #expect(lines.first?.contains("[success=2 conv_err=die default=ignore]\tpam_whorl.so") == true)
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: readers) func `one user's finger does not open another's account`(kind: VirtualReader.Kind) throws {
    let laptop = try Laptop(kind)
    try laptop.enroll("bob")
    let sudo = try laptop.sudo(as: "bob").expect(invitation)
    try laptop.reader.touch("alice")
    try sudo.expect("No match")
    #expect(try laptop.missesLeft(of: "bob") == 4 && laptop.missesLeft(of: "alice") == 5)
    try laptop.reader.touch("bob")
    #expect(try sudo.becameRoot())
  }

  @Test(arguments: ["echo alice-secret", "(sleep 1; echo alice-secret)"])
  func `a password piped to sudo -S never races a finger, and the rest of the pipe reaches the command`(source: String)
    throws
  {
    let laptop = try Laptop()
    let sudo = try laptop.sandbox.start(
      "(\(source); echo payload) | sudo -S sed 's/^/got:/'", as: "alice", onTerminal: true)
    let output = try sudo.finish().output
    #expect(output.contains("got:payload") && !output.contains("alice-secret") && !output.contains("reader"))
  }

  @Test func `a pager that turns the echo off does not start the reader for sudo -S`() throws {
    let laptop = try Laptop()
    let script = "(sleep 1; echo alice-secret) | sudo -S id | (sleep 0.3; stty -echo </dev/tty; cat)"
    let sudo = try laptop.sandbox.start(script, as: "alice", onTerminal: true)
    #expect(try sudo.becameRoot() && !sudo.output.contains("reader"))
  }

  @Test func `sudo -A asks its program, and sudo -n asks nobody`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.write("#!/bin/sh\necho alice-secret", to: "/run/askpass", mode: 0o755)
    let asked = try laptop.sandbox.start("SUDO_ASKPASS=/run/askpass sudo -A id", as: "alice", onTerminal: true)
    #expect(try asked.becameRoot() && !asked.output.contains("reader"))
    let (status, output) = try laptop.sudo("-n").finish()
    #expect(status == 1 && output.contains("a password is required") && !output.contains("reader"))
  }

  @Test func `sudo -v, -k, -i and -p work with a finger, and the prompt stays out of redirected output`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.write(
      "Defaults timestamp_timeout=5, !lecture\nalice ALL=(ALL) ALL", to: "/etc/sudoers", mode: 0o440)
    let script =
      "sudo -p 'Magic word: ' -v && sudo -n echo cached && sudo -k && echo in | sudo -i cat >~/out && echo end"
    let shell = try laptop.sandbox.start(script, as: "alice", onTerminal: true).expect("Magic word: ").expect(
      invitation)
    try laptop.reader.touch("alice")
    try shell.expect("cached").expect("password for alice").expect(invitation)
    try laptop.reader.touch("alice")
    try shell.expect("end")
    #expect(laptop.sandbox.text("/home/alice/out") == "in\n")
  }

  @Test(arguments: ["targetpw", "rootpw"]) func `asked for root's password, alice gets no reader`(option: String) throws
  {
    let laptop = try Laptop()
    try laptop.enroll("root")
    try laptop.sandbox.must("echo 'Defaults \(option)' >>/etc/sudoers")
    let sudo = try laptop.sudo().expect("password for root")
    try laptop.daemon.expect("another user's account")
    sudo.type("root-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains("reader"))
  }

  @Test(arguments: ["", "pwfeedback"]) func `half a password reaches neither the command nor the shell`(option: String)
    throws
  {
    let laptop = try Laptop()
    if !option.isEmpty { try laptop.sandbox.must("echo 'Defaults \(option)' >>/etc/sudoers") }
    let shell = try laptop.sandbox.start(
      "sudo sh -c 'echo open; read x; echo \"got:$x.\"'", as: "alice", onTerminal: true)
    try shell.expect(invitation).type("alice-")
    if !option.isEmpty { try shell.expect("******") }
    try laptop.reader.touch("alice")
    try shell.expect("recognised").type("secret\n")
    try shell.expect("open").type("later\n")
    try shell.expect("got:later.").finish()
    #expect(!shell.output.contains("alice-") && !shell.output.contains("secret") && shell.terminalEchoes)
  }

  @Test(arguments: ["\u{3}", "\u{4}"]) func `Ctrl-C and Ctrl-D end sudo at once, and leave the terminal as it was`(
    key: String
  ) throws {
    let laptop = try Laptop()
    let sudo = try laptop.sudo().expect(invitation)
    sudo.type(key)
    #expect(try !sudo.becameRoot() && sudo.terminalEchoes)
    #expect(sudo.output.components(separatedBy: "password for alice").count == 2)
    try eventually("the reader closing") { !laptop.reader.isOpen }
  }

  @Test func `Ctrl-Z does not stop the prompt`() throws {
    let laptop = try Laptop()
    let shell = try laptop.sandbox.start("exec bash --norc -i", as: "alice", onTerminal: true)
    shell.type("sudo id\n")
    try shell.expect(invitation).type("\u{1A}")
    try laptop.reader.send("RETRY 2")
    try shell.expect("Centre your finger").type("alice-secret\n")
    try shell.expect("uid=0")
    #expect(!shell.output.contains("Stopped"))
  }

  @Test func `Enter alone starts the reader again, also after the daemon has been restarted`() throws {
    let laptop = try Laptop(.verifying)
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.restart(with: SIGKILL)
    try sudo.expect("press Enter").type("\n")
    try sudo.expect(invitation)
    try laptop.reader.touch("alice")
    #expect(try sudo.becameRoot() && !sudo.output.contains("Sorry"))
  }

  @Test(arguments: [SIGSTOP, SIGKILL]) func `with the daemon frozen or dead the password works`(signal: Int32) throws {
    let laptop = try Laptop()
    try laptop.sandbox.must("whorl lock --user alice")
    let open = try laptop.sudo().expect("locked")
    try laptop.daemon.signal(signal, to: "whorld")
    open.type("alice-secret\n")
    #expect(try open.becameRoot())

    let fresh = try laptop.sudo().expect("password for alice")
    fresh.type("alice-secret\n")
    #expect(try fresh.becameRoot() && !fresh.output.contains("reader"))
  }

  @Test func `a daemon that freezes during finger-first lets the password through`() throws {
    let laptop = try Laptop()
    try laptop.configure("mode.sudo = finger-first")
    let sudo = try laptop.sudo().expect("Swipe")
    try laptop.daemon.signal(SIGSTOP, to: "whorld")
    try sudo.expect("password for alice").type("alice-secret\n")
    #expect(try sudo.becameRoot())
  }

  /// The shell reads one line after sudo, so anything that was typed and not taken by the prompt shows up there.
  @Test func `a touch racing typing, signals and the daemon's death never lets a stranger in or spills a key`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.setStack(Sandbox.debianStack.replacingOccurrences(of: "nullok", with: "nodelay"))
    for seed in 0..<rounds(14, long: 400) {
      var random = Seeded(seed)
      try laptop.sandbox.must("whorl unlock --user alice")
      let shell = try laptop.sandbox.start(
        "trap : INT QUIT; sudo id; echo over; read x; echo \"left:$x.\"", as: "alice", onTerminal: true)
      try shell.expect(invitation)
      let sudo = try shell.process(named: "sudo")
      let finger = random.pick(["alice", "stranger"])
      let signal = random.pick([0, 0, SIGINT, SIGTERM, SIGHUP, SIGQUIT])
      let killsDaemon = random.below(4) == 0
      let typesPassword = random.below(3) == 0

      // Type the first key before anything can end the prompt. The other steps race with each other.
      shell.type(typesPassword ? "a" : "Q")
      usleep(20_000)
      var steps: [() throws -> Void] = [{ laptop.reader.sendIfOpen("SCAN " + finger) }]
      steps.append { if !shell.output.contains("over") { shell.type(typesPassword ? "lice-secret\n" : "QQ") } }
      if killsDaemon { steps.append { try laptop.stop(with: SIGKILL) } }
      steps.shuffle(using: &random)
      if signal != 0 { steps.insert({ kill(sudo, signal) }, at: random.below(steps.count + 1)) }
      for step in steps {
        try step()
        usleep(UInt32(random.below(3000)))
      }
      if signal == 0, !typesPassword { kill(sudo, SIGTERM) }

      try shell.expect("over")
      #expect(shell.terminalEchoes, "seed \(seed)")
      shell.type("\n")
      let output = try shell.finish().output
      #expect(!output.contains("uid=0") || finger == "alice" || typesPassword, "seed \(seed)")
      #expect(
        output.contains("left:.") && !output.contains("QQ") && !output.contains("secret"), "seed \(seed): \(output)")
      try eventually("no process left, seed \(seed)") { try !laptop.sandbox.processes().contains("sudo") }
      if killsDaemon { try laptop.restart() }
    }
  }

  @Test func `if the prompt's process dies, the password is still asked for`() throws {
    let laptop = try Laptop()
    let sudo = try laptop.sudo().expect(invitation)
    kill(try #require(sudo.descendants.last), SIGKILL)
    try sudo.expect("password for alice").type("alice-secret\n")
    #expect(try sudo.becameRoot() && sudo.terminalEchoes)
    #expect(!sudo.output.contains("alice-secret") && !sudo.output.contains("Sorry"))
  }
}
