import WhorlSystem
import WhorlWire

/// One file of the print store.
package struct EnrolledFinger: Sendable {
  package let user: String
  package let readerID: String
  package let finger: Finger
  /// The print, or why its file cannot be used.
  package let content: Result<Print, Refusal>

  package init(user: String, readerID: String, finger: Finger, content: Result<Print, Refusal>) {
    self.user = user
    self.readerID = readerID
    self.finger = finger
    self.content = content
  }

  package var print: Print? { try? content.get() }
  package var problem: Refusal? { if case .failure(let refusal) = content { refusal } else { nil } }
}

/// In every store, a write that returns is whole and on disk, and one that throws has changed nothing. A call that is
/// not `async` reads a few small files; anything slower runs on another thread.
@Daemon package protocol PrintStore: Sendable {
  func fingers(of user: String) throws(Refusal) -> [EnrolledFinger]
  func fingersOfAllUsers() async throws(Refusal) -> [EnrolledFinger]
  func save(_ print: Print, as finger: Finger, of user: String) async throws(Refusal)
  func remove(_ finger: EnrolledFinger) async throws(Refusal)
  /// A token for the user's present set of fingers. Once the set has changed, this value never comes back.
  func enrolmentToken(of user: String) async throws(Refusal) -> [UInt8]
  /// A hash by which a print can be recognised without keeping a copy of it.
  func digest(of print: Print) -> String
}

@Daemon package protocol LockoutStore: Sendable {
  /// A missing record gives a lockout with no misses. A record that cannot be read or parsed gives a locked one.
  func lockout(of user: String) -> Lockout
  func save(_ lockout: Lockout, of user: String) async throws(Refusal)
  /// Shows, by a real write, that a miss could be recorded.
  func proveWritable() async throws(Refusal)
  /// The finger that matched last. It only decides which print is tried first, so losing it does no harm.
  func usualFinger(of user: String) -> Finger?
  func setUsualFinger(_ finger: Finger, of user: String) async
}

@Daemon package protocol PortTrustStore: Sendable {
  /// A missing record gives an empty one. Nil if the record cannot be read or parsed.
  func portTrust() -> PortTrust?
  func save(_ trust: PortTrust) async throws(Refusal)
}

/// All that is stored under a user's name, as a whole.
@Daemon package protocol OwnerStore: Sendable {
  /// Nil if there is none, as for what fprintd or Whorl 0.1 stored.
  func record(of name: String) -> OwnerRecord?
  func save(_ record: OwnerRecord, of name: String) async throws(Refusal)
  /// Whether there are prints or a vault.
  func hasData(_ name: String) -> Bool
  /// The names that have data or a record. It first completes any setting aside that was interrupted.
  func names() async throws(Refusal) -> [String]
  /// Copies all but a kept password. The vault is copied as it is, and still opens with the same password.
  func copyData(from old: String, to new: String) async throws(Refusal)
  /// Removes the data, and the record last.
  func removeAll(of name: String) async throws(Refusal)
}
