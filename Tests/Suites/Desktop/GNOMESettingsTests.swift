import Foundation
import Rig
import Testing

/// The fingerprint dialog of GNOME Settings. Most of its buttons have no keyboard shortcut, so they are clicked.
struct FingerprintSettings {
  let session: GNOMESession
  var desktop: Desktop { session.desktop }

  func open() throws {
    try session.start("-E GSK_RENDERER=cairo gnome-control-center system users")
    try desktop.wait(for: "the dialog claiming the reader", within: 60) {
      try desktop.input("key super+Up sleep 1 key alt+f sleep 1")
      return desktop.reader.isOpen
    }
    sleep(2)
  }

  /// Picks "Scan new fingerprint", and then "Right thumb". One finger must be enrolled already.
  func startEnrolment() throws {
    try click(590, 487)
    try click(590, 582)
    try desktop.wait(for: "polkit's dialog") { try !desktop.processes(named: "polkit-agent-helper-1").isEmpty }
    sleep(2)
  }

  func finishEnrolment(with finger: String) throws {
    try desktop.type("alice-secret")
    for _ in 0..<5 { try desktop.reader.touch(finger) }
    try desktop.wait(for: "the new print") { try fingers.contains("right-thumb") }
    try desktop.input("sleep 1 key alt+d sleep 1")
  }

  /// Picks "Delete Fingerprints", and then "Delete All".
  func deleteAll() throws {
    try click(708, 639)
    try click(594, 554)
  }

  var fingers: String { get throws { try desktop.system.run("fprintd-list alice").output } }

  private func click(_ x: Int, _ y: Int) throws { try desktop.input("mousemove \(x) \(y) sleep 0.5 click 1 sleep 2") }
}

@Suite(.needsDesktops) struct GNOMESettingsTests {
  @Test func `Settings adds and deletes fingers for the password alone, after a restart and in a lockout`() throws {
    let session = try GNOMESession()
    let desktop = session.desktop
    let settings = FingerprintSettings(session: session)
    try desktop.system.must("systemctl restart whorld")
    try settings.open()
    try settings.startEnrolment()
    #expect(try !desktop.logLines("This takes your password, not a finger").isEmpty)
    try desktop.system.must("whorl lock --user alice")
    try desktop.type("wrong")
    try desktop.wait(for: "pam_unix refusing") { try !desktop.logLines("authentication failure").isEmpty }
    sleep(5)
    try settings.finishEnrolment(with: "thumb")
    try desktop.wait(for: "the password lifting the lock") { try desktop.missesLeft == 5 }

    try settings.deleteAll()
    try desktop.wait(for: "the prints going") { try settings.fingers.contains("no fingers enrolled") }
  }

  @Test func `control: Settings with fprintd`() throws {
    let settings = FingerprintSettings(session: try GNOMESession(.fprintd))
    try settings.open()
    try settings.startEnrolment()
    try settings.finishEnrolment(with: "thumb")
    #expect(try settings.fingers.contains("right-index-finger"))
  }
}
