/// Something that a user can switch their finger on or off for. While a use is off, it takes the password.
package enum Use: UInt8, Sendable, CaseIterable, WireValue {
  case unlock, admin, apps, secrets, keys, passkeys

  /// The name on the command line and in the daemon's file.
  package var name: String {
    switch self {
    case .unlock: "unlock"
    case .admin: "admin"
    case .apps: "apps"
    case .secrets: "secrets"
    case .keys: "keys"
    case .passkeys: "passkeys"
    }
  }
}

package struct UseReport: Sendable, WireRecord {
  package let use: Use
  package let isOn: Bool
  /// The PAM services of this use in which whorl.conf allows no finger, whatever the user chooses.
  package let barredServices: [String]

  package init(_ use: Use, isOn: Bool, barredServices: [String]) {
    self.use = use
    self.isOn = isOn
    self.barredServices = barredServices
  }

  package init(fields: inout WireReader) throws(WireError) {
    self.init(try fields.next(), isOn: try fields.next(), barredServices: try fields.next())
  }

  package func writeFields(to writer: WireWriter) { writer.put(use).put(isOn).put(barredServices) }
}

extension Refusal {
  /// The finger is off for this use. The cause is one that every client of protocol 2 knows.
  package init(switchedOff use: Use) { self.init(.passwordRequired, use.name) }

  package var isSwitchedOff: Bool { cause == .passwordRequired && !detail.isEmpty }
}
