import WhorlSystem
import WhorlWire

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

@Daemon package protocol CodeStore: Sendable {
  /// Whether the user has set up codes. This works while the vault is closed.
  func hasRecord(of user: String) -> Bool
  func record(of user: String) async throws(Refusal) -> CodeRecord?
  func setRecord(_ record: CodeRecord?, of user: String) async throws(Refusal)
  /// The RFC 6238 time step, within one of `time`'s, for which `code` is right.
  func step(of code: SecretBytes, key: SecretBytes, at time: Int64) -> Int64?
}
