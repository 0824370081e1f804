import WhorlSystem
import WhorlWire

/// One small file for each user, which only the daemon can read or change.
@Daemon package protocol UserRecordStore: Sendable {
  /// Nil if the user has no file.
  func read(of user: String) throws(Refusal) -> [UInt8]?
  /// Replaces the file with what `change` makes of it. `change` may run on another thread.
  func update(of user: String, _ change: @escaping @Sendable ([UInt8]?) -> [UInt8]) async throws(Refusal)
}
