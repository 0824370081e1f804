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
  /// Stands for the user's present set of fingers. Once the set has changed, this value never comes back.
  func enrolmentToken(of user: String) async throws(Refusal) -> [UInt8]
  /// Recognises a print without being a copy of it.
  func digest(of print: Print) -> String
}

@Daemon package protocol LockoutStore: Sendable {
  /// A missing record is a clean one. One that cannot be read or believed is locked.
  func lockout(of user: String) -> Lockout
  func save(_ lockout: Lockout, of user: String) async throws(Refusal)
  /// Shows, by a real write, that a miss could be recorded.
  func proveWritable() async throws(Refusal)
  /// The finger that matched last. It is only a guess at the next, so it may be lost.
  func usualFinger(of user: String) -> Finger?
  func setUsualFinger(_ finger: Finger, of user: String) async
}

/// Which account the data under a name belongs to.
package enum OwnerRecord: Equatable, Sendable {
  case owned(uid: UInt32)
  /// userdel has removed the account, whose data is set aside under `asideName`.
  case deleted(uid: UInt32?, asideName: String)
  /// Data is being copied here from another name.
  case incoming(from: String)
  /// All of the data has been copied to another name. What is left here is about to be removed.
  case copied(to: String)
  case damaged
}

/// All that is stored under a user's name, as a whole.
@Daemon package protocol OwnerStore: Sendable {
  /// Nil if there is none, as for what fprintd or Whorl 0.1 stored.
  func record(of name: String) -> OwnerRecord?
  func save(_ record: OwnerRecord, of name: String) async throws(Refusal)
  /// Whether there are prints, secrets, keys or one-time codes.
  func hasData(_ name: String) -> Bool
  /// The names that have data or a record. It first completes any setting aside that was interrupted.
  func names() async throws(Refusal) -> [String]
  /// Copies all but the vault's files, which are encrypted for their name.
  func copyUnencryptedData(from old: String, to new: String) async throws(Refusal)
  /// Removes the data, and the record last.
  func removeAll(of name: String) async throws(Refusal)
}

package struct StoredItem: Sendable {
  package var info: ItemInfo
  /// For a current-set item, the `enrolmentToken` that it was stored under.
  package var enrolment: [UInt8] = []
  /// Nil if only the value is damaged.
  package var value: SecretBytes?

  package init(info: ItemInfo, value: SecretBytes?) {
    self.info = info
    self.value = value
  }
}

/// A user's key for one-time codes, and what keeps a code from being guessed or used twice.
package struct CodeRecord: Sendable {
  package var key: SecretBytes
  package var lastStep: Int64
  package var failures = 0
  package var lastGuess: Instant?

  package init(key: SecretBytes, lastStep: Int64) {
    self.key = key
    self.lastStep = lastStep
  }
}

/// A login password that its user has asked Whorl to keep.
package struct KeptPassword: Sendable {
  package let password: SecretBytes
  /// The account's hash when the password was kept.
  package let hash: SecretBytes
  /// The digest of each print that releases it. A copy of the print would outlive its deletion.
  package var trustedPrints: [String]

  package init(_ password: SecretBytes, hash: SecretBytes, trustedPrints: [String]) {
    self.password = password
    self.hash = hash
    self.trustedPrints = trustedPrints
  }

  /// What is left after a change of password: only the wish to have the next one kept.
  static var dropped: KeptPassword { KeptPassword(SecretBytes(), hash: SecretBytes(), trustedPrints: []) }
}

package enum PageContent: Sendable {
  /// Each value is left empty, or nil if it is damaged. A name limits the page to that service and account.
  case descriptions(named: ItemName?)
  case wholeItems
}

/// Keeps secrets encrypted. It applies no access rule; `Policy` does. A nil variant in a name counts as an empty one.
@Daemon package protocol Vault: Sendable {
  var keyKind: VaultKeyKind { get }
  /// Gets the key, which the other calls need. Returns false if there is none yet and `creating` is off.
  func unlock(creating: Bool) async throws(Refusal) -> Bool
  func contains(_ name: ItemName, of user: String) throws(Refusal) -> Bool
  func item(_ name: ItemName, of user: String) throws(Refusal) -> StoredItem?
  func save(_ item: StoredItem, of user: String) async throws(Refusal)
  /// Much quicker than saving each. If it throws, some may have been saved.
  func save(_ items: [StoredItem], of user: String) async throws(Refusal)
  /// Whether an item with this service and account may have a variant that is not empty.
  func hasVariants(of name: ItemName, user: String) -> Bool
  /// Returns whether there was such an item. Works on damaged ones too.
  func remove(_ name: ItemName, of user: String) async throws(Refusal) -> Bool
  /// It needs no key.
  func count(of user: String) async throws(Refusal) -> Int
  func hasRoom(for newItems: Int, of user: String) async throws(Refusal) -> Bool
  /// As many items as fit in one message.
  func page(after cursor: String, of user: String, holding content: PageContent) async throws(Refusal) -> (
    items: [StoredItem], next: String?
  )
  func codeRecord(of user: String) throws(Refusal) -> CodeRecord?
  func setCodeRecord(_ record: CodeRecord?, of user: String) async throws(Refusal)
  /// The RFC 6238 time step, within one of `time`'s, for which `code` is right.
  func step(of code: SecretBytes, key: SecretBytes, at time: Int64) -> Int64?
  /// It needs no key.
  func keepsPassword(of user: String) -> Bool
  /// Nil for a damaged one too, which the next password replaces.
  func keptPassword(of user: String) throws(Refusal) -> KeptPassword?
  func save(_ kept: KeptPassword, of user: String) async throws(Refusal)
  /// It needs no key.
  func removeKeptPassword(of user: String) async throws(Refusal)
  /// Encrypts a copy of all that one name holds for another.
  func copyAll(from old: String, to new: String) async throws(Refusal)
}
