/// How pam_whorl.so behaves in a host.
package enum Mode: UInt8, Sendable, CaseIterable, WireValue {
  case auto, together, askFirst, fingerFirst, fingerOnly, passwordOnly, off

  package var name: String {
    switch self {
    case .auto: "auto"
    case .together: "together"
    case .askFirst: "ask-first"
    case .fingerFirst: "finger-first"
    case .fingerOnly: "finger-only"
    case .passwordOnly: "password-only"
    case .off: "off"
    }
  }

  package var mayScan: Bool { self != .off && self != .passwordOnly }

  package init?(name: String) {
    guard let mode = Self.allCases.first(where: { $0.name.hasSameBytes(as: name) }) else { return nil }
    self = mode
  }
}

/// The name of the PAM service, and of the helper program, through which the daemon checks passwords. That service is
/// never given the reader.
package let passcodeService = "whorl-passcode"

/// The service under which `whorl lock-screen` asks for a finger.
package let lockScreenService = "whorl-lock-screen"

/// The environment variable that is set for a locker while `whorl lock-screen` listens for a finger beside it.
package let lockScreenVariable = "WHORL_LOCK_SCREEN"
