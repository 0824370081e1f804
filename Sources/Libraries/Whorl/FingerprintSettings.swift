import WhorlSystem
import WhorlWire

/// Sends the user to where fingers are enrolled.
public enum FingerprintSettings {
  /// The result of trying to open the settings.
  public enum Result: Sendable, Equatable {
    /// The desktop's settings have been started.
    case opened
    /// The desktop has no settings that Whorl can open. Show this text, which tells the user to run `whorl enroll`.
    case instructions(String)
  }

  /// Opens GNOME's or KDE's user settings.
  @discardableResult public static func open() -> Result {
    let panels = ["GNOME": ["gnome-control-center", "user-accounts"], "KDE": ["systemsettings", "kcm_users"]]
    for desktop in environmentValue("XDG_CURRENT_DESKTOP")?.split(separator: ":") ?? [] {
      guard let command = panels[String(desktop)], let child = try? Subprocess(command) else { continue }
      startThread { child.wait() }
      return .opened
    }
    return .instructions(tr("To add a finger, run this in a terminal: whorl enroll"))
  }
}
