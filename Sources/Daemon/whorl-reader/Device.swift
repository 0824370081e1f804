import WhorlCFprint
import WhorlCGUsb
import WhorlGLib
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

typealias DevicePointer = UnsafeMutablePointer<FpDevice>

/// The completion of any GIO-style call. Its `user_data` is a boxed `(OpaquePointer?) -> Void`, which gets the result.
let callBoxedCompletion: @convention(c) @Sendable (UnsafeMutablePointer<GObject>?, OpaquePointer?, gpointer?) -> Void =
  {
    Box<(OpaquePointer?) -> Void>.take($2)?($1)
  }

/// One FpDevice, and the call that it is running.
final class Device {
  let pointer: DevicePointer
  let quirks: DriverQuirks
  let attachment: USBAttachment?
  private let onChange: () -> Void
  private(set) var running: RunningCall?
  private var fingerStatus: UInt32 = 0
  private var signalData: gpointer?

  /// `onChange` is called when `info` or `isRemoved` may have changed.
  init(_ pointer: DevicePointer, libfprint version: LibfprintVersion?, onChange: @escaping () -> Void) {
    self.pointer = pointer
    self.onChange = onChange
    let matchesOnChip = fp_device_has_feature(pointer, FP_DEVICE_FEATURE_STORAGE) != 0
    quirks = DriverQuirks(
      driver: String(glib: fp_device_get_driver(pointer)), matchesOnChip: matchesOnChip, in: version)
    attachment = Self.attachment(of: pointer)
    g_object_ref(pointer)
    signalData = Box.retain(self)
    whorl_connect_signal(pointer, "notify", { Box<Device>.borrow($2)?.propertyChanged() }, signalData)
  }

  deinit { g_object_unref(pointer) }

  /// Drops the reference that the signal handler holds, so that an unplugged device can be freed.
  func disconnect() {
    guard let data = signalData.take() else { return }
    whorl_disconnect_signals(pointer, data)
    releaseBox(data)
  }

  var isInUse: Bool { running != nil || fp_device_is_open(pointer) != 0 }
  var isRemoved: Bool { whorl_device_is_removed(pointer) != 0 }

  var info: ReaderInfo {
    func has(_ feature: FpDeviceFeature) -> Bool { fp_device_has_feature(pointer, feature) != 0 }
    var info = ReaderInfo(
      id: String(glib: fp_device_get_driver(pointer)) + "/" + String(glib: fp_device_get_device_id(pointer)),
      name: String(glib: fp_device_get_name(pointer)))
    info.enrolStages = max(Int(fp_device_get_nr_enroll_stages(pointer)), 1)
    info.isSwipe = fp_device_get_scan_type(pointer) == FP_SCAN_TYPE_SWIPE
    info.canIdentify = has(FP_DEVICE_FEATURE_IDENTIFY)
    info.hasStorage = has(FP_DEVICE_FEATURE_STORAGE)
    info.canList = has(FP_DEVICE_FEATURE_STORAGE_LIST)
    info.canClear = has(FP_DEVICE_FEATURE_STORAGE_CLEAR)
    info.heatsUp = !has(FP_DEVICE_FEATURE_ALWAYS_ON)
    info.usb = attachment
    info.scanLimits = quirks.scanLimits
    return info
  }

  /// Starts a GIO-style call with `start`, and sends its ending when `finish` has collected the result. `tolerating`
  /// picks the errors that mean success.
  func run(
    _ call: RunningCall, tolerating isHarmless: @escaping (Refusal) -> Bool = { _ in false },
    start: (_ completion: gpointer) -> Void, finish: @escaping (_ result: OpaquePointer?, ErrorSlot) -> Void
  ) {
    running = call
    let completion: (OpaquePointer?) -> Void = { [self] result in
      var ending = CallEnding.done
      do throws(GLibError) { try GLibError.check { finish(result, $0) } } catch {
        ending = self.ending(after: error, tolerating: isHarmless)
      }
      running = nil
      call.end(ending)
      onChange()
    }
    start(Box.retain(completion))
  }

  /// Not every driver reports that it wants a finger. Those that do not are taken to be listening after a moment.
  func expectListening(of call: RunningCall) {
    if fp_device_get_finger_status(pointer).rawValue & FP_FINGER_STATUS_NEEDED.rawValue != 0 {
      return call.reportListening()
    }
    MainLoop.run(after: .milliseconds(200)) { [weak call] in call?.reportListening() }
  }

  private func ending(after error: GLibError, tolerating isHarmless: (Refusal) -> Bool) -> CallEnding {
    // A poor scan ends its call with an error too, after its hint has been reported.
    guard case .failure(let refusal) = Setback(error) else { return .cancelled }
    return isHarmless(refusal) ? .done : .failed(quirks.correct(refusal))
  }

  private func propertyChanged() {
    let status = fp_device_get_finger_status(pointer).rawValue
    let changed = status ^ fingerStatus
    fingerStatus = status
    guard changed != 0 else { return onChange() }
    let needed = FP_FINGER_STATUS_NEEDED.rawValue
    let present = FP_FINGER_STATUS_PRESENT.rawValue
    // Ignore status changes after a cancel. A cancel clears the status whatever the finger does, and egismoc even
    // reports a finger then.
    guard let running, !running.isCancelled else { return }
    if status & needed != 0 { running.reportListening() }
    if changed & present != 0 {
      let isPresent = status & present != 0
      running.report(isPresent ? .fingerDown : .fingerUp)
      if !isPresent, quirks.reportsLift { running.noteLift() }
    }
    if changed & needed != 0 { running.report(.fingerNeeded(status & needed != 0)) }
  }

  private static func attachment(of device: DevicePointer) -> USBAttachment? {
    guard let usb = whorl_usb_device(device) else { return nil }
    defer { g_object_unref(usb) }
    return USBAttachment(of: usb.assumingMemoryBound(to: GUsbDevice.self))
  }
}
