import WhorlCSystem
import WhorlPAMProbe
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// The PAM stacks that a lock screen may be using. `whorl lock-screen` unlocks the screen without going through the
/// locker's PAM, so it may do that only if a match would satisfy every one of these stacks.
struct LockerStacks {
  let services: [String]

  /// Finds the stacks of the locker `name`. `arguments` are the locker's command-line arguments.
  init(ofLocker name: String, arguments: [String]) {
    let folders = PAMFolders.system
    switch name {
    case "xsecurelock":
      // xsecurelock's default service is chosen when it is built: common-auth on Debian, and system-auth elsewhere.
      let defaults = ["xsecurelock", "common-auth", "system-auth"].filter(folders.hasService)
      services = environmentValue("XSECURELOCK_PAM_SERVICE").map { [$0] } ?? defaults
    case "hyprlock":
      let named = Self.servicesInHyprlockSettings(arguments: arguments)
      services = (named.isEmpty ? [name] : named).map { folders.hasService($0) ? $0 : "su" }
    default: services = [name]
    }
  }

  /// The stacks through which GNOME's and KDE's lock screens take a finger. Plasma 5 has only `kde`. `desktop` is `XDG_CURRENT_DESKTOP`.
  init(ofDesktop desktop: String?) {
    let known = [("GNOME", ["gdm-fingerprint", "gdm-password"]), ("KDE", ["kde-fingerprint", "kde"])]
    let names = (desktop ?? "").split(separator: ":").map(String.init)
    let running = known.filter { names.contains($0.0) }
    services = (running.isEmpty ? known : running).compactMap { $0.1.first(where: PAMFolders.system.hasService) }
  }

  /// True if a finger alone can satisfy every stack. False if one takes no finger, or also needs another factor.
  var takeFingerAlone: Bool { !services.isEmpty && placements.allSatisfy(\.mayOpenByFingerAlone) }

  /// Runs the stacks' guards, such as pam_nologin and pam_succeed_if, as the locker itself would. Returns true if a
  /// match would then satisfy every stack.
  func guardsAllowTouch() -> Bool {
    guard !services.isEmpty, let name = getpwuid(getuid())?.pointee.pw_name else { return false }
    let probe = ModuleProbe(about: String(cString: name))
    return placements.allSatisfy { placement in
      placement.opensByFingerAlone { [service = placement.stack.service] rule in
        // Assume success for a module that is unsafe to run, such as pam_faillock. The daemon reads that tally itself.
        rule.isSafeToAsk ? probe.status(of: rule, as: service) : .success
      }
    }
  }

  private var placements: [FingerPlacement] { services.map { FingerPlacement(in: PAMStack(of: $0)) } }

  /// Returns the values of `auth:pam:module` in hyprlock's settings, whether the key is written in full or in sections.
  private static func servicesInHyprlockSettings(arguments: [String]) -> [String] {
    let folder = environmentValue("XDG_CONFIG_HOME") ?? (environmentValue("HOME") ?? "") + "/.config"
    let named = arguments.drop { $0 != "-c" && $0 != "--config" }.dropFirst().first
    return (Files.text(named ?? folder + "/hypr/hyprlock.conf")?.lines ?? []).compactMap { line in
      let parts = line.prefix { $0 != "#" }.split(separator: "=", maxSplits: 1).map(\.trimmed)
      return parts.count == 2 && ["module", "pam:module", "auth:pam:module"].contains(parts[0]) ? parts[1] : nil
    }
  }
}
