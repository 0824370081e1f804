import Foundation

/// A sensor for libfprint's synaptics driver.
///
/// A command gets one reply at once. Later ones are announced by an interrupt, and the host then fetches them. The
/// sensor reports a finger going down and up, takes one that is still down as a new touch, and refuses a cancel that
/// comes after its result.
package struct SynapticsSensor: Sensor {
  private enum Command: UInt8 {
    case initialise = 0x11
    case cancel = 0x41
    case enrol = 0x51
    case verify = 0x65
    case delete = 0x81
    case deleteAll = 0x84
    case powerDown = 0xA1
    case identify = 0xE1
    case nextCandidate = 0xE3
  }

  private enum Reply: UInt8 {
    case notInitialised = 0x12
    case initialised
    case cancelled = 0x42
    case notCancelled
    case enrolmentReady = 0x54
    case enrolmentProgress
    case enrolmentFailed = 0x58
    case enrolled
    case captured = 0x60
    case identifyReady = 0x62
    case notIdentified, identified
    case verifyReady = 0x66
    case notVerified, verified
    case deleted = 0x83
    case deletedAll = 0x86
    case fingerReport = 0x91
    case poweredDown = 0xA2
    case wantsCandidate = 0xE2
  }

  private enum Failure: UInt16 {
    case busy = 102
    case denied
    case noMatch = 404
    case full = 501
    case noSuchPrint = 504

    var bytes: [UInt8] { rawValue.bigEndian.bytes }
  }

  /// A print's record is the driver's name for it.
  private enum Operation {
    case collecting([[UInt8]], of: Int)
    case matching([[UInt8]], isVerifying: Bool)
    case enrolling([UInt8], touches: Int)
  }

  static let replyEndpoint: UInt8 = 0x81
  static let interruptEndpoint: UInt8 = 0x83
  private static let touchesToEnrol = 8

  package let model = SensorModel.synaptics
  package var finger: String? { didSet { noticeFinger() } }
  package var templates: [Template] = []
  package private(set) var opens = 0
  package private(set) var captures = 0
  package private(set) var listeningSince: Date?

  private var operation: Operation?
  private var sequenceNumber: UInt8 = 0
  private var hasReportedFinger = false
  private var reply: [UInt8]?
  private var laterReplies: [[UInt8]] = []
  private var hasInterrupted = false

  package mutating func reset() {
    operation = nil
    listeningSince = nil
    hasReportedFinger = false
    reply = nil
    laterReplies = []
    hasInterrupted = false
  }

  package mutating func send(on endpoint: UInt8) -> [UInt8]? {
    guard endpoint == Self.interruptEndpoint else { return reply.take() }
    guard !laterReplies.isEmpty, !hasInterrupted else { return nil }
    hasInterrupted = true
    return [4, 0, 0, 0, 0, 0, 0]
  }

  package mutating func receive(_ packet: [UInt8]) {
    switch packet.first {
    case 0x01:
      let statusAndVersion = [UInt8](repeating: 0, count: 38)
      reply = statusAndVersion
    case 0xA8:
      // With nothing to fetch, send a message that the driver passes over.
      hasInterrupted = false
      reply = laterReplies.isEmpty ? reply ?? [0, 0, 0xFE, 0, Reply.captured.rawValue, 0] : laterReplies.removeFirst()
    case 0xA7 where packet.count >= 5:
      sequenceNumber = packet[2]
      if let command = Command(rawValue: packet[3]) { perform(command, Array(packet.dropFirst(5))) }
    default: break
    }
  }

  private mutating func perform(_ command: Command, _ payload: [UInt8]) {
    let running = operation
    if command == .initialise, running != nil { return answer(.notInitialised, Failure.busy.bytes) }
    reset()
    switch (command, running) {
    case (.initialise, _):
      opens += 1
      answer(.initialised, [0])
    case (.cancel, nil): answer(.notCancelled, Failure.denied.bytes)
    case (.cancel, _): answer(.cancelled)
    case (.powerDown, _): answer(.poweredDown)
    case (.deleteAll, _):
      templates = []
      answer(.deletedAll)
    case (.delete, _):
      templates.removeAll { $0.record.elementsEqual(payload.dropFirst()) }
      answer(.deleted)
    case (.enrol, _) where isFull: answer(.enrolmentFailed, Failure.full.bytes)
    case (.enrol, _): listen(for: .enrolling(Array(payload.dropFirst(2)), touches: 0), saying: .enrolmentReady)
    case (.verify, _): match(among: [payload], isVerifying: true)
    case (.identify, _): collect([Array(payload.dropFirst(3))], of: Int(payload[0]))
    case (.nextCandidate, .collecting(let records, let total)):
      collect(records + [Array(payload.dropFirst(2))], of: total)
    case (.nextCandidate, _): answer(.notIdentified, Failure.denied.bytes)
    }
  }

  private mutating func collect(_ records: [[UInt8]], of total: Int) {
    guard records.count < total else { return match(among: records, isVerifying: false) }
    operation = .collecting(records, of: total)
    answer(.wantsCandidate)
  }

  private mutating func match(among records: [[UInt8]], isVerifying: Bool) {
    guard templates.contains(where: { records.contains($0.record) }) else {
      return answer(isVerifying ? .notVerified : .notIdentified, Failure.noSuchPrint.bytes)
    }
    listen(for: .matching(records, isVerifying: isVerifying), saying: isVerifying ? .verifyReady : .identifyReady)
  }

  private mutating func listen(for operation: Operation, saying ready: Reply) {
    self.operation = operation
    listeningSince = Date()
    answer(ready)
    noticeFinger()
  }

  private mutating func noticeFinger() {
    if finger == nil, hasReportedFinger {
      hasReportedFinger = false
      answerLater(.fingerReport, [0])
      if operation != nil { listeningSince = Date() }
    }
    guard let finger, listeningSince != nil else { return }
    listeningSince = nil
    hasReportedFinger = true
    captures += 1
    answerLater(.fingerReport, [1])
    answerLater(.captured)
    judge(finger)
  }

  private mutating func judge(_ finger: String) {
    let fingerNumber: UInt8 = 1
    switch operation.take() {
    case .matching(let records, let isVerifying):
      guard let match = templates.first(where: { $0.finger == finger && records.contains($0.record) }) else {
        return answerLater(isVerifying ? .notVerified : .notIdentified, Failure.noMatch.bytes)
      }
      let score: [UInt8] = [99, 0]
      answerLater(isVerifying ? .verified : .identified, score + [fingerNumber] + match.record)
    case .enrolling(let record, let earlierTouches):
      let touches = earlierTouches + 1
      answerLater(.enrolmentProgress, [UInt8(touches * 100 / Self.touchesToEnrol)])
      guard touches == Self.touchesToEnrol else { return operation = .enrolling(record, touches: touches) }
      templates.append(Template(finger: finger, record: record))
      answerLater(.enrolled, [fingerNumber] + record)
    case .collecting, nil: break
    }
  }

  private mutating func answer(_ kind: Reply, _ payload: [UInt8] = []) { reply = message(kind, payload) }
  private mutating func answerLater(_ kind: Reply, _ payload: [UInt8] = []) {
    laterReplies.append(message(kind, payload))
  }

  /// Two bytes of status, and then the header and the payload.
  private func message(_ kind: Reply, _ payload: [UInt8]) -> [UInt8] {
    [0, 0, 0xFE, sequenceNumber, kind.rawValue, UInt8(payload.count)] + payload
  }
}
