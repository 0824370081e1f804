import Foundation
import Rig
import Testing
import WhorlSystem

/// What the user sees of a scan that has no prompt: the agent's notifications in real dunst, and `whorl watch`.
@Suite(.sandboxed) struct NotificationTests {
  private static let session = "export DISPLAY=:7 DBUS_SESSION_BUS_ADDRESS=unix:path=/home/alice/bus; "

  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws { laptop = try Laptop(nil) }

  /// Starts a display, a session bus, dunst and the agent. Returns dunst, which prints each notification.
  private func startDesktop() throws -> Program {
    try sandbox.startDisplay()
    try sandbox.must("rm -f /usr/share/dbus-1/services/*")
    try sandbox.start("exec dbus-daemon --session --address=unix:path=$HOME/bus --print-address", as: "alice").expect(
      "unix:")
    try sandbox.write("#!/bin/sh\ngrep -m 1 -F -f ~/button", to: "/run/choose", mode: 0o755)
    try sandbox.write("[global]\nmarkup = full\ndmenu = /run/choose", to: "/run/dunstrc")
    let dunst = try sandbox.start(Self.session + "exec dunst -print -config /run/dunstrc", as: "alice")
    try waitUntilShowing(0)
    _ = try sandbox.startAgent(
      "DISPLAY=:7 DBUS_SESSION_BUS_ADDRESS=unix:path=/home/alice/bus WHORL_PINENTRY=pinentry-gtk-2")
    return dunst
  }

  private func waitUntilShowing(_ count: Int) throws {
    try eventually("\(count) notifications") {
      try sandbox.run(Self.session + "dunstctl count displayed", as: "alice").output.trimmed == String(count)
    }
  }

  private func press(_ button: String) throws {
    try sandbox.must(Self.session + "echo \(button) >~/button; dunstctl context", as: "alice")
  }

  @Test func `a scan with no prompt is named in plain text, can be cancelled, and its notification goes when it ends`()
    throws
  {
    let dunst = try startDesktop()
    try sandbox.must("cp /usr/bin/whorl ~/'<b>a&b'", as: "alice")
    let hidden = try sandbox.start("~/'<b>a&b' verify", as: "alice")
    try dunst.expect("waiting for your fingerprint").expect("&lt;b&gt;a&amp;b (process")
    try waitUntilShowing(1)
    try press("Cancel")
    #expect(try hidden.finish().status == 8)
    try waitUntilShowing(0)

    try laptop.restart()
    let again = try laptop.startVerify()
    try waitUntilShowing(1)
    try sandbox.must("whorl sim match")
    #expect(try again.finish().status == 0)
    try waitUntilShowing(0)

    // A click only closes a notification in dunst, and must not cancel.
    let clicked = try laptop.startVerify()
    try waitUntilShowing(1)
    try sandbox.must(Self.session + "dunstctl close", as: "alice")
    try sandbox.must("sleep 0.5; whorl sim match")
    #expect(try clicked.finish().status == 0)

    let before = dunst.output
    let sudo = try laptop.sudo().expect(invitation)
    try sandbox.must("whorl sim match")
    #expect(try sudo.becameRoot() && dunst.output == before)
  }

  @Test func `after misses at a locker whose password Whorl never sees, the open screen offers to take it`() throws {
    let dunst = try startDesktop()
    try laptop.configure("max-misses = 1")
    try sandbox.write("auth required pam_whorl.so", to: "/home/alice/pam/touch")
    let locker = try laptop.pam("touch", "--confdir /home/alice/pam")
    try locker.expect("info: ")
    let screen = try sandbox.start("cp /bin/sleep ~/gtklock; exec ~/gtklock 600", as: "alice")
    _ = try screen.process(named: "gtklock")
    try sandbox.must("whorl sim miss")
    #expect(try locker.result() == "PAM_MAXTRIES")
    sleep(2)
    #expect(!dunst.output.contains("fingerprint is off"))

    try screen.signal(SIGTERM, to: "gtklock")
    try dunst.expect("Your fingerprint is off").expect("whorl unlock")
    try eventually("the dialog") {
      try press("Password")
      return try sandbox.processes().contains { $0.hasPrefix("pinentry") }
    }
    try sandbox.typeIntoDialog("alice-secret")
    try eventually("the lock being lifted") { try laptop.obstacle() == nil }
    try waitUntilShowing(0)

    // A password that reaches the daemon some other way takes the notification down.
    try sandbox.must("whorl lock", as: "alice")
    _ = try laptop.pam("touch", "--confdir /home/alice/pam").result()
    try waitUntilShowing(1)
    try sandbox.must("whorl unlock --user alice")
    try waitUntilShowing(0)
  }

  @Test func `watch tells of that user's scans only, through a restart of the daemon`() throws {
    try sandbox.must("whorl sim enrolled on --user bob")
    let first = try laptop.sudo().expect(invitation)
    let plain = try sandbox.start("exec whorl watch", as: "alice").expect("Started: sudo (process")
    let json = try sandbox.start("exec whorl watch --json", as: "alice").expect("\n")
    try sandbox.must("whorl sim match")
    try plain.expect("Ended: sudo").expect("accepted")
    try first.finish()

    let others = try laptop.sudo(as: "bob").expect(invitation)
    try sandbox.must("whorl sim match")
    try others.finish()
    _ = try laptop.startVerify()
    try json.expect("Touch for whorl")
    try laptop.restart(with: SIGKILL)
    try json.expect("notAvailable")
    _ = try laptop.startVerify()
    try json.expect("Touch for whorl").expect("\n")

    let lines = try json.output.lines.dropLast().map {
      try JSONSerialization.jsonObject(with: Data($0.utf8)) as? [String: Any]
    }
    #expect(lines.map { $0?["event"] as? String } == ["start", "end", "start", "end", "start"])
    #expect(lines[0]?["program"] as? String == "/usr/bin/sudo" && lines[0]?["operation"] as? String == "authenticate")
    #expect(lines[1]?["outcome"] as? String == "success" && lines[1]?["text"] as? String == "")
    #expect(try sandbox.run("whorl watch --user alice", as: "bob").status == 1)
  }
}
