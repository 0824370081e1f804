import WhorlCFprint
import WhorlCore
import WhorlGLib
import WhorlSystem
import WhorlWire

/// A libfprint reader behind async calls. Each call hops to libfprint's thread, and its events hop back in order.
@Daemon package final class FprintReader: Reader {
  package internal(set) var info: ReaderInfo
  nonisolated let device: Device
  /// For the simulator: libfprint's virtual driver waits for a command before each call on its storage.
  var beforeStorageCall: (@Daemon () -> Void)?

  init(_ device: Device, info: ReaderInfo) {
    self.device = device
    self.info = info
  }

  package func open() async throws(ReaderError) {
    try await perform { device, operation, data in
      fp_device_open(device, operation.cancellable, callBoxedCompletion, data)
    } finish: {
      _ = fp_device_open_finish($0, $1, $2)
    }
  }

  package func close() async throws(ReaderError) {
    let isClosed = await Loop.awaitReply { reply in
      GLibThread.global.post { [device] in reply(device.closeWithoutDriver()) }
    }
    if isClosed { return }
    // No cancellable: a close that is cancelled leaves the device open.
    try await perform { device, _, data in
      fp_device_close(device, nil, callBoxedCompletion, data)
    } finish: {
      _ = fp_device_close_finish($0, $1, $2)
    }
  }

  package func cancel() { GLibThread.global.post { [device] in device.cancel(device.operation) } }

  package func scan(against prints: [Print], identifying: Bool, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError)
  {
    // libfprint's verify would accept a print of another driver.
    guard prints.allSatisfy({ $0.readerID == info.id }), identifying || prints.count == 1 else {
      throw .failed(Refusal(.printsForOtherReader))
    }
    let identifying = identifying && !(device.quirks.verifiesSinglePrint && prints.count == 1)
    do {
      try await perform(loading: prints, events: events) { device, operation, data in
        let cancellable = operation.cancellable
        let reportData = Box.retain(operation)
        guard identifying else {
          return fp_device_verify(
            device, operation.prints[0], cancellable, reportMatch, reportData, releaseBox, callBoxedCompletion, data)
        }
        let gallery = g_ptr_array_new()
        defer { g_ptr_array_unref(gallery) }
        for case let print? in operation.prints { g_ptr_array_add(gallery, UnsafeMutableRawPointer(print)) }
        fp_device_identify(device, gallery, cancellable, reportMatch, reportData, releaseBox, callBoxedCompletion, data)
      } finish: { device, result, error in
        // The verdict has come through `reportMatch`; these say only whether the reader had an error.
        _ =
          identifying
          ? fp_device_identify_finish(device, result, nil, nil, error)
          : fp_device_verify_finish(device, result, nil, nil, error)
      }
    } catch .cancelled {
      // A poor scan also ends this way, after its hint.
    }
  }

  package func enroll(_ finger: Finger, of user: String, events: @escaping @Daemon (ReaderEvent) -> Void)
    async throws(ReaderError) -> Print
  {
    let label: @Sendable (OpaquePointer?) -> Void = { print in
      let today = g_date_new()
      defer { g_date_free(today) }
      g_date_set_time_t(today, time(nil))
      fp_print_set_finger(print, FpFinger(UInt32(finger.rawValue)))
      fp_print_set_username(print, user)
      fp_print_set_enroll_date(print, today)
    }
    // Match-on-chip drivers store the label on the sensor. A recording expects the bytes of a print that had none.
    let isReplay = environmentValue("FP_DEVICE_EMULATION") == "1"
    let print = try await perform(events: events) { device, operation, data in
      let template = fp_print_new(device)
      if !isReplay { label(template) }
      fp_device_enroll(
        device, template, operation.cancellable, reportStage, Box.retain(operation), releaseBox, callBoxedCompletion,
        data)
    } finish: { device, result, error -> Print? in
      guard let print = fp_device_enroll_finish(device, result, error) else { return nil }
      defer { g_object_unref(UnsafeMutableRawPointer(print)) }
      label(print)
      return Print(print)
    }
    guard let print else { throw .failed(Refusal(.readerError, tr("it made a print that cannot be stored"))) }
    return print
  }

  package func storedPrints() async throws(ReaderError) -> [Print] {
    beforeStorageCall?()
    do {
      return try await perform { device, operation, data in
        fp_device_list_prints(device, operation.cancellable, callBoxedCompletion, data)
      } finish: { device, result, error in
        guard let list = fp_device_list_prints_finish(device, result, error) else { return [] }
        defer { g_ptr_array_unref(list) }
        return UnsafeBufferPointer(start: list.pointee.pdata, count: Int(list.pointee.len)).compactMap {
          Print(OpaquePointer($0))
        }
      }
    } catch .failed(let refusal) where refusal.cause == .sensorFull {
      // realtek reports an empty list with this error.
      return []
    }
  }

  package func delete(_ print: Print) async throws(ReaderError) {
    beforeStorageCall?()
    let quirks = device.quirks
    do {
      try await perform(loading: [print]) { device, operation, data in
        if quirks.deletesByLabel { fp_print_set_username(operation.prints[0], nil) }
        fp_device_delete_print(device, operation.prints[0], operation.cancellable, callBoxedCompletion, data)
      } finish: {
        _ = fp_device_delete_print_finish($0, $1, $2)
      }
    } catch .failed(let refusal) where refusal.detail == quirks.missingPrintMessage {
      // It is gone, which is what was wanted.
    }
  }

  package func clearStorage() async throws(ReaderError) {
    beforeStorageCall?()
    try await perform { device, operation, data in
      fp_device_clear_storage(device, operation.cancellable, callBoxedCompletion, data)
    } finish: {
      _ = fp_device_clear_storage_finish($0, $1, $2)
    }
  }

  /// An operation with `events` waits for a user, and has no time limit. The others are cancelled after ten seconds.
  private func perform<Value: Sendable>(
    loading prints: [Print] = [], events: (@Daemon (ReaderEvent) -> Void)? = nil,
    start: @escaping @Sendable (DevicePointer, Device.Operation, gpointer) -> Void,
    finish: @escaping @Sendable (DevicePointer, OpaquePointer?, ErrorSlot) -> Value
  ) async throws(ReaderError) -> Value {
    var isOverdue = false
    let limit =
      events != nil
      ? nil
      : Loop.Timer(after: .seconds(10)) {
        isOverdue = true
        self.cancel()
      }
    defer { withExtendedLifetime(limit) {} }
    let outcome: Result<Value, ReaderError> = await Loop.awaitReply { reply in
      GLibThread.global.post { [device] in
        let operation = Device.Operation { event in if let events { Loop.post { events(event) } } }
        // Every print has passed `PrintGuard`, so one that is rejected here is whole, and of a fork's own kind.
        operation.prints = prints.map { fp_print_deserialize($0.bytes, gsize($0.bytes.count), nil) }
        guard prints.isEmpty || operation.prints.contains(where: { $0 != nil }) else {
          return reply(.failure(.failed(Refusal(.printsFromFork))))
        }
        device.run(
          operation, start: { start(device.pointer, operation, $0) }, finish: { finish(device.pointer, $0, $1) },
          done: reply)
        if events != nil { device.expectListening(of: operation) }
      }
    }
    if isOverdue, case .failure = outcome { throw .unresponsive }
    return try outcome.get()
  }
}

/// A match is only ever one of the prints that this very operation was given.
private func reportMatch(
  _: DevicePointer?, match: OpaquePointer?, scanned: OpaquePointer?, data: gpointer?,
  error: UnsafeMutablePointer<GError>?
) {
  guard let operation = Box<Device.Operation>.borrow(data) else { return }
  if let error { return reportRetry(error, to: operation) }
  if let match, let index = operation.prints.firstIndex(of: match) { return operation.emit(.matched(index)) }
  operation.emit(.missed(scanned.flatMap { fp_print_get_device_stored($0) != 0 ? Print($0) : nil }))
}

private func reportStage(
  _: DevicePointer?, done: gint, _: OpaquePointer?, data: gpointer?, error: UnsafeMutablePointer<GError>?
) {
  guard let operation = Box<Device.Operation>.borrow(data) else { return }
  if let error { reportRetry(error, to: operation) } else { operation.emit(.stagePassed(Int(done))) }
}

private func reportRetry(_ error: UnsafeMutablePointer<GError>, to operation: Device.Operation) {
  if case .hint(let hint) = Setback(GLibError(error.pointee)) { operation.emit(.hint(hint)) }
}

extension Print {
  fileprivate init?(_ print: OpaquePointer?) {
    var data: UnsafeMutablePointer<guchar>? = nil
    var length: gsize = 0
    guard let print, fp_print_serialize(print, &data, &length, nil) != 0 else { return nil }
    defer { g_free(data) }
    guard let checked = try? PrintGuard.inspect(Array(UnsafeBufferPointer(start: data, count: Int(length)))) else {
      return nil
    }
    self = checked
  }
}
