import WhorlWire

/// What kind of program is asking. The rules of presence and of sharing the reader depend on it.
package enum HostKind: Sendable {
  /// The CLI and the library.
  case program
  /// sudo, su and doas.
  case elevation
  case polkit
  /// login and the greeters.
  case login
  case locker
  /// The daemon's own check of a password.
  case passcodeCheck
  case other

  private static let services: [String: (kind: HostKind, mode: Mode)] = [
    "sudo": (.elevation, .together), "sudo-i": (.elevation, .together), "sudo-rs": (.elevation, .together),
    "su": (.elevation, .together), "su-l": (.elevation, .together), "su-rs": (.elevation, .together),
    "doas": (.elevation, .together),
    "polkit-1": (.polkit, .together), "login": (.login, .together),
    "swaylock": (.locker, .askFirst), "i3lock": (.locker, .askFirst), "hyprlock": (.locker, .askFirst),
    "xscreensaver": (.locker, .askFirst), "cinnamon-screensaver": (.locker, .askFirst),
    "lightdm": (.login, .askFirst), "sddm": (.login, .askFirst), "greetd": (.login, .askFirst),
    "plasmalogin": (.login, .askFirst),
    "gdm-password": (.login, .passwordOnly), "gdm-fingerprint": (.login, .fingerOnly),
    "kde": (.locker, .passwordOnly), "kde-fingerprint": (.locker, .fingerOnly),
    lockScreenService: (.locker, .fingerOnly), passcodeService: (.passcodeCheck, .off),
  ]

  /// The programs that do not simply use the service of their own name.
  private static let servicesOfPrograms = [
    "sudo": ["sudo", "sudo-i"], "sudo.ws": ["sudo", "sudo-i"], "sudo-rs": ["sudo", "sudo-i"],
    "su": ["su", "su-l"], "su-rs": ["su", "su-l"], "polkit-agent-helper-1": ["polkit-1"],
    "gdm-session-worker": ["gdm-password", "gdm-fingerprint"], "sddm-helper": ["sddm"],
    "kscreenlocker_greet": ["kde", "kde-fingerprint"],
  ]

  /// Programs that run only while they have a screen locked. Few of them tell logind.
  package static let lockerPrograms = [
    "i3lock", "swaylock", "swaylock-plugin", "hyprlock", "gtklock", "waylock", "xsecurelock", "slock", "xlock", "alock",
    "xtrlock", "physlock", "xscreensaver-gfx", "xscreensaver-auth", "kscreenlocker_greet", "mate-screensaver-dialog",
    "xfce4-screensaver-dialog", "cinnamon-screensaver-pam-helper",
  ]

  /// xsecurelock runs PAM in this helper.
  private static let lockerHelper = "authproto_pam"

  package static var serviceNames: [String] { Array(services.keys) }

  /// The CLI and the library name no service.
  package init(service: String) { self = service.isEmpty ? .program : Self.services[service]?.kind ?? .other }

  package init(fileName: String) {
    let isLocker = Self.lockerPrograms.contains(fileName) || fileName == Self.lockerHelper
    self = isLocker ? .locker : Self.services(ofProgram: fileName).first.flatMap { Self.services[$0]?.kind } ?? .other
  }

  /// The PAM services that a program with this file name may be running.
  package static func services(ofProgram fileName: String) -> [String] { servicesOfPrograms[fileName] ?? [fileName] }

  package static func automaticMode(for service: String) -> Mode {
    services[service]?.mode ?? (service.hasSuffix("-fingerprint") || service == "fingerprint-auth" ? .fingerOnly : .off)
  }

  /// True for the kinds that must never get a touch that was meant for the lock screen.
  package var yieldsToLockScreen: Bool { self == .program || self == .elevation || self == .polkit }
}
