import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// Passkeys in Chromium and Firefox, with the sheet on an X display, and with another security key beside Whorl's. The
/// laptop has no accessibility bus.
@Suite(.enabled(if: environmentValue("WHORL_TEST_OTHER_KEY") != nil, "needs the disk that make test-browser builds"))
struct BrowserTests {
  @Test func `in Chromium one touch chooses among accounts, and a refusal of Whorl's leaves another key working`()
    throws
  {
    let visit = try SiteVisit.withSheet()
    try visit.open(.chromium)
    for name in ["ann", "bea"] {
      try visit.begin("register " + name)
      try visit.touchReader()
      #expect(try visit.outcome() == "registered \(name), credProtect 3")
    }
    try visit.begin("sign-in")
    try visit.press("sleep 2 key shift+Tab Down sleep 1")
    try visit.touchReader()
    #expect(try visit.outcome() == "signed in as ann, with PRF")

    // The user cancels the sheet, and only then plugs the other key in.
    try visit.begin("register cai")
    try visit.cancelSheet()
    try visit.plugInOtherKey()
    try visit.touchOtherKey()
    #expect(try visit.outcome().hasPrefix("registered cai"))

    try visit.begin("sign-in ann bea cai")
    try visit.cancelSheet()
    try visit.touchOtherKey()
    #expect(try visit.outcome() == "signed in as cai")

    try visit.begin("sign-in ann bea cai")
    // This time the prompt times out.
    try visit.waitUntilSheetIsGone()
    try visit.touchOtherKey()
    #expect(try visit.outcome() == "signed in as cai")

    try visit.laptop.must("whorl lock --user alice")
    try visit.begin("sign-in cai")
    try visit.touchOtherKey()
    #expect(try visit.outcome() == "signed in as cai")
  }

  @Test func `Firefox uses Chromium's passkey, stops asking at a cancel, and leaves another key working`() throws {
    let visit = try SiteVisit.withSheet()
    try visit.open(.chromium)
    try visit.begin("register ann")
    try visit.touchReader()
    #expect(try visit.outcome() == "registered ann, credProtect 3")

    try visit.open(.firefox)
    try visit.begin("sign-in ann")
    try visit.touchReader()
    #expect(try visit.outcome() == "signed in as ann, with PRF")

    let before = try visit.signIns
    try visit.begin("sign-in ann")
    try visit.cancelSheet()
    #expect(try visit.outcome() == "failed: NotAllowedError" && visit.signIns == before + 1)

    // With two devices, Firefox first has the user choose one by a touch.
    try visit.plugInOtherKey()
    try visit.begin("register cai")
    try visit.cancelSheet()
    for _ in 0..<2 { try visit.touchOtherKey() }
    #expect(try visit.outcome().hasPrefix("registered cai"))

    try visit.begin("sign-in ann cai")
    for _ in 0..<2 { try visit.touchReader() }
    #expect(try visit.outcome() == "signed in as ann, with PRF")

    // Firefox keeps to a lone device. It finds a key that is plugged in later only at the next try.
    try visit.laptop.must("systemctl stop other-key")
    try visit.begin("sign-in cai")
    try visit.plugInOtherKey()
    #expect(try visit.laptop.run("sleep 5; test -e /run/key-blinks").status != 0)
    try visit.cancelSheet()
    #expect(try visit.outcome() == "failed: NotAllowedError")
    try visit.begin("sign-in cai")
    for _ in 0..<2 { try visit.touchOtherKey() }
    #expect(try visit.outcome() == "signed in as cai")
  }

  // MARK: The same with Whorl 0.2, which prompts on the console

  @Test func `control: with Whorl 0.2, a refusal ends Chromium's sign-in for other keys, or crashes it`() throws {
    let visit = try SiteVisit.withLatestRelease()
    try visit.open(.chromium)
    for name in ["ann", "bea"] {
      try visit.order("register " + name)
      try visit.touchReader()
      #expect(try visit.outcome().hasPrefix("registered " + name))
    }
    try visit.plugInOtherKey()
    try visit.order("register cai")
    for _ in 0..<3 { try visit.touchReader(with: "stranger") }
    #expect(try visit.laptop.run("sleep 3; test -e /run/key-blinks").status != 0)

    try visit.laptop.must("systemctl stop other-key; whorl unlock --user alice")
    try visit.open(.chromium)
    try visit.order("sign-in")
    for finger in ["alice", "stranger", "stranger", "stranger"] { try visit.touchReader(with: finger) }
    try visit.laptop.wait(for: "the crash", within: 120) {
      try visit.laptop.run("systemctl is-failed browser").status == 0
    }
  }

  @Test func `control: with Whorl 0.2, Firefox cannot use Chromium's passkey, and crashes at a refusal`() throws {
    let visit = try SiteVisit.withLatestRelease()
    try visit.open(.chromium)
    try visit.order("register ann")
    try visit.touchReader()
    #expect(try visit.outcome() == "registered ann, credProtect 3")
    try visit.open(.firefox)
    try visit.order("sign-in ann")
    try visit.touchReader()
    #expect(try visit.outcome().hasPrefix("failed"))

    try visit.order("register bea")
    try visit.touchReader()
    #expect(try visit.outcome().hasPrefix("registered bea"))
    try visit.order("sign-in bea")
    for _ in 0..<3 { try visit.touchReader(with: "stranger") }
    try visit.laptop.wait(for: "the crash", within: 120) {
      try visit.laptop.run("systemctl is-failed browser").status == 0
    }
  }
}
