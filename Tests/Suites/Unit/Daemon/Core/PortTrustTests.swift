import Testing
import WhorlCore
import WhorlReaderProtocol
import WhorlStorage

/// Which device is believed about which print.
struct PortTrustTests {
  private static let alice: UInt32 = 1000
  private static let builtIn = USBAttachment(port: "1", kind: .fixed, plugging: 1)
  private static let otherFixed = USBAttachment(port: "2", kind: .fixed, plugging: 2)
  private static let undescribed = USBAttachment(port: "3", kind: .undescribed, plugging: 3)
  private static let dock = USBAttachment(port: "4", kind: .removable, plugging: 4)

  private var trust = PortTrust()

  /// The beliefs in devices that have just been plugged into the four ports, with nobody there.
  private func beliefs(about print: String) -> [PortTrust.Belief] {
    [Self.builtIn, Self.otherFixed, Self.undescribed, Self.dock].map {
      trust.belief(in: USBAttachment(port: $0.port, kind: $0.kind, plugging: 99), about: print, of: Self.alice)
    }
  }

  private mutating func typePassword(beside device: USBAttachment, as uid: UInt32 = alice) {
    trust.witnesses[device.plugging, default: .init()].withPassword.insert(uid)
  }

  @Test mutating func `a print is believed without a password only from its own port inside the computer`() {
    for device in [Self.builtIn, Self.undescribed, Self.dock] {
      trust.recordEnrolment(of: device.port, at: device, by: Self.alice)
    }
    #expect(beliefs(about: Self.builtIn.port) == [.believed, .afterPassword, .never, .never])
    #expect(beliefs(about: Self.undescribed.port) == [.afterPassword, .afterPassword, .believed, .afterPassword])
    #expect(beliefs(about: Self.dock.port) == [.afterPassword, .afterPassword, .afterPassword, .afterPassword])
    #expect(beliefs(about: "fprintd's") == [.believed, .believed, .afterPassword, .afterPassword])
    #expect(PortTrust(bytes: trust.bytes) == trust)
  }

  @Test mutating func `a password answers for a device only to its own user, and never for a built-in print`() {
    trust.recordEnrolment(of: "built-in", at: Self.builtIn, by: Self.alice)
    typePassword(beside: Self.dock, as: 1001)
    #expect(trust.belief(in: Self.dock, about: "old", of: Self.alice) == .afterPassword)
    typePassword(beside: Self.dock)
    #expect(trust.belief(in: Self.dock, about: "old", of: Self.alice) == .believed)
    #expect(trust.belief(in: Self.dock, about: "built-in", of: Self.alice) == .never)
    #expect(!trust.wantsPassword(for: Self.dock, about: "built-in", of: Self.alice))
  }

  @Test mutating func `old prints are all bound at the first match after a password, and move after a repair`() {
    trust.recordEnrolment(of: "dock's", at: Self.dock, by: Self.alice)
    let siblings = ["index", "thumb", "dock's"]
    trust.witnesses[Self.builtIn.plugging, default: .init()].present = Self.alice
    trust.recordMatch(of: "index", siblings: siblings, at: Self.builtIn, by: Self.alice)
    #expect(trust.homes["index"] == nil && trust.wantsPassword(for: Self.builtIn, about: "index", of: Self.alice))

    for (device, expected) in [
      (Self.builtIn, [PortTrust.Belief.believed, .afterPassword]), (Self.otherFixed, [.afterPassword, .believed]),
    ] {
      typePassword(beside: device)
      trust.recordMatch(of: "index", siblings: siblings, at: device, by: Self.alice)
      #expect(beliefs(about: "thumb") == expected + [.never, .never])
    }
    #expect(trust.belief(in: Self.dock, about: "dock's", of: Self.alice) == .believed)
  }

  @Test mutating func `a device that appears at an open screen is believed only about a removable reader's print`() {
    trust.recordEnrolment(of: "dock's", at: USBAttachment(port: "9", kind: .removable, plugging: 9), by: Self.alice)
    trust.recordEnrolment(of: "built-in", at: Self.undescribed, by: Self.alice)
    trust.witnesses[Self.dock.plugging, default: .init()].present = Self.alice
    let beliefs = ["dock's", "built-in", "fprintd's"].map { trust.belief(in: Self.dock, about: $0, of: Self.alice) }
    #expect(beliefs == [.believed, .afterPassword, .afterPassword])
  }

  @Test mutating func `a port that the firmware no longer calls fixed keeps its prints`() {
    trust.recordEnrolment(of: "print", at: Self.builtIn, by: Self.alice)
    let redescribed = [USBAttachment.PortKind.undescribed, .removable].map {
      USBAttachment(port: Self.builtIn.port, kind: $0, plugging: 99)
    }
    #expect(redescribed.map { trust.belief(in: $0, about: "print", of: Self.alice) } == [.believed, .afterPassword])
  }
}
