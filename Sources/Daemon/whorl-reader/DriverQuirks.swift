import WhorlReaderProtocol
import WhorlWire

/// The numbers of a version, such as `[1, 94, 9]`.
typealias LibfprintVersion = [Int]

/// Where one of libfprint's drivers differs from what its API promises.
///
/// Each quirk was found in the source of 1.94.9. It is applied to every version unless it names the one that ended it,
/// since none does harm to a driver that has been mended.
struct DriverQuirks: Sendable {
  /// The driver clears "finger present" only when the finger has really left. Most never look, and some clear it as
  /// soon as they have an image.
  var reportsLift = false
  /// An identification reports a poor scan as a miss; a verification does not.
  var verifiesSinglePrint = false
  /// Deleting a print also deletes any other with the same user and finger, such as the one that replaces it.
  var deletesByLabel = false
  /// Listing an empty sensor fails with the error for a full one.
  var listsNothingAsFull = false
  /// The error for deleting a print that is not there. Other drivers report success.
  var missingPrintMessage: String?
  /// Protocol errors that mean something else.
  private var causes: [String: Cause] = [:]
  private(set) var scanLimits = ScanLimits()

  /// `version` is that of the installed libfprint, or nil if that is not known.
  init(driver: String, matchesOnChip: Bool, in version: LibfprintVersion?) {
    func isBefore(_ later: LibfprintVersion) -> Bool { version?.lexicographicallyPrecedes(later) ?? true }
    switch driver {
    case "synaptics", "elanspi", "virtual_device", "virtual_device_storage", "virtual_image": reportsLift = true
    case "focaltech_moc":
      // From 1.94.100 on, a verification runs the driver's identification.
      verifiesSinglePrint = isBefore([1, 94, 100])
      scanLimits.staysArmed = true
      deletesByLabel = true
      causes = ["no uid slot!!": .sensorFull]
    case "realtek":
      scanLimits.survivesCancel = false
      listsNothingAsFull = true
      missingPrintMessage = "Get template position failed!"
      causes = ["No free template was found!": .sensorFull, "Current fingerprint is duplicate!": .duplicateFinger]
    case "fpcmoc": scanLimits.survivesCancel = false
    case "egismoc":
      // Its wait for a finger ends in a USB error after 60 s.
      scanLimits.longestScan = .seconds(55)
      scanLimits.pulse = .long
    case "elan": scanLimits.pulse = .long
    case "goodixmoc": break
    // elanmoc only stops reading at a cancel. A vendor's driver, whose source cannot be read, may do the same.
    default: scanLimits.staysArmed = matchesOnChip
    }
  }

  func correct(_ refusal: Refusal) -> Refusal { causes[refusal.detail].map { Refusal($0, refusal.detail) } ?? refusal }
}
