import WhorlBus
import WhorlSystem
import WhorlWire

/// Makes logind wait, before each sleep, until the readers are closed.
@Daemon final class SleepInhibitor {
  private var lock: Descriptor?

  /// Takes logind's delay lock. It is dropped again if sleep has begun while logind was being asked, so as not to hold
  /// that sleep up.
  func take(from manager: BusObject, on bus: Bus?, unless isAsleep: @Daemon () -> Bool) async {
    guard lock == nil else { return }
    let arguments = ["sleep", "whorld", "Closing the fingerprint reader", "delay"].map(BusValue.string)
    let taken = try? await bus?.call(manager, "Inhibit", arguments)[0].descriptor
    if !isAsleep() { lock = taken }
  }

  func release() { lock = nil }
}
