import WhorlReaderProtocol

/// Decides whether a USB device's verdict on a print is believed. A device that has a reader's ids can claim any match,
/// so belief rests on its port, and on who was there when it was plugged in. This does no I/O.
package struct PortTrust: Equatable, Sendable {
  package enum Belief: Sendable {
    case believed
    /// The device is believed once the print's owner has typed the password.
    case afterPassword
    /// The print belongs to a built-in reader, and this device is not that.
    case never
  }

  /// The port at which a print was enrolled or first matched.
  package struct Home: Equatable, Sendable {
    package let port: String
    package let isFixed: Bool

    /// For a print from a removable reader, which may be plugged in anywhere.
    static let anywhere = Home(port: "", isFixed: false)

    package init(port: String, isFixed: Bool) {
      self.port = port
      self.isFixed = isFixed
    }
  }

  /// The users who answer for one plugged-in device.
  package struct Witnesses: Equatable, Sendable {
    /// The user whose screen was open when the device appeared.
    package var present: UInt32?
    /// The users who have typed their password since.
    package var withPassword: Set<UInt32> = []

    package init() {}
  }

  /// By the print's digest. A print that fprintd or Whorl 0.2 made has none at first.
  package var homes: [String: Home] = [:]
  /// By `USBAttachment.plugging`, which means something only in `boot`.
  package var witnesses: [Int64: Witnesses] = [:]
  package var boot = ""

  package init() {}

  package func belief(in device: USBAttachment, about print: String, of uid: UInt32?) -> Belief {
    let home = homes[print]
    // An update of the firmware can change what it says of a port, so the print's own port is never ruled out.
    if home?.isFixed == true, device.kind != .fixed, home?.port != device.port { return .never }
    if home?.port == device.port, device.kind != .removable { return .believed }
    // Nobody can plug a device into a fixed port, so a print that has no home yet is believed from any.
    if home == nil, device.kind == .fixed { return .believed }
    // A device can drop off the bus and return once the screen is open. So that is enough only for a print whose reader
    // is expected to come and go.
    let wasPresent = home == .anywhere && uid != nil && witnesses[device.plugging]?.present == uid
    return wasPresent || hasPassword(of: uid, for: device) ? .believed : .afterPassword
  }

  /// True if the user's password would make this device believed, or let its next match bind the print to it.
  package func wantsPassword(for device: USBAttachment, about print: String, of uid: UInt32?) -> Bool {
    switch belief(in: device, about: print, of: uid) {
    case .never: false
    case .afterPassword: true
    case .believed: device.kind != .removable && homes[print] != home(at: device) && !hasPassword(of: uid, for: device)
    }
  }

  /// A match after the password binds the print, or moves it to another fixed port, as after a repair. `siblings` are the
  /// user's prints for that reader. Those with the same home go along, so that an unused finger is not left unbound.
  package mutating func recordMatch(of print: String, siblings: [String], at device: USBAttachment, by uid: UInt32?) {
    let old = homes[print]
    guard device.kind != .removable || old == nil, hasPassword(of: uid, for: device),
      belief(in: device, about: print, of: uid) == .believed
    else { return }
    for digest in [print] + siblings where homes[digest] == old { homes[digest] = home(at: device) }
  }

  /// An enrolment has taken the password, or root.
  package mutating func recordEnrolment(of print: String, at device: USBAttachment, by uid: UInt32?) {
    homes[print] = home(at: device)
    if let uid { witnesses[device.plugging, default: Witnesses()].withPassword.insert(uid) }
  }

  private func home(at device: USBAttachment) -> Home {
    device.kind == .removable ? .anywhere : Home(port: device.port, isFixed: device.kind == .fixed)
  }

  private func hasPassword(of uid: UInt32?, for device: USBAttachment) -> Bool {
    uid.map { witnesses[device.plugging]?.withPassword.contains($0) == true } ?? false
  }
}
