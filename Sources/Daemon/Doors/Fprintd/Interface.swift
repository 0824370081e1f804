import WhorlGLib
import WhorlWire

/// The names in fprintd's D-Bus interface, `net.reactivated.Fprint`, and its status strings for Whorl's outcomes.
enum Fprint {
  static let name = "net.reactivated.Fprint"
  static let root = "/net/reactivated/Fprint"
  static let device = name + ".Device"
  static let objectManager = "org.freedesktop.DBus.ObjectManager"

  static let managerXML = interface(
    name + ".Manager",
    [method("GetDevices", returning: ("devices", "ao")), method("GetDefaultDevice", returning: ("device", "o"))])

  static let objectManagerXML = interface(
    objectManager,
    [
      method("GetManagedObjects", returning: ("objects", "a{oa{sa{sv}}}")),
      signal("InterfacesAdded", ("object", "o"), ("interfaces", "a{sa{sv}}")),
      signal("InterfacesRemoved", ("object", "o"), ("interfaces", "as")),
    ])

  static let deviceXML = interface(
    device,
    [method("ListEnrolledFingers", taking: "username", returning: ("enrolled_fingers", "as"))]
      + ["Claim", "DeleteEnrolledFingers"].map { method($0, taking: "username") }
      + ["VerifyStart", "EnrollStart", "DeleteEnrolledFinger"].map { method($0, taking: "finger_name") }
      + ["Release", "VerifyStop", "EnrollStop", "DeleteEnrolledFingers2"].map { method($0) }
      + ["VerifyFingerSelected", "VerifyFingerMatched"].map { signal($0, ("finger_name", "s")) }
      + ["VerifyStatus", "EnrollStatus"].map { signal($0, ("result", "s"), ("done", "b")) }
      + [
        ("name", "s"), ("num-enroll-stages", "i"), ("scan-type", "s"), ("finger-present", "b"), ("finger-needed", "b"),
      ]
      .map { "<property name='\($0)' type='\($1)' access='read'/>" })

  private static func interface(_ name: String, _ members: [String]) -> String {
    "<interface name='\(name)'>\(members.joined())</interface>"
  }

  private static func method(_ name: String, taking text: String? = nil, returning result: (String, String)? = nil)
    -> String
  {
    "<method name='\(name)'>" + (text.map { "<arg name='\($0)' type='s' direction='in'/>" } ?? "")
      + (result.map { "<arg name='\($0)' type='\($1)' direction='out'/>" } ?? "") + "</method>"
  }

  private static func signal(_ name: String, _ arguments: (String, String)...) -> String {
    "<signal name='\(name)'>" + arguments.map { "<arg name='\($0)' type='\($1)'/>" }.joined() + "</signal>"
  }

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
