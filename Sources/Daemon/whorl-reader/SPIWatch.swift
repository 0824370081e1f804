import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Notices when the devices of an SPI reader become usable. libfprint follows USB devices as they come and go, but looks
/// for SPI ones only as it starts, and udev may bind spidev after that.
final class SPIWatch {
  private let inotify = Descriptor(owning: inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)))
  private var known = usableDevices()

  init(onNewDevice: @escaping () -> Void) {
    // udev gives a device its group after the kernel has created it.
    guard inotify_add_watch(inotify.number, "/dev", UInt32(IN_CREATE | IN_ATTRIB)) >= 0 else { return }
    MainLoop.watch(inotify) { [self] in
      var events = [UInt8](repeating: 0, count: 4096)
      while read(inotify.number, &events, 4096) > 0 {}
      let earlier = exchange(&known, with: Self.usableDevices())
      if !known.isSubset(of: earlier), known.contains(where: { $0.hasPrefix("spidev") }) { onNewDevice() }
    }
  }

  /// Elan's SPI sensor also needs the hidraw device of its touchpad.
  private static func usableDevices() -> Set<String> {
    let candidates = ((try? Files.list("/dev")) ?? []).filter { $0.hasPrefix("spidev") || $0.hasPrefix("hidraw") }
    return Set(candidates.filter { access("/dev/" + $0, R_OK | W_OK) == 0 })
  }
}
