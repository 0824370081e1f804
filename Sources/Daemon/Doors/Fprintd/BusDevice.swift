import WhorlBus
import WhorlCore
import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// One reader's object on the bus: its properties, and its life across unplugging and sleep.
@Daemon final class BusDevice {
  let path: String
  let manager: Manager
  private(set) var info: ReaderInfo
  private var announced: [String: BusValue] = [:]
  private var announcedForClaim = false
  private var export: BusRegistration?
  private var absence: Loop.Timer?

  /// The reader, or nil while it is missing, as after unplugging or around sleep.
  private(set) var reader: ReaderState?
  private(set) var claim: Claim?
  /// True while `Release` has ended the claim and is waiting for the reader to close.
  var isClosing = false

  init(_ reader: ReaderState, path: String, manager: Manager) {
    self.reader = reader
    self.path = path
    self.manager = manager
    info = reader.info
    announced = properties
    export = manager.bus.export(Fprint.deviceInterface, at: path) { [weak self] call in
      guard let self else { return call.fail(Fprint.Failure.noSuchDevice("The reader has been removed")) }
      answer(call)
    }
  }

  var isGone: Bool { reader == nil && claim == nil && !manager.core.seat.isNearSleep }
  var interfaces: BusValue { .array("{sa{sv}}", [.entry(.string(Fprint.device), .properties(properties))]) }

  func readerLeft() {
    reader = nil
    awaitReturn()
  }

  func readerReturned(as reader: ReaderState) {
    self.reader = reader
    absence = nil
    if claim != nil { manager.core.readers.claim(reader) }
  }

  /// Starts a claim, and keeps the reader open for as long as the claim lasts.
  func begin(_ claim: Claim) {
    self.claim = claim
    if let reader { manager.core.readers.claim(reader) }
  }

  func end(_ claim: Claim) {
    guard self.claim === claim else { return }
    self.claim = nil
    if let reader { manager.core.readers.release(reader) } else { Loop.post { [weak manager] in manager?.refresh() } }
  }

  func withdraw() {
    export?.end()
    guard let claim else { return }
    claim.abandon()
    end(claim)
  }

  func emit(_ signal: String, _ arguments: BusValue...) {
    manager.bus.emit(signal, of: Fprint.device, at: path, arguments)
  }

  /// Emits `PropertiesChanged` for what has changed, with one property in each signal, as fprintd's clients expect.
  func announceChanges() {
    // This runs at every touch, so return early if nothing can have changed. With no claim, `finger-present` and
    // `finger-needed` stay false.
    guard claim != nil || announcedForClaim || info != reader?.info ?? info else { return }
    info = reader?.info ?? info
    announcedForClaim = claim != nil
    let current = properties
    for (name, value) in current.sorted(by: { $0.key > $1.key }) where announced[name] != value {
      let change: [BusValue] = [.string(Fprint.device), .properties([name: value]), .strings([])]
      manager.bus.emit("PropertiesChanged", of: BusObject.propertiesInterface, at: path, change)
    }
    announced = current
  }

  /// The device's D-Bus properties. `finger-present` and `finger-needed` reflect only the claiming client's own scan,
  /// so that it learns nothing of the fingers that another program is reading.
  private var properties: [String: BusValue] {
    let reader = reader.flatMap { claim?.isUsing($0) == true ? $0 : nil }
    return [
      "name": .string(info.name), "scan-type": .string(info.isSwipe ? "swipe" : "press"),
      "num-enroll-stages": .int32(Int32(clamping: info.enrolStages + (info.canIdentify ? 1 : 0))),
      "finger-present": .bool(reader?.fingerIsDown == true), "finger-needed": .bool(reader?.needsFinger == true),
    ]
  }

  private func answer(_ call: BusCall) {
    guard call.message.interface == BusObject.propertiesInterface else {
      return manager.serve(call) { peer throws(BusError) in
        try await DeviceCall(call: call, peer: peer, device: self).run()
      }
    }
    let name = call.message.arguments[1].text ?? ""
    call.reply([call.message.member == "GetAll" ? .properties(properties) : .variant(properties[name] ?? .other)])
  }

  /// Gives a missing reader 3 s to come back, and then ends the client's scan with an error. A locker gives up for good
  /// at its first error, so the scan goes on if sleep explains the absence, or if another reader is listening.
  private func awaitReturn() {
    absence = Loop.Timer(after: .seconds(3)) { [weak self] in
      guard let self else { return }
      if !manager.core.seat.isNearSleep, claim?.isListening != true { claim?.cancel(.noReader) }
      awaitReturn()
      manager.refresh()
    }
  }
}
