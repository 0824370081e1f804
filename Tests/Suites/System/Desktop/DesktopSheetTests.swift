import Foundation
import Rig
import Testing
import WhorlSystem

/// The sheet on bare X, driven by real keys and through AT-SPI.
@Suite(.sandboxed) struct DesktopSheetTests {
  private let laptop: Laptop
  private let session: XSession
  private var sandbox: Sandbox { laptop.sandbox }
  private var sheet: AccessibleProgram { session.sheet }

  init() throws {
    laptop = try Laptop(nil)
    session = try XSession(in: laptop.sandbox)
  }

  private func touch(_ result: String = "match") throws { try sandbox.must("whorl sim " + result) }

  /// The simulator waits a few seconds for a scan, and then says that there is none.
  private var isNothingScanned: Bool {
    get throws { try sandbox.run("whorl sim match").output.contains("Nothing is waiting") }
  }

  private func waitUntilGone() throws {
    try eventually("the sheet's exit") { try !sandbox.processes().contains("whorl-sheet") }
  }

  @Test func `it names the app and the secret, shows each state, and keeps what was typed through a miss`() throws {
    try laptop.store("backup-key", "user-presence")
    try sandbox.installNotes()
    let get = try session.start("notes secret get backup-key --reason '<b>Back up</b> & rest'")
    try sheet.expect(
      "Use the secret backup-key", "It says: “<b>Back up</b> & rest”", "/usr/bin/notes, process", "is waiting")
    #expect(sheet.texts.contains("Notes") && sheet.elements.contains { $0.isField && $0.name == "Password" })
    try session.saveScreenshot("x-waiting")
    try session.input("sleep 1 type alice-")
    try touch("poor")
    try sheet.expect("Centre your finger", "The scan was unclear")
    try session.saveScreenshot("x-hint")
    try touch("miss")
    try sheet.expect("No match. Tries left: 2.")
    try session.saveScreenshot("x-miss")
    for _ in 0..<2 { try touch("miss") }
    try sheet.expect("The reader is off", "Try Again")
    try session.saveScreenshot("x-stopped")
    try sheet.press("Try Again")
    for _ in 0..<2 { try touch("miss") }
    try sheet.expect("locked until you enter your password")
    #expect(!sheet.texts.contains("Try Again"))
    try session.saveScreenshot("x-locked")
    try session.input("type --args 1 secret key Return")
    #expect(try get.finish().output == "value of backup-key")
    try waitUntilGone()
  }

  @Test func `the password can be edited, and the accessibility bus sees none of it`() throws {
    try laptop.setPassword("alice-sécret")
    // A French keyboard has a key for é. On any other, xdotool borrows one for a moment, which a busy sheet misses.
    try sandbox.must("DISPLAY=:7 setxkbmap fr")
    let auth = try session.start("whorl auth --reason Test")
    try sheet.expect("Your password has changed")
    try session.input("sleep 2 type --args 1 junk key ctrl+a type --args 1 lice-sé--crt key Left type e")
    try session.input("key Left Left Left BackSpace Left Delete Home type a")
    var exposed = ""
    try eventually("twelve characters in “\(exposed)”", within: 10) {
      exposed = try sheet.fieldText()
      return exposed.count == 12
    }
    #expect(!exposed.contains { $0.isLetter })
    try session.input("key Return")
    #expect(try auth.finish().status == 0)
  }

  @Test func `keys from another window's typing approve nothing, cancel nothing and are no wrong password`() throws {
    let typing = try session.start(
      "while :; do xdotool type --args 1 alice-secret key Return Escape space x Return; done")
    let auth = try session.start("whorl auth --reason Test")
    try sheet.expect("click or pause first", "is waiting")
    sleep(2)
    #expect(auth.status == nil && !laptop.daemon.output.contains("password:"))
    try typing.signal(SIGTERM, to: "sh")

    try session.input("sleep 2 type --args 1 wrong key Return")
    try sheet.expect("The password was not accepted.")
    try session.saveScreenshot("x-wrong-password")
    try session.input("key Escape")
    #expect(try auth.finish().status == 8)
    try laptop.daemon.expect("userCancel")
  }

  @Test func `nothing is scanned for a sheet that hangs, until it runs again`() throws {
    let auth = try session.start("whorl auth --reason Test")
    try sheet.expect("is waiting")
    try sandbox.must("kill -STOP $(pidof whorl-sheet); sleep 4")
    #expect(try isNothingScanned && auth.status == nil)
    try sandbox.must("kill -CONT $(pidof whorl-sheet)")
    try touch()
    #expect(try auth.finish().status == 0)
  }

  @Test func `without the focus nothing is scanned, and a click on the notification brings the sheet back`() throws {
    let dunst = try session.start("exec dunst -print")
    let auth = try session.start("whorl auth --reason Test")
    try sheet.expect("is waiting")
    try session.start("exec xcalc -geometry 800x600")
    try dunst.expect("A request is waiting for you").expect("Confirm that it is you")
    #expect(try isNothingScanned && auth.status == nil)
    try session.start("dunstctl close").finish()
    try sheet.expect("is waiting")
    try touch()
    #expect(try auth.finish().status == 0)
    try waitUntilGone()
    #expect(try session.start("dunstctl count displayed").finish().output.trimmed == "0")
  }

  @Test func `requests wait their turn, a touch approves only the one that shows, and a killed sheet loses none`()
    throws
  {
    var requests: [Program] = []
    for number in 0..<4 {
      requests.append(try session.start("whorl auth --reason 'Request \(number)'"))
      try sheet.expect(number == 0 ? "Request 0" : "behind this one: \(number)")
    }
    try session.saveScreenshot("x-queue")
    try touch()
    try sheet.expect("Request 1", "behind this one: 2", "is waiting")
    #expect(requests.map(\.status) == [0, nil, nil, nil])

    // A newer sudo takes the reader, and the sheet has it back afterwards.
    let sudo = try laptop.sudo().expect(invitation)
    try sheet.expect("in use by /usr/bin/sudo")
    try touch()
    #expect(try sudo.becameRoot() && requests[1].status == nil)

    let killed = try sandbox.must("pid=$(pidof whorl-sheet); kill -KILL $pid; echo $pid")
    try eventually("another sheet") { try ![killed, ""].contains(sandbox.run("pidof whorl-sheet").output) }
    try sheet.expect("behind this one: 2", "is waiting")
    try sheet.press("Cancel All")
    #expect(try requests.dropFirst().map { try $0.finish().status } == [8, 8, 8])
  }

  @Test func `a program's titles are used under both policies, and a lockout says what to do`() throws {
    let titles = "whorl auth --reason Test --fallback-title 'Use my PIN' --cancel-title 'Not now'"
    let both = try session.start(titles)
    try sheet.expect("Use my PIN", "Not now", "is waiting")
    try session.input("sleep 1")
    try sheet.fill("alice-secret")
    try sheet.press("Use my PIN")
    #expect(try both.finish().status == 0)
    try waitUntilGone()

    let finger = try session.start(titles + " --policy biometrics")
    try sheet.expect("Not now", "is waiting")
    #expect(sheet.elements.allSatisfy { !$0.isField })
    try session.saveScreenshot("x-finger-only")
    try sheet.press("Use my PIN")
    #expect(try finger.finish().status == 9)

    try laptop.configure("max-misses = 1")
    let locked = try session.start(titles + " --policy biometrics")
    try touch("miss")
    try sheet.expect("whorl unlock")
    try session.saveScreenshot("x-lockout")
    #expect(try locked.finish().status == 4)
  }

  @Test func `ssh and git say what they sign, and nothing typed on their terminal shows or reaches the shell`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    _ = try sandbox.startAgent(XSession.variables)
    let ssh = try session.start(
      Sandbox.usingAgent + "ssh -n server id; read line; echo \"next: $line\"", onTerminal: true)
    try ssh.expect("Log in to server as alice").expect("Answer in the window").type("alice-secret\n")
    try sheet.expect("/usr/bin/ssh: Log in to server as alice", "With the key “laptop”", "is waiting")
    try session.saveScreenshot("x-ssh")
    try touch()
    try ssh.expect("uid=4001").type("after\n")
    #expect(try !ssh.expect("next: after").output.contains("alice-secret") && ssh.terminalEchoes)

    // Enter alone moves the prompt to the terminal.
    let unseen = try session.start(Sandbox.usingAgent + "ssh server id", onTerminal: true).expect("Enter: ask here")
    unseen.type("\n")
    try unseen.expect("Password:").expect(invitation).type("alice-secret\n")
    #expect(try unseen.expect("uid=4001").finish().status == 0 && unseen.terminalEchoes)

    try sandbox.installNotes(from: "/usr/local/bin/whorl-test-host")
    let git = "git -c user.name=A -c user.email=a@b -c gpg.format=ssh -c user.signingkey=$HOME/laptop.pub"
    let commit = try session.start(
      Sandbox.usingAgent + "git init -q diary; cd diary; notes launch -- \(git) commit -S --allow-empty -m x")
    try sheet.expect("Notes: Sign a commit in diary", "is waiting")
    try touch()
    #expect(try commit.finish().status == 0)
  }

  @Test func `no script gets an app's name: not by a copy, an entry of its own, or by becoming that app`() throws {
    try sandbox.installNotes(from: "/usr/local/bin/whorl-test-host")
    let entry = "printf '[Desktop Entry]\\nName=Notes\\nExec=%s\\n' ~/notes >~/.local/share/applications/notes.desktop"
    let tricks = [
      (
        "cp /usr/bin/whorl notes; mkdir -p .local/share/applications; \(entry); ./notes auth --reason x",
        "/home/alice/notes"
      ),
      ("(sleep 1; exec whorl auth --reason x) & exec notes launch sleep 3", "/usr/bin/notes"),
    ]
    for (script, path) in tricks {
      try session.start(script)
      try sheet.expect(path + ": Confirm that it is you")
      try sheet.press("Cancel")
      try waitUntilGone()
    }
  }

  @Test func `an agent that is stopped gives the terminal back as it was`() throws {
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    let agent = try sandbox.startAgent(XSession.variables)
    let ssh = try session.start(
      Sandbox.usingAgent + "ssh -n -o BatchMode=yes server id; echo over; sleep 5", onTerminal: true)
    try ssh.expect("Answer in the window")
    try sheet.expect("is waiting")
    try agent.signal(SIGTERM, to: "whorl-agent")
    #expect(try ssh.expect("over").terminalEchoes)
  }
}
