import Foundation
import Rig
import Testing
import WhorlSystem

/// pam_whorl.so through real libpam, in a host that prints what it is told.
@Suite(.sandboxed) struct ModuleTests {
  private func fingerOnly(_ laptop: Laptop, _ options: String = "") throws {
    try laptop.setStack("auth required pam_whorl.so mode=finger-only \(options)", of: "test")
  }

  @Test(arguments: SudoTests.readers) func `each outcome has its PAM status`(kind: VirtualReader.Kind) throws {
    let laptop = try Laptop(kind)
    try fingerOnly(laptop, "max-tries=2")
    func result(after touches: String...) throws -> String {
      let host = try laptop.pam("test")
      if !touches.isEmpty { try host.expect("info: Swipe") }
      for (index, touch) in touches.enumerated() {
        // Wait for the last touch's message: the virtual driver loses a touch that arrives while it is ending the
        // last scan.
        if index > 0 { try host.expect("error: ") }
        try laptop.reader.send(touch)
      }
      return try host.result()
    }
    #expect(try result(after: "RETRY 1", "SCAN alice") == "PAM_SUCCESS")
    #expect(try result(after: "SCAN x", "SCAN x") == "PAM_MAXTRIES")
    #expect(try laptop.missesLeft() == 3)
    try laptop.lockOut()
    #expect(try result() == "PAM_MAXTRIES")
    try laptop.sandbox.must("whorl unlock --user alice")
    #expect(try laptop.pam("test", user: "bob").result() == "PAM_AUTHINFO_UNAVAIL")

    try laptop.sandbox.must("passwd -l alice")
    #expect(try result() == "PAM_AUTHINFO_UNAVAIL" && laptop.obstacle() == "passcodeNotSet")
    try laptop.sandbox.must("passwd -u alice")
    #expect(try result(after: "SCAN alice") == "PAM_SUCCESS")

    let interrupted = try laptop.sandbox.start(
      "exec env --block-signal=INT whorl-test-host pam test alice", as: "alice"
    ).expect("info: ")
    try interrupted.signal(SIGINT, to: "whorl-test-host")
    #expect(try interrupted.result() == "PAM_AUTHINFO_UNAVAIL")
    try fingerOnly(laptop, "timeout=1")
    #expect(try result() == "PAM_AUTHINFO_UNAVAIL")
    try laptop.daemon.expect("No finger was read in time")

    try laptop.setStack("auth required pam_whorl.so mode=ask-first", of: "test")
    let cancelled = try laptop.pam("test")
    cancelled.closeInput()
    #expect(try cancelled.result() == "PAM_CONV_ERR")
    try laptop.stop()
    #expect(try result() == "PAM_AUTHINFO_UNAVAIL")
  }

  @Test func `a stack that ends in pam_permit lets nobody in without a match`() throws {
    let laptop = try Laptop()
    func result(_ options: String, user: String = "alice", touch: String? = nil) throws -> String {
      try laptop.setStack(
        "auth required pam_whorl.so max-tries=1 \(options)", "auth required pam_permit.so", of: "test")
      let host = try laptop.pam("test", user: user, as: "root", "--answer wrong")
      if let touch {
        try host.expect("info: ")
        try laptop.reader.touch(touch)
      }
      return try host.result()
    }
    #expect(try result("mode=finger-only", touch: "alice") == "PAM_SUCCESS")
    #expect(try result("mode=finger-first", touch: "stranger") != "PAM_SUCCESS")
    for options in [
      "", "mode=off", "mode=password-only", "mode=ask-first", "mode=together", "mode=typo",
      "mode=finger-only socket=/none",
    ] {
      #expect(try result(options) != "PAM_SUCCESS", "\(options)")
    }
    for user in ["bob", "nobody-at-all", "../alice", "''"] {
      #expect(try result("mode=finger-only", user: user) != "PAM_SUCCESS")
    }
  }

  @Test func `a password that is locked during the scan keeps the match from counting`() throws {
    let laptop = try Laptop()
    try fingerOnly(laptop)
    let host = try laptop.pam("test").expect("info: ")
    try laptop.sandbox.must("passwd -l alice")
    try laptop.reader.touch("alice")
    #expect(try host.result() == "PAM_AUTHINFO_UNAVAIL")
  }

  @Test func `a miss counts though the client has hung up, and a late match approves nothing`() throws {
    let laptop = try Laptop()
    for (finger, missesLeft) in [("stranger", 4), ("alice", 4)] {
      let verify = try laptop.startVerify()
      try laptop.reader.send("FINGER 1")
      // Ask the daemon something, as a barrier: once it has answered, it has also heard that the finger is down.
      _ = try laptop.missesLeft()
      try verify.signal(SIGKILL, to: "whorl")
      try laptop.daemon.expect("appCancel")
      try laptop.reader.touch(finger)
      try eventually("the reader closing") { !laptop.reader.isOpen }
      #expect(try laptop.missesLeft() == missesLeft)
    }
    #expect(try laptop.verify("alice") == 0 && laptop.missesLeft() == 5)
  }

  @Test func `an unknown service, a user with no prints and a missing daemon see only the stack's own prompt`() throws {
    let laptop = try Laptop()
    for service in ["mail", "swaylock"] { try laptop.setStack("@include common-auth", of: service) }
    let plain = "prompt: Password: \nsetcred: PAM_SUCCESS\nresult: PAM_SUCCESS (round 0)\n"
    try laptop.sandbox.must("whorl lock --user alice")
    #expect(try laptop.pam("mail", "--answer alice-secret").finish().output == plain)
    try eventually("the password lifting the lock") { try laptop.obstacle() == nil }
    #expect(try laptop.pam("swaylock", user: "bob", "--answer bob-secret").finish().output == plain)
    #expect(try laptop.pam("swaylock", "--answer alice-secret").finish().output.contains("Enter alone"))
    try laptop.stop()
    #expect(try laptop.pam("swaylock", "--answer alice-secret").finish().output == plain)
  }

  @Test func `an unknown option is logged, and the rest of the line works`() throws {
    let laptop = try Laptop()
    try fingerOnly(laptop, "max-trys=1 [reason=Open the \u{1B}door]")
    let host = try laptop.sandbox.start(
      "exec strace -f -s 300 -e trace=sendto,connect -e inject=connect:retval=0:when=1 whorl-test-host pam test alice")
    try host.expect("max-trys=1").expect("unknown option").expect("info: Open the \u{FFFD}door: Swipe")
    try laptop.reader.touch("alice")
    try host.expect("PAM_SUCCESS (round")
  }

  @Test func `a socket that another user listens on is not believed`() throws {
    let laptop = try Laptop(nil)
    let flags = "--socket ~/socket --state ~/state --prints ~/prints --simulator --tpm none"
    try laptop.sandbox.start("exec /usr/libexec/whorld \(flags)", as: "alice").expect("virtual readers")
    let own = "WHORL_SOCKET=/home/alice/socket "
    try laptop.sandbox.must(own + "whorl sim enrolled on", as: "alice")
    try fingerOnly(laptop, "socket=/home/alice/socket")
    #expect(try laptop.pam("test", as: "root").result() == "PAM_AUTHINFO_UNAVAIL")
    #expect(try laptop.sandbox.run(own + "whorl status").output.contains("belongs to another user"))
    let herself = try laptop.pam("test")
    try laptop.sandbox.must(own + "whorl sim match", as: "alice")
    #expect(try herself.result() == "PAM_SUCCESS")
  }

  static let stacks = ["debian", "fedora", "arch"]

  private func useFaillockStack(_ style: String, on laptop: Laptop, then extra: String = "") throws {
    let debian = """
      auth requisite pam_faillock.so preauth
      auth [success=2 conv_err=die default=ignore] pam_whorl.so
      auth [success=1 default=ignore] pam_unix.so nullok try_first_pass
      auth [default=die] pam_faillock.so authfail
      auth required pam_faillock.so authsucc
      """
    let stack = style == "debian" ? debian : try #require(Files.text(checkout + "/Tests/Data/Stacks/" + style))
    try laptop.setStack(
      stack.replacingOccurrences(of: "nullok", with: "nullok nodelay").replacingOccurrences(
        of: "authfail", with: "authfail nodelay"), extra)
    try laptop.sandbox.must("echo nodelay >>/etc/security/faillock.conf; mkdir -p /run/faillock")
    try laptop.setStack("@include common-auth", of: "swaylock")
  }

  @Test(arguments: stacks) func `pam_faillock counts a wrong password once, and nothing that a finger does`(
    style: String
  ) throws {
    let laptop = try Laptop()
    try useFaillockStack(style, on: laptop)
    func locker(_ answer: String) throws -> Program { try laptop.pam("swaylock", as: "root", "--answer '\(answer)'") }

    let first = try locker("").expect("info: ")
    try laptop.reader.touch("alice")
    #expect(try first.result() == "PAM_SUCCESS" && first.output.contains("setcred: PAM_SUCCESS"))
    for _ in 0..<10 {
      let misses = min(try laptop.missesLeft() ?? 0, 3)
      let round = try locker("")
      if misses > 0 { try round.expect("info: ") }
      for _ in 0..<misses { try laptop.reader.touch("stranger") }
      #expect(try round.result() == "PAM_CONV_ERR")
      #expect(round.output.components(separatedBy: "prompt: ").count == 2)
    }
    #expect(try laptop.failedLogins() == 0)
    #expect(try locker("wrong").result() != "PAM_SUCCESS")
    #expect(try laptop.obstacle() == "tooManyMisses" && laptop.failedLogins() == 1)
    #expect(try locker("alice-secret").result() == "PAM_SUCCESS")
    try laptop.waitUntilUnlocked()

    try laptop.sandbox.must("faillock --user alice --reset")
    let sudo = try laptop.sudo().expect(invitation)
    sudo.type("\u{3}")
    #expect(try !sudo.becameRoot() && laptop.failedLogins() == 0)
  }

  @Test func `the modules after Whorl get the typed password`() throws {
    let laptop = try Laptop()
    try laptop.sandbox.write("#!/bin/sh\ncat >/run/keyring", to: "/run/module", mode: 0o755)
    try laptop.setStack(Sandbox.debianStack, "auth optional pam_exec.so expose_authtok seteuid /run/module")
    let sudo = try laptop.sudo().expect(invitation)
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && laptop.sandbox.text("/run/keyring").hasPrefix("alice-secret"))
  }

  @Test func `a stack with a one-time password suffers one failed relay, and whorl unlock carries it all`() throws {
    let laptop = try Laptop()
    let key = "3132333435363738393031323334353637383930"
    let codes = try laptop.sandbox.must("oathtool -w 3 \(key)").words
    try laptop.sandbox.write("HOTP alice - \(key)", to: "/etc/users.oath", mode: 0o600)
    try laptop.setStack(Sandbox.debianStack, "auth required pam_oath.so usersfile=/etc/users.oath window=5")
    try laptop.setStack("@include common-auth", of: "gdm-password")
    try laptop.lockOut()
    for code in codes.prefix(2) {
      let host = try laptop.pam("gdm-password", as: "root")
      host.type("alice-secret\n\(code)\n")
      #expect(try host.result() == "PAM_SUCCESS")
      try eventually("the relay's end") { try (laptop.status()["warnings"] as? [String])?.count == 1 }
    }
    #expect(laptop.daemon.output.components(separatedBy: "whorld: password: ").count == 2)
    try laptop.sandbox.must("whorl unlock", as: "alice", input: "alice-secret\n\(codes[2])\n")
    #expect(try laptop.obstacle() == nil && (laptop.status()["warnings"] as? [String]) == [])
  }

  /// The second case is like Debian's stack, which makes every failure look like a wrong password.
  @Test(arguments: ["auth required pam_debug.so auth=authinfo_unavail", "auth requisite pam_deny.so"])
  func `after the password service has failed once, the next password lifts the lock`(failure: String) throws {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: "gdm-password")
    try laptop.sandbox.must("whorl lock", as: "alice")
    for (line, verdict) in [(failure, "password: "), ("", "password: success")] {
      try laptop.setStack("@include common-auth", line, "@include common-account", of: "whorl-passcode")
      #expect(try laptop.pam("gdm-password", as: "root", "--answer alice-secret").result() == "PAM_SUCCESS")
      try laptop.daemon.expect(verdict)
      try eventually("the relay's end") { try (laptop.obstacle() == nil) == line.isEmpty }
    }
  }

  @Test func `a passcode stack that asks nothing proves nothing, and never gets the reader`() throws {
    let laptop = try Laptop()
    try laptop.configure("mode.whorl-passcode = finger-only")
    try laptop.sandbox.must("whorl lock", as: "alice")
    for stack in [
      "auth required pam_permit.so", "auth sufficient pam_whorl.so mode=finger-only\nauth required pam_permit.so",
    ] {
      try laptop.setStack(stack, "account required pam_permit.so", of: "whorl-passcode")
      let (status, output) = try laptop.sandbox.run("whorl unlock", as: "alice", input: "alice-secret\n")
      #expect(status == 3 && output.contains("did not ask for a password"))
    }
    try laptop.setStack("@include common-auth", "@include common-account", of: "whorl-passcode")
    try laptop.sandbox.must("chage -E 1 alice")
    #expect(try laptop.sandbox.run("whorl unlock", as: "alice", input: "alice-secret\n").status == 3)
    try laptop.sandbox.must("chage -E -1 alice")
    for (input, status) in [("\n", 3), ("wrong\n", 3), ("", 12), ("alice-secret\r\n", 0)] {
      #expect(try laptop.sandbox.run("whorl unlock", as: "alice", input: input).status == Int32(status))
    }
  }

  @Test func `the shipped lines for a finger and the password take both`() throws {
    let laptop = try Laptop()
    try laptop.setStack(
      laptop.sandbox.text("/usr/share/whorl/pam/finger-and-password"), "@include common-account",
      "@include common-session", of: "sudo")
    let sudo = try laptop.sudo().expect("Swipe")
    try laptop.reader.touch("alice")
    try sudo.expect("password for alice")
    try eventually("the reader closing") { !laptop.reader.isOpen }
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && !sudo.output.contains(invitation))
    try laptop.lockOut()
    #expect(try !laptop.sudo().becameRoot())
  }

  /// GNOME and KDE both run a password stack and a finger stack at once. KDE's greeter is unprivileged, and sets its
  /// own failure delay.
  @Test(arguments: [
    ("gdm-password", "gdm-fingerprint", "root", "--seat seat0"), ("kde", "kde-fingerprint", "alice", "--own-delay"),
  ])
  func `two parallel stacks each do their own half`(password: String, finger: String, caller: String, flags: String)
    throws
  {
    let laptop = try Laptop()
    try laptop.setStack("@include common-auth", of: password)
    try laptop.setStack("auth required pam_whorl.so", of: finger)
    let typing = try laptop.pam(password, as: caller, flags).expect("prompt: Password")
    var touching = try laptop.pam(finger, as: caller, flags).expect("info: Swipe")
    try laptop.reader.touch("stranger")
    try touching.expect("error: No match")
    try laptop.reader.touch("alice")
    #expect(try touching.result() == "PAM_SUCCESS" && !touching.output.contains("prompt") && typing.status == nil)

    // A lockout must give PAM_MAXTRIES, because after PAM_AUTH_ERR GDM starts the finger's stack again.
    try laptop.lockOut()
    touching = try laptop.pam(finger, as: caller, flags)
    #expect(try touching.result() == "PAM_MAXTRIES")
    let relayed = try laptop.pam(password, as: caller, flags + " --answer alice-secret")
    #expect(try relayed.result() == "PAM_SUCCESS" && relayed.output.contains("delay: 0") == (caller == "alice"))
    try laptop.waitUntilUnlocked()
  }

  @Test func `the module is small, exports only its entry points, and links only libc and libpam`() throws {
    let module = try #require(
      Subprocess.run(["find", Sandbox.stage ?? "", "-name", "pam_whorl.so"]).output.words.first)
    let exported = Subprocess.run(["nm", "--dynamic", "--defined-only", "--format=just-symbols", module]).output.words
    #expect(exported.sorted() == ["pam_sm_authenticate", "pam_sm_chauthtok", "pam_sm_setcred"])
    let needed = Subprocess.run(["objdump", "-p", module]).output.lines.map(\.words).filter { $0.first == "NEEDED" }.map
    { $0[1] }
    #expect(needed.filter { !$0.hasPrefix("ld-linux") }.sorted() == ["libc.so.6", "libpam.so.0"])
    #expect(try Files.read(module, limit: 300_000) != nil)
  }
}
