import CSystem

private typealias HandleEvents =
  @convention(c) (OpaquePointer?, UnsafeMutablePointer<timeval>?, UnsafeMutablePointer<Int32>?) -> Int32

private let libusbHandleEvents = whorl_next_symbol("libusb_handle_events_timeout_completed").map {
  unsafeBitCast($0, to: HandleEvents.self)
}

/// Stands between libgusb and libusb, to keep an idle daemon asleep.
///
/// libgusb's event thread waits for 2 s at a time, for ever, and has no setting for that. It needs no time-out: USB
/// events, a transfer's own time-out and the order to stop each wake it. So that one wait becomes an hour, and every
/// other call passes unchanged. Timer slack would be simpler, but would also stretch any sleep of a vendor's driver.
@c(libusb_handle_events_timeout_completed)
public func handleUSBEvents(
  _ context: OpaquePointer?, _ timeout: UnsafeMutablePointer<timeval>?, _ completed: UnsafeMutablePointer<Int32>?
) -> Int32 {
  guard let libusbHandleEvents else { return -1 }
  guard completed == nil, whorl_thread_is_named("GUsbEventThread") != 0 else {
    return libusbHandleEvents(context, timeout, completed)
  }
  var hour = timeval(tv_sec: 3600, tv_usec: 0)
  return libusbHandleEvents(context, &hour, nil)
}
