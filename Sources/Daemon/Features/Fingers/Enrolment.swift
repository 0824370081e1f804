import WhorlCore
import WhorlSystem
import WhorlWire

/// One enrolment. The finger's old print stays until the new one is stored, except where `checkForDuplicate` finds it
/// on the sensor.
@Daemon final class Enrolment: ReaderJob {
  private enum Stage {
    case starting
    /// On the bus an enrolment begins with a scan that looks for the finger among the known prints, as fprintd's does.
    case lookingForDuplicate
    case scanning
    case saving(ReaderState)
  }

  private let finger: Finger
  private let exchange: Exchange
  private let sensors: SensorContext
  private let caller: Caller
  private let account: Account?
  private let request: ReaderRequest
  private var stage = Stage.starting
  /// The stray prints (see `SensorStorage`) that have been deleted to make room. None is tried twice, so the enrolment
  /// ends even on a sensor that goes on listing them.
  private var reclaimed: [Print] = []
  private var deadline: Loop.Timer?

  init(of finger: Finger, under grant: borrowing Grant, in exchange: Exchange, sensors: SensorContext) {
    self.finger = finger
    self.exchange = exchange
    self.sensors = sensors
    caller = grant.caller
    account = grant.account
    request = ReaderRequest(scanningFor: exchange, at: sensors.core.readers)
  }

  func run() async throws(Refusal) {
    extendDeadline()
    defer { deadline = nil }
    if let refusal = await request.run(self) { throw refusal }
  }

  private var user: String { caller.user }

  /// Restarts the time limit. An enrolment that was left waiting would take the finger of whoever comes by next.
  private func extendDeadline() { deadline = request.end(after: sensors.core.timing.unattended * 2, with: .timedOut) }

  func chooseReaders() -> Result<[ReaderState], Refusal> {
    if case .saving(let reader) = stage { return .success([reader]) }
    // All the scans of one print have to come from one reader.
    let choice = exchange.facts.usableReaders().map { Array($0.prefix(1)) }
    if case .success(let readers) = choice { exchange.facts.readerID = readers.first?.info.id }
    return choice
  }

  func waitsThrough(_ obstacle: Refusal) -> Bool {
    caller.door == .bus && exchange.facts.readers.first?.health.trouble?.cause == obstacle.cause
  }

  func use(_ reader: ReaderState) async throws(ReaderError) {
    // End the enrolment if another request has had a touch meanwhile. That finger may still be on the reader, and must
    // not become part of the print.
    guard request.otherRequestsTouch == nil else { return request.end(Refusal(.superseded)) }
    let storage = SensorStorage(of: reader, in: sensors)
    if case .starting = stage {
      try await waitForPreviousFinger(on: reader, storage)
      guard request.holds(reader) else { return }
      try await storage.reclaimBeforeFirstEnrolment()
      stage = caller.door == .bus && reader.info.canIdentify ? .lookingForDuplicate : .scanning
    }
    if case .lookingForDuplicate = stage { return try await checkForDuplicate(on: reader, storage) }
    guard request.holds(reader) else { return }

    let print: Print
    do throws(ReaderError) {
      print = try await reader.enroll(finger, of: user) { [self] event in report(event, from: reader) }
    } catch {
      request.withdrawInvitation()
      guard case .failed(let refusal) = error, refusal.cause == .sensorFull,
        let stray = try? await storage.reclaimOneStray(except: reclaimed)
      else { throw error }
      return reclaimed.append(stray)
    }
    stage = .saving(reader)
    await sensors.core.ports.recordEnrolment(of: print, on: reader.info, by: caller.uid)
    await save(print, storage)
  }

  /// Waits until the finger that gave the reader's latest result has lifted, so that it is no part of this print. Only a
  /// scan can show that, so with no print to scan against, this does not wait.
  private func waitForPreviousFinger(on reader: ReaderState, _ storage: SensorStorage) async throws(ReaderError) {
    try await reader.waitForLift(in: request)
    guard reader.mayHaveHeldFinger, let known = try? await storage.enrolled() else { return }
    // The newest print is the one that the sensor is most likely to have.
    guard let newest = known.compactMap(\.print).max(by: { $0.day < $1.day }) else { return }
    try await reader.waitForLift(in: request, scanningAgainst: newest)
  }

  private func save(_ print: Print, _ storage: SensorStorage) async {
    do throws(Refusal) {
      guard !request.hasEnded else { throw Refusal(.appCancel) }
      let old = try sensors.core.prints.store.fingers(of: user).first {
        $0.readerID == print.readerID && $0.finger == finger
      }
      try await sensors.core.owners.recordOwner(caller)
      try await sensors.core.prints.save(print, as: finger, of: user, account: account)
      // Only a finger that the user enrols may release the kept password. Root or an administrator can add one without
      // knowing that password.
      if caller.peer.uid != 0, caller.peer.uid == caller.uid { await sensors.keptPasswords.trust(print, of: user) }
      request.end(nil)
      if let old = old?.print { try? await storage.deleteIfUnused(old) }
    } catch {
      request.end(error)
      try? await storage.deleteIfUnused(print)
    }
  }

  private func report(_ event: ReaderEvent, from reader: ReaderState) {
    switch event {
    case .listening: request.invite(.ready(finger: finger, swipe: reader.info.isSwipe))
    case .hint(let hint): request.report(.hint(hint))
    case .stagePassed(let done):
      extendDeadline()
      request.report(.stage(done: done, of: reader.info.enrolStages))
    case .fingerDown, .fingerUp, .fingerLifted, .fingerNeeded, .matched, .missed: break
    }
  }

  private func checkForDuplicate(on reader: ReaderState, _ storage: SensorStorage) async throws(ReaderError) {
    let known = try await storage.enrolled().filter { $0.print != nil }
    guard request.holds(reader) else { return }
    var result: ReaderEvent?
    do throws(ReaderError) {
      try await reader.scanForDuplicate(among: known.compactMap(\.print)) { [self] event in
        switch event {
        case .matched, .missed: result = event
        default: report(event, from: reader)
        }
      }
    } catch {
      // `.printLost` means that the sensor knows no such print, so the finger is not a duplicate.
      guard case .failed(let refusal) = error, refusal.cause == .printLost else { throw error }
      result = result ?? .missed(nil)
    }
    guard request.holds(reader) else { return }

    switch result {
    case .matched(let index) where known.indices.contains(index):
      let duplicate = known[index]
      guard duplicate.user == user, duplicate.finger == finger else { return request.end(Refusal(.duplicateFinger)) }
      // Delete the old print of this same finger now. A sensor that keeps prints may refuse a finger that it holds, and
      // the bus has no way to ask the user first.
      if duplicate.print?.isOnSensor == true {
        try await storage.delete(duplicate)
        sensors.core.journal.verdict("delete \(finger.name), to enrol it anew", in: exchange, nil)
      }
    case .missed(let stray?):
      // Delete the stray print, because the sensor would refuse a finger that it still holds.
      do { try await storage.replace(stray: stray) } catch { return request.end(Refusal(.duplicateFinger)) }
    case .missed(nil): break
    default: return
    }
    stage = .scanning
    request.report(.stage(done: 0, of: reader.info.enrolStages))
  }
}
