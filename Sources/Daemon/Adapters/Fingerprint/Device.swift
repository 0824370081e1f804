import WhorlCFprint
import WhorlCGUsb
import WhorlCore
import WhorlGLib
import WhorlSystem
import WhorlWire

typealias DevicePointer = UnsafeMutablePointer<FpDevice>

/// One FpDevice and the operation that it is running. Only libfprint's thread touches it.
final class Device: @unchecked Sendable {
  let pointer: DevicePointer
  let quirks: DriverQuirks
  /// Called when `info` or `isRemoved` may have changed.
  var onChange: () -> Void = {}
  /// Called when the driver is stuck, and only a new search can bring its reader back.
  var onStuck: () -> Void = {}
  private(set) var operation: Operation?
  private var isStuck = false
  private var lastOperationFailed = false
  private var fingerStatus: UInt32 = 0
  private var signalData: gpointer?

  final class Operation: @unchecked Sendable {
    let cancellable = g_cancellable_new()
    fileprivate(set) var emit: (ReaderEvent) -> Void
    /// References that must outlive the call, in the order given. Nil for one that this libfprint cannot read.
    var prints: [OpaquePointer?] = []
    fileprivate var hasListened = false
    fileprivate var abandon: () -> Void = {}

    init(emit: @escaping (ReaderEvent) -> Void) { self.emit = emit }

    deinit {
      for case let print? in prints { g_object_unref(UnsafeMutableRawPointer(print)) }
      g_object_unref(cancellable)
    }
  }

  init(_ pointer: DevicePointer) {
    self.pointer = pointer
    quirks = DriverQuirks(driver: String(glib: fp_device_get_driver(pointer)))
    g_object_ref(pointer)
    signalData = Box.retain(self)
    whorl_connect_signal(pointer, "notify", { Box<Device>.borrow($2)?.propertyChanged() }, signalData)
  }

  /// Lets go of a device that is gone or stuck. A running operation keeps it alive until that ends.
  func retire() {
    guard let data = signalData.take() else { return }
    whorl_disconnect_signals(pointer, data)
    onChange = {}
    onStuck = {}
    releaseBox(data)
  }

  deinit {
    let address = UInt(bitPattern: pointer)
    GLibThread.global.post { g_object_unref(UnsafeMutableRawPointer(bitPattern: address)) }
  }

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
    info.isBuiltIn = isBuiltIn
    info.isSlowToOpen = withUSB { _ in true } ?? false
    info.scanLimits = quirks.scanLimits
    return info
  }

  /// Starts a GIO-style call. `done` is called once: when the call completes, or when it is given up as stuck.
  func run<Value>(
    _ operation: Operation, start: (gpointer) -> Void, finish: @escaping (OpaquePointer?, ErrorSlot) -> Value,
    done: @escaping (Result<Value, ReaderError>) -> Void
  ) {
    guard !isStuck else { return done(.failure(.unresponsive)) }
    self.operation = operation
    operation.abandon = { done(.failure(.unresponsive)) }
    let completion: (OpaquePointer?) -> Void = { [self] result in
      let outcome = Result { () throws(GLibError) in try GLibError.check { finish(result, $0) } }
      guard self.operation === operation else { return }
      self.operation = nil
      let ending = outcome.mapError(readerError)
      lastOperationFailed =
        if case .failure(.failed(let refusal)) = ending { refusal.cause.isReaderTrouble } else { false }
      // libfprint keeps the USB handle of an open that failed, and every later open would fail on that.
      if lastOperationFailed, fp_device_is_open(pointer) == 0 { closeUSBHandle() }
      done(ending)
    }
    start(Box.retain(completion))
  }

  /// Not every driver reports that it wants a finger. Those that do not are taken to be listening after a moment.
  func expectListening(of operation: Operation) {
    if fp_device_get_finger_status(pointer).rawValue & FP_FINGER_STATUS_NEEDED.rawValue != 0 { return noteListening() }
    GLibThread.global.post(after: .milliseconds(200)) { [self, weak operation] in
      if let operation, self.operation === operation { noteListening() }
    }
  }

  /// libfprint puts no bound on a cancel, so this does. The wait starts here, after any matching that blocks the
  /// thread.
  func cancel(_ operation: Operation?) {
    guard let operation, operation === self.operation, g_cancellable_is_cancelled(operation.cancellable) == 0 else {
      return
    }
    g_cancellable_cancel(operation.cancellable)
    GLibThread.global.post(after: .seconds(3)) { [self, weak operation] in
      guard let operation, self.operation === operation else { return }
      self.operation = nil
      // The driver may still report something, and nobody is waiting for it.
      operation.emit = { _ in }
      operation.abandon()
      giveUp()
    }
  }

  /// Lets go of a device that its driver cannot be trusted to close. Returns whether it did.
  func closeWithoutDriver() -> Bool {
    guard quirks.mayCrashClosingAfterError, lastOperationFailed || isRemoved else { return false }
    giveUp()
    closeUSBHandle()
    return true
  }

  /// A poor scan ends its operation with an error too, after its hint has been reported.
  private func readerError(_ error: GLibError) -> ReaderError {
    guard case .error(let error) = Setback(error) else { return .cancelled }
    return quirks.correct(error)
  }

  private func giveUp() {
    isStuck = true
    // Otherwise the interface stays claimed, and the next FpDevice for this reader cannot open it.
    withUSB { usb in
      for interface: Int32 in 0..<4 { g_usb_device_release_interface(usb, interface, .init(0), nil) }
    }
    onStuck()
  }

  private func closeUSBHandle() { withUSB { g_usb_device_close($0, nil) } }

  private func noteListening() {
    guard let operation, !operation.hasListened else { return }
    operation.hasListened = true
    operation.emit(.listening)
  }

  private func propertyChanged() {
    let status = fp_device_get_finger_status(pointer).rawValue
    let changed = status ^ fingerStatus
    fingerStatus = status
    guard changed != 0 else { return onChange() }
    let needed = FP_FINGER_STATUS_NEEDED.rawValue
    let present = FP_FINGER_STATUS_PRESENT.rawValue
    // A cancel clears the status whatever the finger does, and egismoc answers one by reporting a finger.
    guard let operation, g_cancellable_is_cancelled(operation.cancellable) == 0 else { return }
    if status & needed != 0 { noteListening() }
    if changed & present != 0 {
      let isPresent = status & present != 0
      operation.emit(isPresent ? .fingerDown : .fingerUp)
      if !isPresent, quirks.reportsLift { operation.emit(.fingerLifted) }
    }
    if changed & needed != 0 { operation.emit(.fingerNeeded(status & needed != 0)) }
  }

  /// The firmware says whether a port is inside the case. Where it does not, a reader behind a hub counts as outside.
  private lazy var isBuiltIn: Bool =
    withUSB { usb in
      var ports: [UInt8] = []
      var link = usb
      g_object_ref(link)
      while let parent = g_usb_device_get_parent(link) {
        ports.insert(g_usb_device_get_port_number(link), at: 0)
        g_object_unref(link)
        link = parent
      }
      g_object_unref(link)
      let name = "\(g_usb_device_get_bus(usb))-" + ports.map(String.init).joined(separator: ".")
      let verdict = Files.text("/sys/bus/usb/devices/\(name)/removable")?.trimmed
      return verdict == "fixed" || (verdict != "removable" && ports.count <= 1)
    } ?? true

  @discardableResult private func withUSB<Value>(_ body: (UnsafeMutablePointer<GUsbDevice>) -> Value) -> Value? {
    guard let usb = whorl_usb_device(pointer) else { return nil }
    defer { g_object_unref(usb) }
    return body(usb.assumingMemoryBound(to: GUsbDevice.self))
  }
}
