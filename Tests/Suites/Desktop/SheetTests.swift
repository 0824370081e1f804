import Foundation
import Rig
import Testing
import WhorlSystem

/// A Wayland desktop with whorl-desktop installed, and with a full-screen terminal that has the keyboard.
struct WaylandSession {
  enum Kind: CaseIterable { case gnome, kde, sway }

  let desktop: Desktop
  let sheet: AccessibleProgram
  let settings: AccessibleProgram
  private let kind: Kind

  init(_ kind: Kind) throws {
    self.kind = kind
    desktop = try Desktop()
    let system = desktop.system
    try system.copyPackage(from: "WHORL_TEST_DESKTOP_PACKAGE", to: "/root/desktop.deb")
    try system.must("dpkg -i /root/desktop.deb", within: 120)
    try system.installNotes()
    let terminal = """
      #!/bin/sh
      systemctl --user import-environment WAYLAND_DISPLAY
      exec foot --fullscreen --override=colors.background=\(Desktop.sessionColour) sh -c 'stty -icanon; exec cat >~/typed'
      """
    try system.write(terminal, to: "/usr/local/bin/terminal", mode: 0o755)
    try desktop.input("mousemove 900 700")
    switch kind {
    case .gnome:
      let script = """
        #!/bin/sh
        gnome-shell --nested --wayland --no-x11 --wayland-display wayland-0 &
        until [ "$(busctl --user get-property org.gnome.Shell /org/gnome/Shell org.gnome.Shell OverviewActive)" = 'b true' ]; do sleep 1; done
        sleep 3; busctl --user set-property org.gnome.Shell /org/gnome/Shell org.gnome.Shell OverviewActive b false
        WAYLAND_DISPLAY=wayland-0 terminal
        """
      try system.write(script, to: "/usr/local/bin/session", mode: 0o755)
      try desktop.startSession("/usr/local/bin/session", environment: ["MUTTER_DEBUG_DUMMY_MODE_SPECS=1024x768"])
    case .kde:
      try desktop.startSession(
        "kwin_wayland --x11-display :1 --width 1024 --height 768 terminal",
        environment: ["KWIN_COMPOSE=Q", "QT_QUICK_BACKEND=software"])
    case .sway:
      try system.write("xwayland disable\nexec terminal", to: "/etc/sway/config")
      try desktop.startSession("sway", environment: ["WLR_BACKENDS=x11", "WLR_RENDERER=pixman"])
    }
    let bus = try system.accessibilityBus()
    sheet = AccessibleProgram("org.whorl.Sheet", on: bus)
    settings = AccessibleProgram("org.whorl.Settings", on: bus)
    // Plasma's own notifications need its whole shell, so mako shows them under KWin too.
    if kind != .gnome { try start("mako --layer overlay") }
  }

  /// Starts a program as the desktop does, through the user's service manager.
  @discardableResult func start(_ command: String) throws -> Program {
    try desktop.system.start(
      "XDG_RUNTIME_DIR=/run/user/4001 exec systemd-run -q --user --wait --pipe " + command, as: "alice")
  }

  func saveScreenshot(_ state: String) throws {
    try desktop.system.saveScreenshot("\(kind)-\(state)", of: desktop.display)
  }
}

@Suite(.needsDesktops) struct SheetTests {
  @Test(arguments: WaylandSession.Kind.allCases)
  func `over a full-screen app and beside another banner, the sheet takes a touch or the password`(
    kind: WaylandSession.Kind
  ) throws {
    let session = try WaylandSession(kind)
    let (desktop, sheet) = (session.desktop, session.sheet)
    sleep(2)
    try session.start("notify-send --urgency critical 'Another banner'").finish()
    let touched = try session.start("notes auth --reason 'Open the diary'")
    try sheet.expect("Notes: Confirm that it is you", "The reader is waiting")
    try session.saveScreenshot("waiting")
    try desktop.miss()
    try sheet.expect("No match")
    try desktop.reader.touch("alice")
    #expect(try touched.finish().status == 0)
    try desktop.wait(for: "the sheet's exit") { try desktop.processes(named: "whorl-sheet").isEmpty }

    try session.start("gsettings set org.gnome.desktop.interface color-scheme prefer-dark").finish()
    try session.start("gsettings set org.gnome.desktop.interface text-scaling-factor 1.25").finish()
    let typed = try session.start("notes auth --reason 'Open the diary'")
    try sheet.expect("The reader is waiting")
    try desktop.input("sleep 1.5 type --delay 30 alice-")
    try desktop.miss()
    try session.saveScreenshot("miss-dark-large")
    try desktop.type("secret")
    #expect(try typed.finish().status == 0 && desktop.system.text("/home/alice/typed") == "")
  }

  @Test func `on GNOME nothing is scanned behind another window, and the banner leads back to the sheet`() throws {
    let session = try WaylandSession(.gnome)
    let (desktop, sheet) = (session.desktop, session.sheet)
    let auth = try session.start("notes auth --reason 'Open the diary'")
    try sheet.expect("The reader is waiting")
    try session.start("terminal")
    try desktop.wait(for: "the reader closing") { !desktop.reader.isOpen }
    sleep(3)
    try session.saveScreenshot("covered")
    #expect(!desktop.reader.isOpen)
    // The first click is for GNOME's own banner about the missing display manager, behind which Whorl's is queued.
    try desktop.input("mousemove 510 70 sleep 0.5 click 1 sleep 2")
    try session.saveScreenshot("banner")
    #expect(!desktop.reader.isOpen)
    try desktop.input("mousemove 512 72 sleep 0.5 click 1")
    try sheet.expect("The reader is waiting")
    try desktop.reader.touch("alice")
    #expect(try auth.finish().status == 0)

    try session.start("whorl-settings")
    try session.settings.expect("Right index finger")
    try session.saveScreenshot("settings")
    try session.settings.press("History")
    try session.settings.expect("Notes · approved by finger")
  }

  @Test func `after whorl setup, GNOME's programs reach Whorl's agent, and it reaches GNOME's`() throws {
    let session = try GNOMESession()
    let (gdm, desktop) = (session.gdm, session.desktop)
    try desktop.system.must("ssh-keygen -q -t ed25519 -N '' -C older -f ~/older", as: "alice")
    try desktop.system.openVault()
    let setup = try desktop.system.start(
      "XDG_RUNTIME_DIR=/run/user/4001 exec systemd-run -q --user --wait --pipe whorl setup --yes", as: "alice")
    try setup.expect("Now try it")
    try desktop.reader.touch("alice")
    try setup.expect("whorl-lock-screen.desktop").expect("All set")

    try desktop.system.must("loginctl terminate-user alice; sleep 3; systemctl restart gdm")
    try gdm.pickUser()
    try desktop.reader.touch("alice")
    try desktop.wait(for: "the lock screen's helper", within: 90) { try !desktop.processes(named: "whorl").isEmpty }
    // The programs that the user starts are children of the shell.
    let shell = "$(tr '\\0' '\\n' </proc/$(pgrep -u alice -x gnome-shell)/environ | grep ^SSH_AUTH_SOCK=)"
    let variable = try desktop.system.must("echo " + shell).trimmed
    #expect(variable == "SSH_AUTH_SOCK=" + Sandbox.agentSocket)
    // GNOME's agent starts an ssh-agent at its first request, and on a busy machine fails that request instead of waiting.
    try desktop.wait(for: "GNOME's agent") {
      try desktop.system.must("SSH_AUTH_SOCK=/run/user/4001/gcr/ssh ssh-add -l || true", as: "alice")
        .contains("no identities")
    }
    let keys = try desktop.system.must(
      "export \(variable); ssh-add -q ~/older; ssh-add -L | cut -d ' ' -f 3", as: "alice")
    let manager = try desktop.system.must(
      "XDG_RUNTIME_DIR=/run/user/4001 systemctl --user show-environment | grep AGENT", as: "alice")
    let log = try desktop.logLines("agent").suffix(20).joined(separator: "\n")
    #expect(keys.words.sorted() == ["older", "ssh"], "\(manager)\(log)")
  }
}
