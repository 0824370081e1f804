import WhorlCFprint
import WhorlGLib
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// The libfprint function behind each of whorld's calls.
extension Device {
  func start(_ request: ReaderCall, as call: RunningCall) {
    switch request {
    case .open: open(call)
    case .close: close(call)
    case .scan(let prints, let identifying):
      guard call.load(prints) else { return }
      let verifies = !identifying || (quirks.verifiesSinglePrint && prints.count == 1)
      if verifies { verify(call) } else { identify(call) }
    case .enroll(let finger, let user, let date):
      enroll(call) { setLabel(on: $0, finger: finger, user: user, date: date) }
    case .listStorage: listStorage(call)
    case .delete(let print): if call.load([print]) { delete(call) }
    case .clearStorage: clearStorage(call)
    }
    if request.waitsForFinger { expectListening(of: call) }
  }

  private func open(_ call: RunningCall) {
    run(call) {
      fp_device_open(pointer, call.cancellable, callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_open_finish(pointer, $0, $1)
    }
  }

  /// A close is not cancellable, because a cancelled one would leave the device open.
  private func close(_ call: RunningCall) {
    run(call) {
      fp_device_close(pointer, nil, callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_close_finish(pointer, $0, $1)
    }
  }

  /// In a verification and an identification the verdict comes early, through `reportMatch`. The `_finish` function
  /// says only whether the reader had an error.
  private func verify(_ call: RunningCall) {
    run(call) {
      fp_device_verify(
        pointer, call.prints.first ?? nil, call.cancellable, reportMatch, Box.retain(call), releaseBox,
        callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_verify_finish(pointer, $0, nil, nil, $1)
    }
  }

  private func identify(_ call: RunningCall) {
    let gallery = g_ptr_array_new()
    defer { g_ptr_array_unref(gallery) }
    for case let print? in call.prints { g_ptr_array_add(gallery, UnsafeMutableRawPointer(print)) }
    run(call) {
      fp_device_identify(
        pointer, gallery, call.cancellable, reportMatch, Box.retain(call), releaseBox, callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_identify_finish(pointer, $0, nil, nil, $1)
    }
  }

  private func enroll(_ call: RunningCall, label: @escaping (OpaquePointer?) -> Void) {
    let template = fp_print_new(pointer)
    // Label the print before the scan, because match-on-chip drivers store the label on the sensor.
    label(template)
    run(call) {
      fp_device_enroll(
        pointer, template, call.cancellable, reportStage, Box.retain(call), releaseBox, callBoxedCompletion, $0)
    } finish: { [pointer] in
      guard let print = fp_device_enroll_finish(pointer, $0, $1) else { return }
      defer { g_object_unref(UnsafeMutableRawPointer(print)) }
      label(print)
      call.deliver(print)
    }
  }

  private func listStorage(_ call: RunningCall) {
    let meansEmpty = { [quirks] (refusal: Refusal) in quirks.listsNothingAsFull && refusal.cause == .sensorFull }
    run(call, tolerating: meansEmpty) {
      fp_device_list_prints(pointer, call.cancellable, callBoxedCompletion, $0)
    } finish: { [pointer] in
      guard let list = fp_device_list_prints_finish(pointer, $0, $1) else { return }
      defer { g_ptr_array_unref(list) }
      for print in UnsafeBufferPointer(start: list.pointee.pdata, count: Int(list.pointee.len)) {
        call.deliver(OpaquePointer(print))
      }
    }
  }

  private func delete(_ call: RunningCall) {
    let print = call.prints.first ?? nil
    if quirks.deletesByLabel { fp_print_set_username(print, nil) }
    let meansGoneAlready = { [quirks] (refusal: Refusal) in refusal.detail == quirks.missingPrintMessage }
    run(call, tolerating: meansGoneAlready) {
      fp_device_delete_print(pointer, print, call.cancellable, callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_delete_print_finish(pointer, $0, $1)
    }
  }

  private func clearStorage(_ call: RunningCall) {
    run(call) {
      fp_device_clear_storage(pointer, call.cancellable, callBoxedCompletion, $0)
    } finish: { [pointer] in
      fp_device_clear_storage_finish(pointer, $0, $1)
    }
  }
}

private func setLabel(on print: OpaquePointer?, finger: Finger, user: String, date: Int64) {
  // libfprint's recordings expect a print with no label, or with only a finger, whose user it then calls nobody.
  guard environmentValue("FP_DEVICE_EMULATION") != "1" else {
    return user == "nobody" ? fp_print_set_finger(print, FpFinger(UInt32(finger.rawValue))) : ()
  }
  let day = g_date_new()
  defer { g_date_free(day) }
  g_date_set_time_t(day, time_t(clamping: date))
  fp_print_set_finger(print, FpFinger(UInt32(finger.rawValue)))
  fp_print_set_username(print, user)
  fp_print_set_enroll_date(print, day)
}

/// Reports a match only for one of the prints that this very call was given. Anything else is a miss.
private func reportMatch(
  _: DevicePointer?, match: OpaquePointer?, scanned: OpaquePointer?, data: gpointer?,
  error: UnsafeMutablePointer<GError>?
) {
  guard let call = Box<RunningCall>.borrow(data) else { return }
  if let error { return reportRetry(error, to: call) }
  if let match, let index = call.prints.firstIndex(of: match) { return call.report(.matched(index)) }
  call.report(.missed(scanned.flatMap { fp_print_get_device_stored($0) != 0 ? PrintBytes($0) : nil }))
}

private func reportStage(
  _: DevicePointer?, done: gint, _: OpaquePointer?, data: gpointer?, error: UnsafeMutablePointer<GError>?
) {
  guard let call = Box<RunningCall>.borrow(data) else { return }
  if let error { reportRetry(error, to: call) } else { call.report(.stagePassed(Int(done))) }
}

private func reportRetry(_ error: UnsafeMutablePointer<GError>, to call: RunningCall) {
  if case .hint(let hint) = Setback(GLibError(error.pointee)) { call.report(.hint(hint)) }
}
