import Foundation
import Rig
import Testing
import WhorlSystem

/// whorl-settings on bare X, driven through AT-SPI.
@Suite(.sandboxed) struct DesktopSettingsTests {
  private func givePassword(in settings: AccessibleProgram) throws {
    try settings.expect("Continue")
    try settings.fill("alice-secret")
    try settings.press("Continue")
  }

  @Test func `it adds, tests and removes a finger, and switching a use on takes the password`() throws {
    let laptop = try Laptop(enrolled: false)
    let session = try XSession(in: laptop.sandbox)
    let settings = session.settings
    try session.start("exec whorl-settings")
    try settings.press("Add")
    try givePassword(in: settings)
    try settings.expect("Swipe")
    for stage in 1...4 {
      try laptop.reader.touch("alice")
      try settings.expect("Scan \(stage) of 5")
      if stage == 3 { try session.saveScreenshot("settings-enrolling") }
    }
    try laptop.reader.touch("alice")
    try settings.press("Done")
    try settings.press("Test", describedAs: "Right index finger")
    try settings.expect("Swipe")
    try laptop.reader.touch("alice")
    try settings.expect("That is your right index finger.")
    try settings.press("Done")
    try session.saveScreenshot("settings-fingers")

    func adminIsOn() throws -> Bool { try laptop.sandbox.must("whorl use", as: "alice").contains("admin\ton") }
    func switchIsOn() -> Bool { settings.elements.contains { $0.name.hasPrefix("sudo and") && $0.isChecked } }
    try settings.press("sudo and administrator dialogs")
    try eventually("the use going off") { try !adminIsOn() && !switchIsOn() }
    try settings.press("sudo and administrator dialogs")
    try settings.press("Cancel")
    try eventually("the dialog closing") { !switchIsOn() && !settings.elements.contains { $0.name == "Continue" } }
    #expect(try !adminIsOn())
    try settings.press("sudo and administrator dialogs")
    try givePassword(in: settings)
    try eventually("the use going on") { try adminIsOn() && switchIsOn() }

    try settings.press("Remove")
    try givePassword(in: settings)
    try eventually("the finger going") { try laptop.obstacle() == "noPrints" }
    try settings.press("Problems")
    try settings.expect("No finger is enrolled.")
    try session.saveScreenshot("settings-problems")
  }

  @Test func `it deletes a key, deletes and restores a secret, and shows that in the history`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.createKey("laptop")
    try sandbox.must("printf value | whorl secret set '<i>tax</i> & co'", as: "alice")
    try laptop.reboot()
    let session = try XSession(in: sandbox, interface: ["color-scheme='prefer-dark'"])
    let settings = session.settings
    try session.start("exec whorl-settings")
    try settings.press("Secrets")
    try settings.press("Open")
    try givePassword(in: settings)
    try settings.expect("<i>tax</i> & co")
    try settings.press("Delete")
    try settings.expect("Restore")
    try session.saveScreenshot("settings-secrets")
    try settings.press("Restore")
    try session.sheet.expect("Restore the secret <i>tax</i> & co", "is waiting")
    try session.saveScreenshot("settings-sheet-dark")
    try sandbox.must("whorl sim match")
    try eventually("the secret's return") { try sandbox.must("whorl secret list", as: "alice").contains("tax") }

    try settings.press("Keys")
    try settings.expect("laptop")
    try session.saveScreenshot("settings-keys")
    try settings.press("Delete", describedAs: "laptop")
    try settings.expect("A key cannot be made again.")
    try session.saveScreenshot("settings-password")
    try givePassword(in: settings)
    try eventually("the key going") { try sandbox.must("whorl key list", as: "alice") == "" }
    try settings.press("History")
    try settings.expect("Delete the key laptop", "approved by password", "approved by finger")
    try session.saveScreenshot("settings-history")
  }
}
