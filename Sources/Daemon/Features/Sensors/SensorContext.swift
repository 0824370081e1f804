import WhorlCore
import WhorlSystem
import WhorlWire

/// What it takes to keep the print files and the sensors in step.
@Daemon struct SensorContext {
  let core: CoreParts
  let keptPasswords: KeptPasswords

  /// Removes a print's file. If it was the user's last print, this erases their kept password too.
  func remove(_ file: EnrolledFinger) async throws(Refusal) {
    try await core.prints.remove(file)
    try await keptPasswords.eraseIfNoFingerIsLeft(of: file.user)
  }

  /// The files go first, so a finger stops working even if its reader is absent or failing. One failure stops nothing
  /// else from being deleted. A failure on the disk is thrown, and one on the sensor is returned.
  func delete(_ files: [EnrolledFinger], under grant: borrowing Grant) async throws(Refusal) -> Refusal? {
    let readers = core.readers
    var diskFailure: Refusal?
    for file in files { do { try await remove(file) } catch { diskFailure = diskFailure ?? error } }
    var problem: Refusal?
    for print in files.compactMap(\.print) where print.isOnSensor {
      do throws(Refusal) {
        guard let reader = readers.all.first(where: { $0.info.id == print.readerID }) else { throw Refusal(.noReader) }
        try await readers.borrow(reader, for: grant.caller.program) { () throws(ReaderError) in
          try await SensorStorage(of: reader, in: self).deleteIfUnused(print, exceptBy: files)
        }
      } catch {
        problem = error
        core.journal.note(.warning, "a deleted print is still on the sensor: \(error.message)", topic: "sensor")
      }
    }
    if let diskFailure { throw diskFailure }
    return problem
  }
}
