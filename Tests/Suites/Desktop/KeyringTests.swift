import Foundation
import Rig
import Testing
import WhorlSystem

/// The real GNOME Keyring and KWallet, behind each real login program.
@Suite(.needsDesktops) struct KeyringTests {
  /// The first session creates the keyrings, and the second stores an item in each keyring. Every session reports what it can read, and logs out.
  private static let session = """
    #!/bin/sh
    exec >/dev/null 2>>~/errors
    export QT_QPA_PLATFORM=offscreen DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/4001/bus
    /usr/share/libpam-kwallet-common/pam_kwallet_init
    sleep 3
    wallet() { busctl --user --timeout=10 call org.kde.kwalletd6 /modules/kwalletd6 org.kde.KWallet "$@" | cut -d' ' -f2; }
    handle=$(wallet open sxs kdewallet 0 test)
    if [ -e ~/created ] && [ ! -e ~/stored ]; then
      printf gnome-item | timeout 10 secret-tool store --label=test key test
      wallet writePassword issss "$handle" folder key kde-item test
      wallet sync is "$handle" test
      touch ~/stored
    fi
    { timeout 10 secret-tool lookup key test; wallet readPassword isss "$handle" folder key test | tr -d '"'; } >~/reading
    touch ~/created
    mv ~/reading ~/read
    """

  /// The PAM rules for keyrings that the manual says to add where a stack lacks them.
  private static let keyringLines = """
    auth optional pam_gnome_keyring.so
    auth optional pam_kwallet5.so
    session optional pam_gnome_keyring.so auto_start
    session optional pam_kwallet5.so auto_start force_run
    """

  /// Checks that a login by finger opens both keyrings. `logIn` gets the password to type, or nil if it should only go
  /// as far as the prompt for a finger.
  private func check(on desktop: Desktop, isSimulated: Bool = false, logIn: (String?) throws -> Void) throws {
    func read(password: String?) throws -> String {
      try desktop.system.must("rm -f /home/alice/read")
      try logIn(password)
      if password == nil {
        if isSimulated { try desktop.system.must("whorl sim match") } else { try desktop.reader.touch("alice") }
      }
      try desktop.wait(for: "the session's report", within: 90) { desktop.system.read("/home/alice/read") != nil }
      try desktop.system.run("loginctl terminate-user alice")
      try desktop.wait(for: "the end of alice's processes") {
        try desktop.system.run("sleep 1; pkill -KILL -u alice").status == 1
      }
      return desktop.system.text("/home/alice/read").trimmed
    }
    try desktop.system.write(Self.session, to: "/usr/local/bin/session", mode: 0o755)
    _ = try read(password: "alice-secret")
    let stored = try read(password: "alice-secret")
    let log = try desktop.logLines("wallet") + desktop.logLines("gkr") + [desktop.system.text("/home/alice/errors")]
    try #require(stored == "gnome-itemkde-item", "\(log)")
    try desktop.system.must("whorl keyring enable --unencrypted-disk --user alice", input: "alice-secret\n")
    #expect(try read(password: nil) == "gnome-itemkde-item")
  }

  @Test func `after a login by finger at GDM both are open, and without the kept password neither is`() throws {
    let screen = try GDMLoginScreen()
    let desktop = screen.desktop
    let kwallet = Self.keyringLines.lines.filter { $0.contains("kwallet") }.joined(separator: "\n")
    for service in ["gdm-password", "gdm-fingerprint"] {
      try desktop.system.must("echo '\(kwallet)' >>/etc/pam.d/" + service)
    }
    func logIn(_ password: String?) throws {
      if desktop.system.read("/home/alice/created") != nil { try desktop.system.must("systemctl restart gdm") }
      try screen.gdm.pickUser()
      if let password { try desktop.type(password) }
    }
    try check(on: desktop, logIn: logIn)

    try desktop.system.must(
      "whorl keyring disable --user alice; rm /home/alice/read")
    try logIn(nil)
    try desktop.reader.touch("alice")
    try desktop.wait(for: "the session's report", within: 90) { desktop.system.read("/home/alice/read") != nil }
    #expect(!desktop.system.text("/home/alice/read").contains("item"))
  }

  @Test func `GDM's lock screen does not get the kept password`() throws {
    let enable = "echo alice-secret | whorl keyring enable --unencrypted-disk --user alice"
    let screen = GNOMELockScreen(session: try GNOMESession(preparedBy: enable))
    try screen.checkWrongFingerThenRight()
    #expect(try screen.desktop.logLines("release login password: success").count == 1)
  }

  @Test func `after a login by finger at the console both are open`() throws {
    let desktop = try Desktop()
    try desktop.system.must("echo '\(Self.keyringLines)' >>/etc/pam.d/login; usermod -s /usr/local/bin/session alice")
    // Use the simulator: a container has no virtual console, and only the simulator may serve login on
    // another terminal.
    _ = try desktop.system.addVirtualReader(whorldFlags: "--simulator --ignore-presence")
    try desktop.system.must(
      """
      set -e; sed -i '/^Environment/d; s/^RuntimeDirectory=.*/ReadWritePaths=\\/run\\/whorl/' /run/systemd/system/whorld.service.d/test.conf
      systemctl daemon-reload; systemctl restart whorld; whorl sim enrolled on --user alice
      """)
    // script(1) gives login a terminal inside the container, but ends if login hangs that terminal up or is the last to
    // close it. So take away login's right to hang up, and keep the terminal open with a sleep.
    let command = "setsid sleep 600 & exec setpriv --bounding-set -sys_tty_config login alice"
    try check(on: desktop, isSimulated: true) { password in
      let login = try desktop.system.start("exec script -qc '\(command)' /dev/null", onTerminal: true).expect(
        invitation)
      if let password { login.type(password + "\n") }
    }
  }

  @Test func `after a login by finger at greetd both are open`() throws {
    let desktop = try Desktop()
    try desktop.system.write(
      "[terminal]\nvt = \"none\"\n[default_session]\ncommand = \"env SHELL=/bin/sh script -qc '/usr/sbin/agreety --cmd /usr/local/bin/session' /dev/null\"\nuser = \"_greetd\"",
      to: "/etc/greetd/config.toml")
    // Add force_run for pam_kwallet5, because agreety does not say that its session is graphical.
    try desktop.system.must("sed -i '/session.*kwallet/s/$/ force_run/' /etc/pam.d/greetd")
    // Run greetd with no controlling terminal, as systemd does.
    let greeter = try desktop.system.start("exec script -qc 'setsid --wait greetd' /dev/null", onTerminal: true)
    try check(on: desktop) { password in
      try greeter.expect("login: ", within: 60).type("alice\n")
      try greeter.expect("Password").type((password ?? "") + "\n")
    }
  }

  @Test func `after a login by finger at SDDM both are open`() throws {
    let desktop = try Desktop()
    let system = desktop.system
    try system.write(
      "#!/bin/sh\nwhile [ $1 != -displayfd ]; do shift; done; exec Xvfb :5 $1 $2 -ac -screen 0 1024x768x24",
      to: "/usr/local/bin/X", mode: 0o755)
    try system.write(
      "[General]\nGreeterEnvironment=QT_QUICK_BACKEND=software\n[Theme]\nCurrent=maui\n[X11]\nServerPath=/usr/local/bin/X",
      to: "/etc/sddm.conf")
    try system.must("rm /usr/share/xsessions/* /usr/share/wayland-sessions/*")
    try system.write("[Desktop Entry]\nName=Test\nExec=/usr/local/bin/session", to: "/usr/share/xsessions/test.desktop")
    try system.write("[Last]\nUser=alice", to: "/var/lib/sddm/state.conf")
    // SDDM waits for logind to find a graphics card, which /dev/null stands in for.
    try system.write("I:1\nG:seat\nG:master-of-seat\nQ:seat\nQ:master-of-seat\nV:1", to: "/run/udev/data/c1:3")
    for tag in ["seat", "master-of-seat"] { try system.write("", to: "/run/udev/tags/\(tag)/c1:3") }
    try system.must("echo /usr/bin/sddm >/etc/X11/default-display-manager; systemctl restart systemd-logind")
    desktop.display = ":5"
    try check(on: desktop) { password in
      let greeters = try desktop.logLines("Message received from greeter: Connect").count
      try system.must("systemctl restart sddm")
      try desktop.wait(for: "the greeter", within: 60) {
        try desktop.logLines("Message received from greeter: Connect").count > greeters
      }
      try desktop.input("sleep 4 mousemove 500 400 sleep 1")
      try desktop.type(password ?? "")
    }
  }
}
