import WhorlCFprint
import WhorlCore
import WhorlGLib
import WhorlSystem
import WhorlWire

/// Finds the readers, and follows them as they come and go.
@Daemon package final class ReaderFinder {
  package private(set) var readers: [FprintReader] = []
  private let onChange: @Daemon ([FprintReader]) -> Void
  private let context = Context()
  private var probeRetry: ProbeRetry?

  /// `onChange` is first called when the first search has ended.
  package init(
    onProbeFailure: @escaping @Daemon (String) -> Void = { _ in }, onChange: @escaping @Daemon ([FprintReader]) -> Void
  ) {
    self.onChange = onChange
    context.publish = { [weak self] found in Loop.post { self?.adopt(found) } }
    probeRetry = ProbeRetry(report: onProbeFailure) { [context] in
      await Loop.awaitReply { reply in GLibThread.global.post { reply(context.rebuildIfIdle()) } }
    }
    searchAgain()
  }

  /// Call when somebody has wanted a reader and found none.
  package func retryFailedProbes() { probeRetry?.resume() }

  /// Starts over with new device objects. It is the only way back for a stuck driver or an unplugged virtual reader.
  func searchAgain() { GLibThread.global.post { [context] in context.rebuild() } }

  private func adopt(_ found: [(device: Device, info: ReaderInfo)]) {
    readers = found.map { device, info in
      let reader = readers.first { $0.device === device } ?? FprintReader(device, info: info)
      reader.info = info
      return reader
    }
    onChange(readers)
  }

  /// Anybody who can set these can make a reader of a socket, or have the USB traffic logged. Call before any thread
  /// starts.
  package nonisolated static func clearTestVariables() {
    for variable in Subprocess.environment where variable.hasPrefix("FP_") {
      unsetenv(String(variable.prefix { $0 != "=" }))
    }
  }
}

/// The FpContext. Only libfprint's thread touches it.
private final class Context: @unchecked Sendable {
  var publish: @Sendable ([(device: Device, info: ReaderInfo)]) -> Void = { _ in }
  private var pointer: UnsafeMutablePointer<FpContext>?
  private var devices: [Device] = []
  private var published: [ReaderInfo]?
  private var isSearching = false
  private lazy var signalData = Box.retain(self)

  func rebuild() {
    guard !isSearching else { return }
    isSearching = true
    for device in devices { device.retire() }
    devices = []
    if let old = pointer {
      whorl_disconnect_signals(old, signalData)
      g_object_unref(old)
    }
    pointer = fp_context_new()
    whorl_connect_signal(pointer, "device-added", { Box<Context>.borrow($2)?.add($1) }, signalData)
    fp_context_enumerate(pointer)
    isSearching = false
    refresh(force: true)
  }

  /// A search resets every reader, so it must wait while one is in use. Returns whether it searched.
  func rebuildIfIdle() -> Bool {
    guard !devices.contains(where: { $0.operation != nil || fp_device_is_open($0.pointer) != 0 }) else { return false }
    rebuild()
    return true
  }

  private func add(_ found: gpointer?) {
    guard let found else { return }
    let device = Device(found.assumingMemoryBound(to: FpDevice.self))
    device.onChange = { [self] in refresh(force: false) }
    device.onStuck = { [self] in GLibThread.global.post(rebuild) }
    devices.append(device)
    refresh(force: true)
  }

  private func refresh(force: Bool) {
    guard !isSearching else { return }
    for device in devices where device.isRemoved { device.retire() }
    devices.removeAll(where: \.isRemoved)
    let infos = devices.map(\.info)
    guard published != infos || force else { return }
    published = infos
    publish(Array(zip(devices, infos)))
  }
}
