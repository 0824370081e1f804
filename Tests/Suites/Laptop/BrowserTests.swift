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
  private static let chromium = "chromium --headless --disable-gpu --remote-debugging-port=0 --no-first-run"
  private static let firefox = "firefox-esr --headless"

  private let laptop: EmulatedLaptop

  init() throws {
    let packages = ["desktop.deb": "WHORL_TEST_DESKTOP_PACKAGE", "other-key": "WHORL_TEST_OTHER_KEY"]
    laptop = try EmulatedLaptop.withWhorl(packages: packages.compactMapValues(environmentValue))
    try laptop.copyScript("website.py")
    try laptop.must(
      """
      set -e; dpkg -i /root/desktop.deb; whorl passkey enable; touch /run/site-orders
      fallocate -l 1G /swap; chmod 600 /swap; mkswap /swap; swapon /swap
      setsid python3 /opt/website.py >>/run/site-outcomes 2>&1 &
      setsid Xvfb :7 -ac >/dev/null 2>&1 &
      until DISPLAY=:7 xdotool getmouselocation; do sleep 1; done
      DISPLAY=:7 setsid openbox >/dev/null 2>&1 &
      systemctl --user -M alice@ set-environment DISPLAY=:7
      until grep -q ':1F40 ' /proc/net/tcp; do sleep 1; done
      """, within: 300)
    try laptop.waitForSecurityKey()
  }

  @Test func `in Chromium one touch chooses among accounts, and a refusal of Whorl's leaves another key working`()
    throws
  {
    try open(Self.chromium)
    for name in ["ann", "bea"] {
      try begin("register " + name)
      try touchReader()
      #expect(try outcome() == "registered \(name), credProtect 3")
    }
    try begin("sign-in")
    try press("sleep 2 key shift+Tab Down sleep 1")
    try touchReader()
    #expect(try outcome() == "signed in as ann, with PRF")

    // The user cancels the sheet, and only then plugs the other key in.
    try begin("register cai")
    try cancelSheet()
    try plugInOtherKey()
    try touchOtherKey()
    #expect(try outcome().hasPrefix("registered cai"))

    try begin("sign-in ann bea cai")
    try cancelSheet()
    try touchOtherKey()
    #expect(try outcome() == "signed in as cai")

    try begin("sign-in ann bea cai")
    // This time the prompt times out.
    try waitUntilSheetIsGone()
    try touchOtherKey()
    #expect(try outcome() == "signed in as cai")

    try laptop.must("whorl lock --user alice")
    try begin("sign-in cai")
    try touchOtherKey()
    #expect(try outcome() == "signed in as cai")
  }

  @Test func `Firefox uses Chromium's passkey, stops asking at a cancel, and leaves another key working`() throws {
    try open(Self.chromium)
    try begin("register ann")
    try touchReader()
    #expect(try outcome() == "registered ann, credProtect 3")

    try open(Self.firefox)
    try begin("sign-in ann")
    try touchReader()
    #expect(try outcome() == "signed in as ann, with PRF")

    let before = try prompts
    try begin("sign-in ann")
    try cancelSheet()
    #expect(try outcome() == "failed: NotAllowedError" && prompts == before + 1)

    // With two devices, Firefox first has the user choose one by a touch.
    try plugInOtherKey()
    try begin("register cai")
    try cancelSheet()
    for _ in 0..<2 { try touchOtherKey() }
    #expect(try outcome().hasPrefix("registered cai"))

    try begin("sign-in ann cai")
    for _ in 0..<2 { try touchReader() }
    #expect(try outcome() == "signed in as ann, with PRF")

    // Firefox keeps to a lone device. It finds a key that is plugged in later only at the next try.
    try laptop.must("systemctl stop other-key")
    try begin("sign-in cai")
    try plugInOtherKey()
    #expect(try laptop.run("sleep 5; test -e /run/key-blinks").status != 0)
    try cancelSheet()
    #expect(try outcome() == "failed: NotAllowedError")
    try begin("sign-in cai")
    for _ in 0..<2 { try touchOtherKey() }
    #expect(try outcome() == "signed in as cai")
  }

  // MARK: Steps

  private func open(_ browser: String) throws {
    try laptop.run("systemctl stop browser; systemctl reset-failed")
    try laptop.must("systemd-run -q -u browser -p StandardOutput=null --uid alice \(browser) http://localhost:8000")
  }

  /// Has the page start a ceremony, and waits for the sheet.
  private func begin(_ order: String) throws {
    try waitUntilSheetIsGone()
    try laptop.must(": >/run/site-outcomes; echo \(order) >/run/site-orders")
    try laptop.wait(for: "the sheet", within: 1200) {
      try laptop.run("sleep 0.2; pgrep -x whorl-sheet && DISPLAY=:7 xdotool getactivewindow getwindowname").status == 0
    }
  }

  private func outcome() throws -> String {
    try laptop.wait(for: "the ceremony's end", within: 300) { try laptop.run("test -s /run/site-outcomes").status == 0 }
    return try laptop.must("cat /run/site-outcomes").trimmed
  }

  /// How many requests for a passkey the daemon has logged.
  private var prompts: Int {
    get throws {
      try Int(laptop.run("journalctl --sync; journalctl -u whorld -o cat | grep -c 'with passkey'").output.trimmed) ?? 0
    }
  }

  private func press(_ commands: String) throws { try laptop.must("DISPLAY=:7 xdotool " + commands) }

  private func cancelSheet() throws {
    try press("sleep 2 key Escape")
    try waitUntilSheetIsGone()
  }

  private func waitUntilSheetIsGone() throws {
    try laptop.wait(for: "the sheet going", within: 900) {
      try laptop.run("sleep 0.5; pgrep -x whorl-sheet").status != 0
    }
  }

  private func touchReader() throws {
    try laptop.must("sleep 2")
    try laptop.wait(for: "the reader listening", within: 300) { laptop.reader.isInviting }
    try laptop.touch("alice")
  }

  private func plugInOtherKey() throws {
    try laptop.must(
      "systemd-run -q -u other-key /root/other-key; until [ $(fido2-token -L | wc -l) = 2 ]; do sleep 1; done")
  }

  private func touchOtherKey() throws {
    try laptop.wait(for: "the other key blinking", within: 300) { try laptop.run("rm /run/key-blinks").status == 0 }
  }
}
