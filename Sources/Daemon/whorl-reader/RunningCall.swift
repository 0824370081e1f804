import WhorlCFprint
import WhorlReaderProtocol
import WhorlWire

/// One of whorld's calls while libfprint is running it, and the replies about it.
final class RunningCall {
  let number: Int
  let cancellable = g_cancellable_new()
  /// The call's prints in the order given. An entry is nil if this libfprint cannot read that print.
  private(set) var prints: [OpaquePointer?] = []
  private let send: (ReaderReply) -> Void
  private let request: ReaderCall
  private var hasListened = false
  private var hasEnded = false
  private var hasUnconfirmedLift = false

  init(_ request: ReaderCall, number: Int, send: @escaping (ReaderReply) -> Void) {
    self.request = request
    self.number = number
    self.send = send
  }

  deinit {
    for case let print? in prints { g_object_unref(UnsafeMutableRawPointer(print)) }
    g_object_unref(cancellable)
  }

  var isCancelled: Bool { g_cancellable_is_cancelled(cancellable) != 0 }

  /// Returns false, and ends the call, if libfprint can read none of the prints. whorld has checked that each is whole,
  /// so one that libfprint rejects was made by a fork of it.
  func load(_ given: [PrintBytes]) -> Bool {
    prints = given.map { fp_print_deserialize($0.bytes, gsize($0.bytes.count), nil) }
    guard !prints.isEmpty, prints.allSatisfy({ $0 == nil }) else { return true }
    end(.failed(Refusal(.printsFromFork)))
    return false
  }

  func report(_ event: DriverEvent) {
    switch event {
    case .fingerDown, .hint, .matched, .missed, .stagePassed: confirmLift()
    case .listening, .fingerUp, .fingerLifted, .fingerNeeded: break
    }
    // synaptics reports a finger during any command, but whorld accepts events only from a call that waits for one.
    if request.waitsForFinger, !hasEnded { send(.event(call: number, event)) }
  }

  /// Call when "finger present" has been cleared. libfprint also clears it as it ends a call, wherever the finger is.
  /// So the lift is held back until the call goes on, or a scan ends without failing.
  func noteLift() { hasUnconfirmedLift = true }

  private func confirmLift() {
    guard hasUnconfirmedLift else { return }
    hasUnconfirmedLift = false
    report(.fingerLifted)
  }

  func reportListening() {
    guard !hasListened else { return }
    hasListened = true
    report(.listening)
  }

  /// A print that libfprint cannot serialise is sent as no bytes, so that whorld knows that one is missing.
  func deliver(_ print: OpaquePointer?) { send(.print(call: number, PrintBytes(print) ?? PrintBytes([UInt8]()))) }

  func end(_ ending: CallEnding) {
    // Drivers that report lifts wait for the lift before they end a scan, unless it fails. A poor scan ends as `.cancelled`.
    switch (request, ending) {
    case (.scan, .done), (.scan, .cancelled): confirmLift()
    default: break
    }
    hasEnded = true
    send(.ended(call: number, ending))
  }
}

extension PrintBytes {
  init?(_ print: OpaquePointer?) {
    var data: UnsafeMutablePointer<guchar>? = nil
    var length: gsize = 0
    guard let print, fp_print_serialize(print, &data, &length, nil) != 0 else { return nil }
    defer { g_free(data) }
    guard length <= Self.limit else { return nil }
    self.init(Array(UnsafeBufferPointer(start: data, count: Int(length))))
  }
}
