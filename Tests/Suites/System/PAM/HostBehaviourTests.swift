import Foundation
import Rig
import Testing
import WhorlSystem

/// sudo, su, doas and login behave at their prompts with Whorl as they do without it. Each test runs both ways.
@Suite(.sandboxed) struct HostBehaviourTests {
  private func laptop(withWhorl: Bool, sudoers: String = "", forLogin: Bool = false) throws -> Laptop {
    let laptop = try forLogin ? Laptop.ignoringPresence() : Laptop(.verifying)
    if !withWhorl { try laptop.setStack(Sandbox.debianStack.lines.dropFirst().joined(separator: "\n")) }
    try laptop.sandbox.must("echo '\(sudoers)' >>/etc/sudoers")
    try laptop.sandbox.write("permit alice", to: "/etc/doas.conf", mode: 0o400)
    return laptop
  }

  private func count(_ text: String, in program: Program) -> Int {
    program.output.components(separatedBy: text).count - 1
  }

  @Test(arguments: [nil, "[success=done conv_err=die default=ignore]", "sufficient"])
  func `sudo's prompt times out once, and half a password goes nowhere`(control: String?) throws {
    let laptop = try laptop(withWhorl: true, sudoers: "Defaults passwd_timeout=0.04")
    try laptop.setStack(control.map { "auth \($0) pam_whorl.so" } ?? "", "auth required pam_unix.so")
    let shell = try laptop.terminal("sudo id; echo status $?; read x; echo \"left:$x.\"").expect("password for alice")
    if control != nil { try shell.expect(invitation) }
    shell.type("alice-")
    try shell.expect("timed out reading password").expect("status 1").type("\n")
    try shell.expect("left:.")
    #expect(count("password for alice", in: shell) == 1 && shell.terminalEchoes)
    try eventually("the reader closing") { !laptop.reader.isOpen }
  }

  @Test(arguments: [false, true]) func `login times out`(withWhorl: Bool) throws {
    let laptop = try laptop(withWhorl: withWhorl, forLogin: true)
    try laptop.sandbox.must("sed -i 's/^LOGIN_TIMEOUT.*/LOGIN_TIMEOUT 3/' /etc/login.defs")
    let login = try laptop.sandbox.start("exec login alice", onTerminal: true).expect("Password")
    #expect(try login.finish().output.contains("Login timed out") && login.output.contains(invitation) == withWhorl)
  }

  @Test(arguments: [false, true]) func `sudo lectures once`(withWhorl: Bool) throws {
    let laptop = try laptop(withWhorl: withWhorl, sudoers: "Defaults lecture=once")
    try laptop.sandbox.must("install -d -m 700 /var/lib/sudo/lectured")
    for lectures in [1, 0] {
      let sudo = try laptop.sudo().expect("password for alice")
      if withWhorl { try laptop.reader.touch("alice") } else { sudo.type("alice-secret\n") }
      #expect(try sudo.becameRoot() && count("We trust you", in: sudo) == lectures)
    }
  }

  @Test(arguments: [false, true]) func `sudo keeps its bell, its number of tries and its own words`(withWhorl: Bool)
    throws
  {
    let laptop = try laptop(
      withWhorl: withWhorl, sudoers: "Defaults passwd_tries=2, badpass_message=Nope, passprompt=Key:")
    let sudo = try laptop.sudo("-B").expect("\u{7}").expect("Key:")
    sudo.type("wrong\n")
    try sudo.expect("Nope").expect("\u{7}").expect("Key:").type("wrong\n")
    #expect(try sudo.finish().status == 1 && sudo.output.contains("2 incorrect password attempts"))
  }

  @Test(arguments: [false, true]) func `an askpass program gets its signals`(withWhorl: Bool) throws {
    let laptop = try laptop(withWhorl: withWhorl)
    // Use bash, which unlike dash keeps the signal mask that it inherits. If a signal were blocked, the sleep would
    // outlast the test.
    let script =
      "#!/bin/bash\nfor name in TERM HUP ALRM; do sleep 600 & sleep 0.1; kill -$name $!; wait; done; echo alice-secret"
    try laptop.sandbox.write(script, to: "/run/askpass", mode: 0o755)
    #expect(try laptop.terminal("SUDO_ASKPASS=/run/askpass sudo -A id").becameRoot())
  }

  @Test(arguments: ["sudo id", "su alice -c id", "doas id"])
  func `each signal ends the prompt with the status that it has without Whorl, or leaves it open`(command: String)
    throws
  {
    let statuses = try [false, true].map { withWhorl in
      let laptop = try laptop(withWhorl: withWhorl)
      return try [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGALRM, SIGUSR1, SIGWINCH, SIGCHLD].map { signal in
        let shell = try laptop.terminal(command + "; echo status $?.").expect("assword")
        if withWhorl { try shell.expect(invitation) }
        // Pause first: the host prints its prompt a moment before it waits for the answer, and would miss a signal
        // in between.
        usleep(100_000)
        try shell.signal(signal, to: command.words[0])
        try? eventually("the prompt's end", within: 1) { shell.status != nil }
        shell.type("alice-secret\n")
        return "\(signal): " + (try shell.finish().output.words.last ?? "")
      }
    }
    #expect(statuses[0] == statuses[1])
  }
}
