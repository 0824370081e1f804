import Foundation
import Rig
import WhorlSystem

/// GDM with its real greeter. Each X server that it starts is an Xvfb.
struct GDM {
  let desktop: Desktop

  /// `session` is the command that a login runs.
  init(session: String, _ daemon: Desktop.Daemon = .whorld) throws {
    desktop = try Desktop(daemon)
    let system = desktop.system
    // With no graphics card, GDM waits 10 s and then starts Xorg, so put Xvfb in Xorg's place. GDM reads the display's
    // number from descriptor 3. The screen is 960 high, because on a lower one GTK finds no room for the list of
    // fingers in Settings.
    try system.write(
      "#!/bin/sh\nexec Xvfb -displayfd 3 -ac -noreset -screen 0 1024x960x24", to: "/usr/bin/Xorg", mode: 0o755)
    try system.write("[daemon]\nWaylandEnable=false", to: "/etc/gdm3/daemon.conf")
    try system.write("/usr/sbin/gdm3", to: "/etc/X11/default-display-manager")
    try system.must("rm /usr/share/xsessions/* /usr/share/wayland-sessions/*")
    try system.write(
      "[Desktop Entry]\nName=GNOME\nExec=\(session)\nDesktopNames=GNOME", to: "/usr/share/xsessions/gnome.desktop")
    try system.write(
      "[org.gnome.desktop.interface]\nenable-animations=false\n[org.gnome.desktop.session]\nidle-delay=uint32 0",
      to: "/usr/share/glib-2.0/schemas/99_test.gschema.override")
    try system.must("glib-compile-schemas /usr/share/glib-2.0/schemas; systemctl start gdm")
  }

  /// A program that fills the screen with the session's colour.
  static let window = "xclock -digital -strftime . -bg '#\(Desktop.sessionColour)' -geometry 1024x768+0+0"

  /// A property of the session at the seat; empty if none is active.
  func activeSession(_ property: String) throws -> String {
    try desktop.system.run(
      "loginctl show-session -P \(property) \"$(loginctl show-seat -P ActiveSession seat0)\" 2>/dev/null"
    )
    .output.trimmed
  }

  /// Waits until the active session is of this class, `greeter` or `user`, and points `desktop.display` at its
  /// X server.
  func look(at sessionClass: String) throws {
    try desktop.wait(for: "an active \(sessionClass) session with a display", within: 90) {
      guard try activeSession("Class") == sessionClass else { return false }
      let variables = try desktop.system.run(
        "for pid in $(cat /sys/fs/cgroup/user.slice/*/\(try activeSession("Scope"))/cgroup.procs); do tr '\\0' '\\n' </proc/$pid/environ; done"
      ).output.lines
      guard let display = variables.first(where: { $0.hasPrefix("DISPLAY=") }) else { return false }
      desktop.display = String(display.dropFirst("DISPLAY=".count))
      return true
    }
  }

  /// Returns the process ids of GDM's workers for a PAM service. There is one for each open conversation.
  func workers(of service: String) throws -> Set<String> {
    Set(try desktop.system.run("pgrep -f '^gdm-session-worker .pam/\(service)'").output.words)
  }

  /// Presses a key until the greeter or the lock screen has started a new conversation for the password.
  func openPrompt(with key: String) throws {
    let before = try workers(of: "gdm-password")
    try desktop.wait(for: "a password prompt", within: 90) {
      try desktop.input("key \(key) sleep 1.5")
      return try !workers(of: "gdm-password").isSubset(of: before)
    }
    sleep(1)
  }

  /// Picks alice, the only user, in the greeter's list.
  func pickUser() throws {
    try look(at: "greeter")
    try openPrompt(with: "Return")
  }
}
