import Foundation
import LaptopRig
import Rig
import WhorlSystem
import WhorlWire

/// A laptop on which alice's browser shows website.py, and another maker's security key is at hand.
struct SiteVisit {
  enum Browser: String {
    case chromium = "chromium --headless --disable-gpu --remote-debugging-port=0 --no-first-run"
    case firefox = "firefox-esr --headless"
  }

  private static let files = ["desktop.deb": "WHORL_TEST_DESKTOP_PACKAGE", "other-key": "WHORL_TEST_OTHER_KEY"]
    .compactMapValues(environmentValue)

  let laptop: EmulatedLaptop

  private init(on laptop: EmulatedLaptop) throws {
    self.laptop = laptop
    try laptop.copyScript("website.py")
    try laptop.must(
      """
      set -e; whorl passkey enable; touch /run/site-orders
      fallocate -l 1G /swap; chmod 600 /swap; mkswap /swap; swapon /swap
      setsid python3 /opt/website.py >>/run/site-outcomes 2>&1 &
      until grep -q ':1F40 ' /proc/net/tcp; do sleep 1; done
      """, within: 300)
    try laptop.waitForSecurityKey()
  }

  static func withSheet() throws -> SiteVisit {
    let laptop = try EmulatedLaptop.withWhorl(packages: files)
    try laptop.must(
      """
      set -e; dpkg -i /root/desktop.deb
      setsid Xvfb :7 -ac >/dev/null 2>&1 &
      until DISPLAY=:7 xdotool getmouselocation; do sleep 1; done
      DISPLAY=:7 setsid openbox >/dev/null 2>&1 &
      systemctl --user -M alice@ set-environment DISPLAY=:7
      """, within: 300)
    return try SiteVisit(on: laptop)
  }

  static func withLatestRelease() throws -> SiteVisit {
    let laptop = try EmulatedLaptop(
      packages: files.merging(["released.deb": (Sandbox.latestRelease ?? "") + "/whorl.deb"]) { $1 })
    try laptop.must("dpkg -i /root/released.deb && whorl enable --yes", within: 300)
    try laptop.must("systemd-run -q whorl enroll --user alice")
    try laptop.giveEnrolmentTouches()
    try laptop.console.logInWithPassword()
    return try SiteVisit(on: laptop)
  }

  func open(_ browser: Browser) throws {
    try laptop.run("systemctl stop browser; systemctl reset-failed")
    try laptop.must(
      "systemd-run -q -u browser -p StandardOutput=null --uid alice \(browser.rawValue) http://localhost:8000")
  }

  /// Has the page start a ceremony. website.py lists them.
  func order(_ ceremony: String) throws { try laptop.must(": >/run/site-outcomes; echo \(ceremony) >/run/site-orders") }

  /// Orders a ceremony, and waits for the sheet.
  func begin(_ ceremony: String) throws {
    try waitUntilSheetIsGone()
    try order(ceremony)
    try laptop.wait(for: "the sheet", within: 1200) {
      try laptop.run("sleep 0.2; pgrep -x whorl-sheet && DISPLAY=:7 xdotool getactivewindow getwindowname").status == 0
    }
  }

  func outcome() throws -> String {
    try laptop.wait(for: "the ceremony's end", within: 300) { try laptop.run("test -s /run/site-outcomes").status == 0 }
    return try laptop.must("cat /run/site-outcomes").trimmed
  }

  /// How many sign-ins the daemon has logged.
  var signIns: Int {
    get throws {
      try Int(
        laptop.run("journalctl --sync; journalctl -u whorld -o cat | grep -c '^sign in with passkey'").output.trimmed)
        ?? 0
    }
  }

  func press(_ commands: String) throws { try laptop.must("DISPLAY=:7 xdotool " + commands) }

  func cancelSheet() throws {
    try press("sleep 2 key Escape")
    try waitUntilSheetIsGone()
  }

  func waitUntilSheetIsGone() throws {
    try laptop.wait(for: "the sheet going", within: 900) {
      try laptop.run("sleep 0.5; pgrep -x whorl-sheet").status != 0
    }
  }

  func touchReader(with finger: String = "alice") throws {
    try laptop.must("sleep 2")
    try laptop.wait(for: "the reader listening", within: 900) { laptop.reader.isInviting }
    try laptop.touch(finger)
  }

  func plugInOtherKey() throws {
    try laptop.must(
      "systemd-run -q -u other-key /root/other-key; until [ $(fido2-token -L | wc -l) = 2 ]; do sleep 1; done")
  }

  func touchOtherKey() throws {
    try laptop.wait(for: "the other key blinking", within: 300) { try laptop.run("rm /run/key-blinks").status == 0 }
  }
}
