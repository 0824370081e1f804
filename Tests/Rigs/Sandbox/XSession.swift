import Foundation
import WhorlBus
import WhorlSystem
import WhorlWire

/// A bare X session of alice's in a sandbox: Openbox, a session bus and AT-SPI.
package final class XSession {
  package static let variables =
    "DISPLAY=:7 XDG_RUNTIME_DIR=/run/user/4001 DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/4001/bus"

  package let sandbox: Sandbox
  package let sheet: AccessibleProgram
  package let settings: AccessibleProgram
  private let bus: Bus

  /// `interface` holds settings of GNOME's schema of that name, such as `color-scheme='prefer-dark'`.
  package init(in sandbox: Sandbox, interface: [String] = []) throws {
    self.sandbox = sandbox
    try sandbox.startDisplay()
    try sandbox.write(
      (["[org.gnome.desktop.interface]"] + interface).joined(separator: "\n"),
      to: "/usr/share/glib-2.0/schemas/99_test.gschema.override")
    try sandbox.write(
      "[Settings]\ngtk-font-name=Cantarell 11\ngtk-enable-animations=0", to: "/etc/xdg/gtk-4.0/settings.ini")
    try sandbox.must(
      """
      set -e; install -d -m 700 -o alice /run/user/4001; glib-compile-schemas /usr/share/glib-2.0/schemas
      find /usr/share/dbus-1/services -type f ! -name 'org.a11y.*' -delete
      """)
    let export = "export \(Self.variables); "
    try sandbox.start(
      export + "exec dbus-daemon --session --address=$DBUS_SESSION_BUS_ADDRESS --print-address", as: "alice"
    )
    .expect("unix:")
    try sandbox.start(export + "exec openbox --startup 'echo managing'", as: "alice").expect("managing")
    bus = try sandbox.accessibilityBus()
    sheet = AccessibleProgram("org.whorl.Sheet", on: bus)
    settings = AccessibleProgram("org.whorl.Settings", on: bus)
  }

  deinit { bus.close() }

  /// Starts a script of alice's in the session.
  @discardableResult package func start(_ script: String, onTerminal: Bool = false) throws -> Program {
    try sandbox.start("export \(Self.variables); cd; " + script, as: "alice", onTerminal: onTerminal)
  }

  /// Runs xdotool's commands.
  package func input(_ commands: String) throws { try sandbox.must("DISPLAY=:7 xdotool " + commands) }

  package func saveScreenshot(_ name: String) throws { try sandbox.saveScreenshot(name, of: ":7") }
}

extension Sandbox {
  /// Installs a copy of a program as the app Notes, at /usr/bin/notes.
  package func installNotes(from program: String = "/usr/bin/whorl") throws {
    try must("cp \(program) /usr/bin/notes")
    try write(
      "[Desktop Entry]\nType=Application\nName=Notes\nIcon=accessories-text-editor\nExec=notes %U",
      to: "/usr/share/applications/org.example.Notes.desktop")
  }
}
