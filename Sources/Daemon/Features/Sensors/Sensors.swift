import WhorlCore
import WhorlSystem
import WhorlWire

/// Lists the readers, opens one for a claim, and tidies what one holds.
@Daemon struct Sensors {
  let context: SensorContext

  var readers: ReaderManager { context.core.readers }

  func reports(for caller: Caller, lookingInside: Bool, lidIsShut: Bool) async -> [ReaderReport] {
    var reports: [ReaderReport] = []
    for reader in readers.inOrderOfPreference {
      var report = await report(on: reader, for: caller, lookingInside: lookingInside)
      report.isUnderShutLid = reader.info.isBuiltIn && lidIsShut
      reports.append(report)
    }
    return reports
  }

  func tidy(_ readerID: String, _ tidying: SensorTidying, under grant: borrowing Grant) async throws(Refusal) {
    let reader = try reader(withID: readerID)
    guard reader.info.hasStorage else { throw Refusal(.unsupported, tr("this reader stores no prints")) }
    try await readers.borrow(reader, for: grant.caller.program) { () throws(ReaderError) in
      try await SensorStorage(of: reader, in: context).tidy(tidying)
    }
  }

  /// Opens the claimed reader, but only if a scan could start now. Opening a USB reader resets it, and some lockers
  /// claim it four times a second, all night. A reader that is left closed, or that fails just once, is opened by the
  /// first scan.
  func openIfScanCouldStart(for exchange: Exchange) async throws(Refusal) {
    let reader = try reader(withID: exchange.facts.readerID)
    if reader.health.keepsFailing, let trouble = reader.health.trouble { throw trouble }
    guard case .success = exchange.facts.usableReaders() else { return }
    do { try await readers.open(reader, for: exchange.caller.program) } catch {
      if reader.health.keepsFailing || !error.cause.isReaderTrouble { throw error }
    }
  }

  private func reader(withID id: String?) throws(Refusal) -> ReaderState {
    guard let reader = readers.all.first(where: { $0.info.id == id }) else { throw Refusal(.noReader) }
    return reader
  }

  /// Only root's report lists what the sensor holds, because that takes the reader from whoever is waiting, and shows
  /// other users' prints.
  private func report(on reader: ReaderState, for caller: Caller, lookingInside: Bool) async -> ReaderReport {
    func names(_ files: [EnrolledFinger]) -> [String] {
      files.filter { caller.isRoot || $0.user == caller.user }.prefix(200).map { "\($0.user)/\($0.finger.name)" }
    }
    let storage = SensorStorage(of: reader, in: context)
    var report = ReaderReport()
    report.id = reader.info.id
    report.name = reader.info.name
    report.canIdentify = reader.info.canIdentify
    report.hasStorage = reader.info.hasStorage
    report.prints = names((try? await storage.enrolled()) ?? [])
    report.problem = reader.health.trouble
    report.isPreferred = readers.isPreferred(reader)
    guard caller.isRoot, lookingInside else { return report }
    do throws(Refusal) {
      let found = try await readers.borrow(reader, for: caller.program) { () throws(ReaderError) in
        try await storage.compare()
      }
      report.strays = found?.strays.count
      report.lost = names(found?.lost ?? [])
    } catch {
      report.problem = error
    }
    return report
  }
}
