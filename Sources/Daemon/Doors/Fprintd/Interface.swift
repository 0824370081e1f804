import WhorlBus
import WhorlWire

/// The names in fprintd's D-Bus interface, `net.reactivated.Fprint`, and its status strings for Whorl's outcomes.
enum Fprint {
  static let name = "net.reactivated.Fprint"
  static let root = "/net/reactivated/Fprint"
  static let device = name + ".Device"
  static let objectManager = "org.freedesktop.DBus.ObjectManager"

  static let managerInterface = BusInterface(
    name + ".Manager",
    [.method("GetDevices", returning: [("devices", "ao")]), .method("GetDefaultDevice", returning: [("device", "o")])])

  static let objectManagerInterface = BusInterface(
    objectManager,
    [
      .method("GetManagedObjects", returning: [("objects", "a{oa{sa{sv}}}")]),
      .signal("InterfacesAdded", [("object", "o"), ("interfaces", "a{sa{sv}}")]),
      .signal("InterfacesRemoved", [("object", "o"), ("interfaces", "as")]),
    ])

  static let deviceInterface = BusInterface(
    device,
    [
      .method("ListEnrolledFingers", taking: [("username", "s")], returning: [("enrolled_fingers", "as")]),
      .method("Claim", taking: [("username", "s")]),
      .method("DeleteEnrolledFingers", taking: [("username", "s")]),
      .method("VerifyStart", taking: [("finger_name", "s")]),
      .method("EnrollStart", taking: [("finger_name", "s")]),
      .method("DeleteEnrolledFinger", taking: [("finger_name", "s")]),
      .method("Release"), .method("VerifyStop"), .method("EnrollStop"), .method("DeleteEnrolledFingers2"),
      .signal("VerifyFingerSelected", [("finger_name", "s")]),
      .signal("VerifyFingerMatched", [("finger_name", "s")]),
      .signal("VerifyStatus", [("result", "s"), ("done", "b")]),
      .signal("EnrollStatus", [("result", "s"), ("done", "b")]),
      .property("name", type: "s"), .property("num-enroll-stages", type: "i"), .property("scan-type", type: "s"),
      .property("finger-present", type: "b"), .property("finger-needed", type: "b"),
    ])

  enum Failure: String {
    case alreadyInUse = "AlreadyInUse"
    case claimDevice = "ClaimDevice"
    case `internal` = "Internal"
    case invalidFingerName = "InvalidFingername"
    case noActionInProgress = "NoActionInProgress"
    case noEnrolledPrints = "NoEnrolledPrints"
    case noSuchDevice = "NoSuchDevice"
    case permissionDenied = "PermissionDenied"
    case printsNotDeleted = "PrintsNotDeleted"
    case printsNotDeletedFromDevice = "PrintsNotDeletedFromDevice"

    func callAsFunction(_ message: String) -> BusError { BusError("\(Fprint.name).Error.\(rawValue)", message) }
  }

  /// Returns fprintd's status string for a hint, without the prefix `verify-` or `enroll-`.
  static func status(for hint: Hint) -> String {
    switch hint {
    case .tryAgain: "retry-scan"
    case .swipeLonger: "swipe-too-short"
    case .centreFinger: "finger-not-centered"
    case .liftFinger: "remove-and-retry"
    case .holdLonger: "too-fast"
    }
  }

  static func verifyStatus(for refusal: Refusal) -> String {
    switch refusal.cause {
    case .triesUsed, .appCancel, .printLost: "no-match"
    case .readerProtocol, .noReader: "disconnected"
    default: "unknown-error"
    }
  }

  static func enrollStatus(for refusal: Refusal?) -> String {
    switch refusal?.cause {
    case nil: "completed"
    case .appCancel, .timedOut, .storageFailure: "failed"
    case .sensorFull: "data-full"
    case .duplicateFinger: "duplicate"
    case .readerProtocol, .noReader, .readerHot: "disconnected"
    default: "unknown-error"
    }
  }
}
