import Foundation
import Rig
import Testing
import WhorlSystem

/// The real programs, other than sudo, that people meet Whorl in.
@Suite(.sandboxed) struct HostTests {
  @Test(arguments: [
    ("su alice -c 'echo in-$((6*7))'", "alice"), ("doas sh -c 'echo in-$((6*7))'", "alice"), ("login alice", "root"),
  ])
  func `su, doas and login take a finger or the password at one prompt`(command: String, caller: String) throws {
    let laptop = try command == "login alice" ? Laptop.ignoringPresence() : Laptop(nil)
    try laptop.sandbox.write("permit alice", to: "/etc/doas.conf", mode: 0o400)
    try laptop.sandbox.write("echo in-$((6*7)); exit", to: "/home/alice/.profile")
    for usesFinger in [true, false] {
      // Use exec: login hangs up its terminal, which would end a shell that led the session in login's place.
      let host = try laptop.sandbox.start("exec " + command, as: caller, onTerminal: true).expect("assword").expect(
        invitation)
      try laptop.sandbox.must("whorl sim miss")
      try host.expect("No match")
      if usesFinger { try laptop.sandbox.must("whorl sim match") } else { host.type("alice-secret\n") }
      try host.expect("in-42").finish()
      #expect(!host.output.contains("alice-secret"))
    }
  }

  @Test func `bob's su alice gets no reader, and leaves the terminal as it was when it is killed`() throws {
    let laptop = try Laptop()
    let bob = try laptop.sandbox.start("exec su alice -c id", as: "bob", onTerminal: true).expect("Password")
    try laptop.daemon.expect("another user's account")
    bob.type("alice-secret\n")
    #expect(try bob.finish().output.contains("uid=4001") && !bob.output.contains("reader"))

    let alice = try laptop.sandbox.start("su alice; echo over; read x", as: "alice", onTerminal: true).expect(
      invitation)
    try alice.signal(SIGTERM, to: "su")
    try alice.expect("over")
    #expect(alice.terminalEchoes)
  }

  @Test func `in tmux the hints appear above the prompt, which stays whole`() throws {
    let laptop = try Laptop()
    let tmux = "tmux -S /home/alice/tmux "
    let pane = try laptop.sandbox.start(tmux + "new 'seq 100; sudo id; sleep 60'", as: "alice", onTerminal: true)
    func waitForScreen(endingIn lines: [String]) throws {
      var screen: [String] = []
      try eventually("\(lines) in \(screen.suffix(4))") {
        screen = try laptop.sandbox.run(tmux + "capture-pane -p", as: "alice").output.lines.map(\.trimmed).filter {
          !$0.isEmpty
        }
        return screen.suffix(lines.count) == lines
      }
    }
    let prompt = "[sudo] password for alice:"
    try waitForScreen(endingIn: ["100", "Swipe a finger across the reader, or type your password.", prompt])
    pane.type("alice-")
    try laptop.reader.send("RETRY 2")
    try waitForScreen(endingIn: ["100", "Centre your finger on the reader. Your password works too.", prompt])
    pane.type("secret\n")
    try waitForScreen(endingIn: [prompt, "uid=0(root) gid=0(root) groups=0(root)"])
  }

  @Test func `polkit's helper takes a finger or the password, with the real polkitd`() throws {
    let laptop = try Laptop(in: .withPolkit())
    for usesFinger in [true, false] {
      let agent = try laptop.pkcheck("test.open").expect("Fingerprint or password")
      try eventually("the reader opening") { laptop.reader.isOpen }
      if usesFinger {
        try laptop.reader.touch("alice")
        try laptop.daemon.expect("finger: success user=alice program=/usr/lib/polkit-1/polkit-agent-helper-1 ")
      }
      if !usesFinger { agent.type("alice-secret\n") }
      try agent.expect("AUTHENTICATION COMPLETE")
      try agent.expect("allowed").finish()
      #expect(agent.terminalEchoes && !agent.output.contains("alice-secret"))
    }
  }

  @Test func `polkit's helper as a service works for the peer of its standard input`() throws {
    let laptop = try Laptop()
    try laptop.setStack("auth required pam_whorl.so mode=finger-only", of: "polkit-1")
    try laptop.sandbox.start(
      "exec systemd-socket-activate --accept --inetd -l /run/helper whorl-test-host pam polkit-1 alice"
    ).expect("Listening")
    try laptop.sandbox.must("chmod 666 /run/helper")
    // Try a setuid agent too, since pkexec is setuid and acts as its own agent.
    try laptop.sandbox.must("install -m 4755 /usr/local/bin/whorl-test-host /usr/bin/setuid-agent")
    for agent in ["whorl-test-host", "setuid-agent"] {
      #expect(try laptop.sandbox.start(agent + " dial /run/helper", as: "bob").result() == "PAM_AUTHINFO_UNAVAIL")
    }
    let agent = try laptop.sandbox.start("whorl-test-host dial /run/helper", as: "alice").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try agent.result() == "PAM_SUCCESS")
  }

  @Test func `for a text agent whose terminal it cannot use, polkit's helper says that Enter comes first`() throws {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: "polkit-1")
    try laptop.sandbox.must("cp /usr/local/bin/whorl-test-host /usr/bin/polkit-agent-helper-1")
    try laptop.sandbox.start(
      "exec systemd-socket-activate --accept --inetd -l /run/helper polkit-agent-helper-1 pam polkit-1 alice --answer ''"
    ).expect("Listening")
    try laptop.sandbox.must("chmod 666 /run/helper")
    let agent = try laptop.sandbox.start("whorl-test-host dial /run/helper 3</dev/tty", as: "alice", onTerminal: true)
    try agent.expect("Enter alone for a fingerprint").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try agent.result() == "PAM_SUCCESS")
  }

  @Test func `i3lock opens with Enter and a finger, and with the password after a lockout`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.startDisplay()
    func press(_ keys: String) throws { try laptop.sandbox.must("DISPLAY=:7 xdotool \(keys)", as: "alice") }
    func lock() throws -> Program {
      try laptop.sandbox.start("DISPLAY=:7 exec i3lock --nofork --debug 2>&1", as: "alice", onTerminal: true).expect(
        "redraw_screen")
    }

    var locker = try lock()
    try eventually("the reader opening") {
      try press("key Return sleep 0.3")
      return laptop.reader.isOpen
    }
    try laptop.reader.touch("stranger")
    try laptop.daemon.expect("finger: miss")
    #expect(locker.status == nil)
    try laptop.reader.touch("alice")
    #expect(try locker.finish().status == 0)

    try laptop.lockOut()
    locker = try lock()
    try press("sleep 0.5 type alice-secret")
    try press("key Return")
    #expect(try locker.finish().status == 0)
    try laptop.waitUntilUnlocked()
  }
}

extension Laptop {
  func pkcheck(_ action: String) throws -> Program {
    try sandbox.start(
      "pkcheck --action-id \(action) --process $$ --allow-user-interaction --enable-internal-agent && echo allowed",
      as: "alice", onTerminal: true)
  }
}
