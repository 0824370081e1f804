import WhorlCore
import WhorlSystem
import WhorlWire

/// The prints inside a sensor, beside the files that name them. For use while a request has the open reader.
///
/// A *stray* is a print that only the sensor has, perhaps another system's; a *lost* one is a file whose print the
/// sensor no longer has. Whatever deletes either says so in the log.
@Daemon struct SensorStorage {
  private let state: ReaderState
  private let context: SensorContext

  init(of state: ReaderState, in context: SensorContext) {
    self.state = state
    self.context = context
  }

  private var reader: any Reader { state.reader }
  private var mayReclaim: Bool { context.core.configuration.settings.reclaimSensorStorage }

  /// Every user's prints for this reader. Those of a built-in reader are left out if this one only has the same id.
  func enrolled() async throws(ReaderError) -> [EnrolledFinger] {
    try await filesWithSameID().filter { context.core.ports.belief(in: reader.info, about: $0, of: nil) != .never }
  }

  private func filesWithSameID() async throws(ReaderError) -> [EnrolledFinger] {
    do { return try await context.core.prints.store.fingersOfAllUsers().filter { $0.readerID == reader.info.id } } catch
    {
      throw .failed(error)
    }
  }

  /// Nil for a reader that cannot list.
  func compare() async throws(ReaderError) -> (strays: [Print], lost: [EnrolledFinger])? {
    guard reader.info.canList else { return nil }
    let held = try await reader.storedPrints()
    let files = try await enrolled()
    let named = try await filesWithSameID()
    return (
      held.filter { print in !named.contains { $0.print?.isSame(as: print) == true } },
      files.filter { file in file.print.map { $0.isOnSensor && !held.contains(where: $0.isSame) } ?? false }
    )
  }

  func delete(_ file: EnrolledFinger) async throws(ReaderError) {
    try await forget(file)
    if let print = file.print { try await deleteIfUnused(print) }
  }

  /// Deletes a print from the sensor, unless a file other than `leaving` still names it. Two accounts can share one
  /// print.
  func deleteIfUnused(_ print: Print, exceptBy leaving: [EnrolledFinger] = []) async throws(ReaderError) {
    guard print.isOnSensor, reader.info.hasStorage else { return }
    let sharers = try await filesWithSameID().filter { $0.print?.isSame(as: print) == true }
    guard sharers.allSatisfy({ file in leaving.contains { $0.user == file.user && $0.finger == file.finger } }) else {
      return
    }
    try await reader.delete(print)
  }

  func replace(stray: Print) async throws(ReaderError) {
    guard reader.info.hasStorage, stray.isOnSensor else { return }
    if let strays = try await compare()?.strays, !strays.contains(where: stray.isSame) { return }
    try await deleteIfUnused(stray)
    log("replaced a stray print of the finger that is being enrolled")
  }

  func tidy(_ tidying: SensorTidying) async throws(ReaderError) {
    if tidying == .clear, reader.info.canClear {
      try await reader.clearStorage()
    } else {
      guard let (strays, lost) = try await compare() else {
        throw .failed(Refusal(.unsupported, tr("this reader cannot list what it holds")))
      }
      for print in strays { try await reader.delete(print) }
      for file in lost { try await forget(file) }
      if tidying == .clear {
        for file in try await enrolled() where file.print?.isOnSensor == true { try await delete(file) }
      }
    }
    if tidying == .clear {
      for file in try await enrolled() where file.print?.isOnSensor == true { try await forget(file) }
    }
    log(tidying == .clear ? "cleared, as root asked" : "pruned, as root asked")
  }

  // MARK: Only with reclaim-sensor-storage

  /// Clears a sensor that cannot list its prints, if no user has a print on it. There is no other way to free its
  /// storage.
  func reclaimBeforeFirstEnrolment() async throws(ReaderError) {
    guard mayReclaim, reader.info.canClear, !reader.info.canList, try await filesWithSameID().isEmpty
    else { return }
    if (try? await reader.clearStorage()) != nil { log("cleared before the first enrolment") }
  }

  /// Returns the print that has gone, if there was one to delete.
  func reclaimOneStray(except tried: [Print]) async throws(ReaderError) -> Print? {
    guard mayReclaim, let strays = try await compare()?.strays,
      let oldest = strays.filter({ !tried.contains(where: $0.isSame) }).min(by: { $0.day < $1.day })
    else { return nil }
    try await reader.delete(oldest)
    log("deleted the oldest stray print to make room")
    return oldest
  }

  /// Called after a failed scan, to remove the files of prints that the sensor has lost. Few drivers can say for
  /// certain that this was the cause, so a mere miss starts a search too, at most once a minute. fprintd searches once
  /// in each run, and exits when idle.
  func reclaimLostPrints(isCertain: Bool) async {
    let now = context.core.clock.timeAwake
    let hasJustLooked = state.lastSearchForLostPrints.map { now - $0 < .seconds(60) } ?? false
    guard mayReclaim, isCertain || !hasJustLooked else { return }
    state.lastSearchForLostPrints = now
    for file in (try? await compare())?.lost ?? [] where (try? await forget(file)) != nil {
      log("removed \(file.finger.name) of \(file.user), which the sensor has lost")
    }
  }

  private func forget(_ file: EnrolledFinger) async throws(ReaderError) {
    do { try await context.remove(file) } catch { throw .failed(error) }
  }

  private func log(_ message: String) { context.core.journal.note(.notice, "\(reader.info.name): \(message)") }
}
