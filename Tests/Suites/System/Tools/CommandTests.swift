import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

@Suite(.sandboxed) struct CommandTests {
  static let print = "/var/lib/fprint/alice/virtual_device/0/7"

  @Test func `a user enrols and deletes with the password, and a failed enrolment keeps the old print`() throws {
    let laptop = try Laptop(.verifying)
    let before = laptop.sandbox.read(Self.print)
    for command in ["enroll", "delete --all"] {
      #expect(try laptop.sandbox.run("whorl " + command, as: "alice", input: "wrong\n").status == 3)
    }

    let command = "exec whorl enroll right-index-finger"
    var enrolment = try laptop.sandbox.start(command, as: "alice", onTerminal: true).expect("Password:")
    enrolment.type("alice-secret\n")
    try enrolment.expect("right index finger")
    try laptop.reader.send("SCAN new", "RETRY 2", "SCAN new", "ERROR 0")
    try enrolment.expect("1/5").expect("Centre your finger").expect("[########............] 2/5").expect("failed")
    #expect(
      try enrolment.finish().status == 6 && laptop.sandbox.read(Self.print) == before
        && !enrolment.output.contains("alice-secret"))

    enrolment = try laptop.sandbox.start(command, as: "alice")
    enrolment.type("alice-secret\n")
    try enrolment.expect("reader")
    for _ in 0..<5 { try laptop.reader.touch("new") }
    #expect(try enrolment.finish().status == 0 && laptop.verify("alice") == 3 && laptop.verify("new") == 0)
    #expect(try laptop.sandbox.must("whorl list", as: "alice") == "right-index-finger\n")
    #expect(
      try laptop.sandbox.must("SUDO_USER=alice whorl list --json")
        == "{\"user\": \"alice\", \"fingers\": [\"right-index-finger\"]}\n")
    #expect(try laptop.sandbox.must("stat -c %a /var/lib/fprint/alice \(Self.print)") == "700\n600\n")
    try laptop.sandbox.must("whorl delete right-index-finger", as: "alice", input: "alice-secret\n")
    #expect(try laptop.sandbox.run("whorl list", as: "alice").status == 0 && laptop.obstacle() == "noPrints")
  }

  @Test func `one user cannot read, change or lock another's fingers, and root can`() throws {
    let laptop = try Laptop(nil)
    #expect(try laptop.obstacle() == nil)
    for command in [
      "list", "status", "verify", "lock", "unlock", "enroll", "delete --all", "secret list", "otp", "auth --reason x",
    ] {
      let (status, output) = try laptop.sandbox.run("whorl \(command) --user alice", as: "bob", input: "bob-secret\n")
      #expect(status == 1 && output.contains("Only root"), "\(command)")
    }
    for command in ["sim match", "sim enrolled on", "reader clear --yes"] {
      #expect(try laptop.sandbox.run("whorl " + command, as: "bob").output.contains("Only root"))
    }
    #expect(
      try laptop.sandbox.run("ls /run/whorl/socket.sim /var/lib/fprint/alice /var/lib/whorl/lockout", as: "bob").output
        .lines.count { $0.contains("denied") } == 3)
    #expect(try laptop.obstacle() == nil)
    try laptop.sandbox.must("whorl lock --user alice")
    #expect(try laptop.obstacle() == "lockedOnRequest")
  }

  @Test func `bad usage names its cause`() throws {
    let laptop = try Laptop(nil)
    let cases: [(String, Int32, String)] = [
      ("enrlol", 2, "Did you mean enroll?"), ("enroll right-index", 2, "Did you mean right-index-finger?"),
      ("list --jsno", 2, "Did you mean --json?"), ("list --user", 2, "needs a value"), ("delete", 2, "--all"),
      ("", 2, "Usage"), ("remove", 2, "Use one of: setup, enroll"), ("list --force", 2, "Use one of: --user, --json"),
      ("list extra", 2, "Unexpected argument"), ("list --user nemo", 1, "no user named “nemo”"),
      ("list --user ../x", 2, "cannot be a user's name"), ("list --user \"$(printf 'a\\033[2J')\"", 2, "a\u{FFFD}[2J"),
      ("delete left-thumb --user alice", 1, "left-thumb is not enrolled"), ("--version", 0, "whorl " + version),
      ("auth --reason ' '", 2, "must not be empty"), ("list --json --user nemo", 1, "\"cause\": \"unknownUser\""),
    ]
    for (words, status, text) in cases {
      let result = try laptop.sandbox.run("whorl " + words)
      #expect(result.status == status && result.output.contains(text), "\(words): \(result.output)")
    }
    let commands = try laptop.sandbox.must("whorl --help").lines.filter { $0.hasPrefix("  ") }.map { $0.words[0] }
    #expect(commands.count == 27)
    for command in commands {
      #expect(try laptop.sandbox.must("whorl \(command) --help").hasPrefix("Usage: whorl " + command))
    }
  }

  @Test func `colour is for terminals, and never with NO_COLOR`() throws {
    let laptop = try Laptop(nil)
    for (script, onTerminal, isColoured) in [
      ("env -u NO_COLOR", true, true), ("env -u NO_COLOR", false, false), ("", true, false),
    ] {
      #expect(
        try laptop.sandbox.start(script + " whorl status", onTerminal: onTerminal).finish().output.contains("\u{1B}")
          == isColoured)
    }
  }

  @Test func `SIGHUP reads the settings again, and a wrong line is reported and weakens nothing`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.configure("\u{FEFF}Max_Misses = 2\r\nreclaim-sensor-storage = yse\r\npassword-after-boot = yes")
    let warnings = try laptop.status()["warnings"] as? [String]
    #expect(
      warnings == [
        "/etc/whorl.conf, line 2: “yse” is neither yes nor no. Did you mean “yes”?"
      ])
    #expect(try laptop.missesLeft() == 2 && laptop.obstacle() == "dueAfterBoot")
    let sudo = try laptop.sudo().expect("required after a restart")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
    try eventually("the password's proof") { try laptop.obstacle() == nil }
    try laptop.restart()
    #expect(try laptop.verify("alice") == 0)
  }

  @Test func `a cut or foreign print is named, harms nobody else, and is kept`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.enroll("bob")
    let whole = try #require(laptop.sandbox.read(Self.print))
    let foreign = Array(Data(whole).replacing(Data("virtual_device".utf8), with: Data("another_driver".utf8)))
    for (bytes, cause) in [
      (Array(whole.prefix(30)), "cut short"), (Array("JFIF".utf8), "not a libfprint print"),
      (foreign, "another_driver"),
    ] {
      try laptop.sandbox.write(bytes, to: Self.print)
      let (status, output) = try laptop.sandbox.run("whorl verify", as: "alice")
      #expect(status == 5 && output.contains(Self.print) && output.contains(cause))
      #expect(try laptop.verify("bob", as: "bob") == 0 && laptop.sandbox.read(Self.print) == bytes)
    }
    let sudo = try laptop.sudo().expect("unusable")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
  }

  @Test func `a damaged count means locked, until the password rewrites it`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.sandbox.write("whorl lockout 1\nlock none\nmisses 0", to: "/var/lib/whorl/lockout/alice")
    let sudo = try laptop.sudo().expect("damaged")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot())
    try laptop.waitUntilUnlocked()
    #expect(try laptop.verify("alice") == 0)
  }

  @Test(arguments: [
    (
      "mount -o remount,size=64k /var/lib/whorl; cat /dev/zero >/var/lib/whorl/fill; true", "rm /var/lib/whorl/fill",
      "No space"
    ),
    ("mount -o remount,ro /var/lib/whorl", "mount -o remount,rw /var/lib/whorl", "Read-only"),
  ]) func `a miss that cannot be written stops the scans, is not forgotten, and the password works`(
    harm: String, repair: String, cause: String
  ) throws {
    let laptop = try Laptop(.verifying)
    try laptop.sandbox.openVault()
    try laptop.sandbox.must("printf old | whorl secret set key --access none", as: "alice")
    let verify = try laptop.startVerify()
    try laptop.sandbox.must(harm)
    try laptop.reader.touch("stranger")
    try verify.expect(cause)
    #expect(try verify.finish().status == 6 && !verify.output.contains("No match"))
    #expect(try laptop.sandbox.run("printf new | whorl secret set key", as: "alice").output.contains(cause))
    #expect(try laptop.sandbox.must("whorl secret get key", as: "alice") == "old")
    #expect(try laptop.obstacle() == "storageFailure")
    try laptop.sandbox.must(repair)
    #expect(try laptop.obstacle() == nil && laptop.missesLeft() == 4)

    try laptop.sandbox.must(harm)
    try laptop.restart()
    let sudo = try laptop.sudo().expect(cause)
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && !laptop.reader.isOpen)
  }

  @Test func `garbage and silence on the socket get a reason, and disturb nobody`() throws {
    let laptop = try Laptop(.verifying)
    let waiting = try laptop.startVerify()
    let cases: [([UInt8], String)] = [
      (Array("GET / HTTP/1.1\r\n".utf8), "longer than"), ([0, 0, 0, 2, 9, 1], "version 9"),
      ([0, 0, 0, 2, 2, 200], "unknown value"),
      ([0, 0, 0, 2, 2, 5], "before hello"), ([], "nothing was sent"),
    ]
    for (bytes, reason) in cases {
      let channel = Channel(try Descriptor(connectingTo: laptop.sandbox.outside(Laptop.socket)))
      try Descriptor.write(bytes, to: channel.socket.number)
      guard case .refused(let refusal)? = try channel.receive(until: Deadline(in: 20_000)) as DaemonMessage? else {
        throw RigError("no refusal")
      }
      #expect(refusal.message.contains(reason))
    }
    try laptop.reader.touch("alice")
    #expect(try waiting.finish().status == 0)
  }

  @Test func `what only the sensor has, or has lost, is explained, and pruned only after a warning`() throws {
    let laptop = try Laptop()
    try laptop.enroll("alice", finger: "left-thumb", as: "thumb")
    let holder = try laptop.startVerify()
    try laptop.reader.send("SET_KEEP_ALIVE 1", "INSERT windows", "REMOVE thumb")
    try holder.signal(SIGKILL, to: "whorl")
    let report = try laptop.sandbox.must("whorl reader")
    #expect(report.contains("alice/left-thumb: lost by the sensor") && report.contains("1, of an earlier install"))

    for (command, advice) in [("SCAN windows", "holds this finger already"), ("ERROR 8", "storage is full")] {
      let enrolment = try laptop.sandbox.start("whorl enroll --user bob").expect("across the reader")
      try laptop.reader.send(command)
      try enrolment.expect(advice).expect("whorl reader")
    }
    let unconfirmed = try laptop.sandbox.run("whorl reader prune")
    #expect(
      try unconfirmed.status == 2 && unconfirmed.output.contains("Windows")
        && laptop.reader.send("LIST").contains("windows"))
    let prune = try laptop.sandbox.start("whorl reader prune", onTerminal: true).expect("[y/N]")
    prune.type("y\n")
    #expect(try prune.finish().status == 0 && laptop.reader.send("LIST") == "alice\n")
    #expect(try laptop.status()["fingers"] as? [String] == ["right-index-finger"])
  }

  @Test func `a deleted print that stays on the sensor is mentioned`() throws {
    let laptop = try Laptop()
    // Put a folder in the place of the virtual reader's socket, so that the reader cannot be opened.
    try eventually("the reader closing") { !laptop.reader.isOpen }
    try laptop.sandbox.must("rm -f \(laptop.reader.kind.socket); mkdir \(laptop.reader.kind.socket)")
    #expect(try laptop.sandbox.must("whorl delete right-index-finger --user alice").contains("still on the sensor"))
    #expect(try laptop.obstacle() == "noPrints")
  }

  @Test func `a deleted print that the sensor had lost is not said to be still there`() throws {
    let laptop = try Laptop()
    let holder = try laptop.startVerify()
    try laptop.reader.send("SET_KEEP_ALIVE 1", "REMOVE alice")
    try holder.signal(SIGKILL, to: "whorl")
    #expect(try laptop.sandbox.must("whorl delete right-index-finger --user alice").contains("had already lost"))
    #expect(try laptop.obstacle() == "noPrints")
  }

  @Test func `one finger can serve two accounts where the reader allows it`() throws {
    let laptop = try Laptop(.verifying)
    try laptop.enroll("bob", as: "alice")
    #expect(try laptop.verify("alice", as: "bob") == 0 && laptop.verify("alice") == 0)
  }

  @Test func `settings in UTF-16 make the password due until the command that status names has converted them`() throws
  {
    let laptop = try Laptop()
    try laptop.sandbox.must("echo max-misses = 2 | iconv -t UTF-16 >/etc/whorl.conf")
    try laptop.restart()
    try laptop.daemon.expect("is not saved as UTF-8")
    let sudo = try laptop.sudo().expect("saved as UTF-8")
    sudo.type("alice-secret\n")
    #expect(try sudo.becameRoot() && laptop.obstacle() == "settingsNotUTF8")

    let advice = try laptop.sandbox.must("whorl status").components(separatedBy: "To convert it, run: ")
    try laptop.sandbox.must(try #require(advice.last?.components(separatedBy: " && ").first))
    try laptop.restart()
    #expect(try laptop.obstacle() == nil && laptop.missesLeft() == 2)
  }
}
