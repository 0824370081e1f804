import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The system's prompts, through `whorl auth`.
@Suite(.sandboxed) struct PromptTests {
  @Test func `the terminal shows who asks and why, and a miss keeps what was typed`() throws {
    let laptop = try Laptop(nil)
    let auth = try laptop.terminal("whorl auth --reason 'Open the vault' >~/out")
    try auth.expect("whorl: Confirm that it is you").expect("“Open the vault”").expect("for alice").expect(
      "Ctrl-C: Cancel"
    ).expect(
      invitation
    ).type("alice-")
    try laptop.sandbox.must("whorl sim poor")
    try auth.expect("Centre your finger")
    for _ in 0..<3 { try laptop.sandbox.must("whorl sim miss") }
    try auth.expect("did not match").type("secret\n")
    #expect(try auth.finish().status == 0 && !auth.output.contains("alice-") && auth.terminalEchoes)
    #expect(try laptop.missesLeft() == 5 && laptop.sandbox.text("/home/alice/out") == "")
  }

  @Test func `a program that an upgrade has replaced keeps its name`() throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.must("cp /usr/bin/whorl ~/notes", as: "alice")
    try laptop.sandbox.start(
      "exec 5<~/notes; rm ~/notes; exec /proc/self/fd/5 auth --reason x", as: "alice", onTerminal: true
    )
    .expect("notes: ")
  }

  @Test func `each ending has its exit code`() throws {
    let laptop = try Laptop(nil)
    let finger = "exec whorl auth --reason Test --policy biometrics"
    #expect(try laptop.sandbox.run(finger, as: "alice").status == 12)
    for (key, status) in [("\u{3}", 8), ("\n", 9)] {
      let auth = try laptop.terminal(finger).expect("Enter: Use Password").expect("Touch")
      auth.type(key)
      #expect(try auth.finish().status == Int32(status) && auth.terminalEchoes)
    }
    let killed = try laptop.terminal("whorl auth --reason Test; echo over; read x").expect(invitation)
    try killed.signal(SIGTERM, to: "whorl")
    #expect(try killed.expect("over").terminalEchoes)

    let failed = try laptop.terminal(finger)
    try laptop.sandbox.must("for i in 1 2 3; do whorl sim miss; done")
    #expect(try failed.finish().status == 3)
    let locked = try laptop.terminal(finger)
    try laptop.sandbox.must("for i in 1 2; do whorl sim miss; done")
    #expect(try locked.finish().status == 4)

    let both = try laptop.terminal("whorl auth --reason Test --level finger-and-passcode").expect("Too many misses")
      .expect("Password:")
    both.type("alice-secret\n")
    try laptop.sandbox.must("whorl sim match")
    #expect(try both.finish().status == 0)

    let shutDown = try laptop.terminal(finger).expect("Touch")
    try laptop.restart()
    #expect(try shutDown.finish().status == 10)
    try laptop.sandbox.must("whorl sim enrolled off --user alice")
    #expect(try laptop.terminal(finger).finish().status == 5)
    try laptop.sandbox.must("passwd -d alice")
    #expect(try laptop.terminal(finger).finish().status == 7)
    try laptop.daemon.signal(SIGSTOP, to: "whorld")
    let frozen = try laptop.terminal(finger).finish()
    #expect(frozen.status == 6 && frozen.output.contains("not answering"))
  }

  @Test func `a reason cannot forge or break the prompt`() throws {
    let laptop = try Laptop(nil)
    let auth = try laptop.terminal("whorl auth --reason \"$(printf 'a\\033[2J\\r\\nPassword:%100000s<b>b' x)\"").expect(
      invitation)
    #expect(auth.output.contains("“a\u{FFFD}[2J Password: …”") && auth.output.count < 500)
  }

  @Test func `with no terminal a real pinentry shows the request, and takes a finger, the password or a cancel`() throws
  {
    let laptop = try Laptop(nil)
    try laptop.sandbox.startDisplay()
    func start() throws -> Program {
      try laptop.sandbox.start(
        "DISPLAY=:7 WHORL_PINENTRY=pinentry-gtk-2 whorl auth --reason 'Open <b>100%0A</b> of_it'", as: "alice")
    }
    func inDialog(_ actions: String, shot: String? = nil) throws {
      sleep(1)
      try laptop.sandbox.focusDialog()
      if let shot { try laptop.sandbox.saveScreenshot("pinentry-" + shot, of: ":7") }
      try laptop.sandbox.must("DISPLAY=:7 xdotool \(actions)")
    }
    var auth = try start()
    try laptop.sandbox.must("whorl sim miss")
    try inDialog("key Escape", shot: "finger")
    #expect(try auth.finish().status == 8)

    auth = try start()
    try inDialog("key Tab space")
    try inDialog("type alice-", shot: "password")
    try laptop.sandbox.must("whorl sim miss")
    try inDialog("type --args 1 secret key Return")
    #expect(try auth.finish().status == 0)

    auth = try start()
    try laptop.sandbox.must("whorl sim match")
    #expect(try auth.finish().status == 0 && !laptop.sandbox.processes().contains { $0.hasPrefix("pinentry") })
    #expect(
      try laptop.sandbox.run("DISPLAY=:8 WHORL_PINENTRY=pinentry-gtk-2 whorl auth --reason x", as: "alice").status == 12
    )
  }

  @Test func `two requests take turns, on one terminal and in pinentry, which offers nothing that it lacks`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    let two = "whorl auth --reason a & whorl auth --reason b && wait $! && echo both"
    let terminal = try laptop.terminal(two)
    for _ in 0..<2 { try terminal.expect(invitation).type("alice-secret\n") }
    #expect(try terminal.expect("both").finish().status == 0 && terminal.terminalEchoes)

    try sandbox.startDisplay()
    try sandbox.must("install -d -m 700 -o alice /run/user/4001")
    try sandbox.write("#!/bin/bash\nexec pinentry-gtk-2 < <(tee -a ~/told)", to: "/run/pinentry", mode: 0o755)
    let dialogs = try sandbox.start(
      "export DISPLAY=:7 XDG_RUNTIME_DIR=/run/user/4001 WHORL_PINENTRY=/run/pinentry; " + two, as: "alice")
    try sandbox.focusDialog()
    sleep(1)
    #expect(try sandbox.processes().count { $0.hasPrefix("pinentry") } == 1)
    for _ in 0..<3 { try sandbox.must("whorl sim miss") }
    try eventually("the password's dialog") { sandbox.text("/home/alice/told").contains("GETPIN") }
    try sandbox.typeIntoDialog("alice-secret")
    try sandbox.must("whorl sim match")
    try dialogs.expect("both")
    let told = sandbox.text("/home/alice/told")
    #expect(
      told.contains("Touch the reader with your right index finger.") || told.contains("Touch the fingerprint reader."))
    #expect(!told.contains("type your password") && !told.contains("Try again"))
  }
}
