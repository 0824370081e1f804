import WhorlSystem
import WhorlWire

/// The features, as the core sees them. None of them can add a proof, lift a lockout or make a `Grant`.
@Daemon package protocol FeatureSet: Sendable {
  /// The job that does a request's operation. `core` makes the jobs of the operations that the core owns.
  func job(for request: Request, core: CoreJobs) -> any Job
  var vault: any VaultHooks { get }
  var keptPassword: any KeptPasswordHooks { get }
  /// Called after a failed scan, while the request still has the open reader. `isPrintLost` is true if the driver said
  /// that the sensor no longer has a print, and false after a mere miss.
  func scanFailed(on reader: ReaderState, isPrintLost: Bool) async
  /// Why the user does not want a finger to serve this request. It can only take the finger away.
  func usersRestriction(on request: Request, by caller: Caller) -> Refusal?
  /// Called with each request's result. A nil refusal is a success.
  func requestEnded(_ exchange: Exchange, with refusal: Refusal?)
  /// Returns when the features have written all that they had yet to.
  func shutDown() async
}

/// The vault opens with the user's password, so the core tells it of each one that it has proven.
@Daemon package protocol VaultHooks: Sendable {
  /// Whether the vault is closed. It first waits until the passwords that are being checked or tried on it have been
  /// tried.
  func isClosed(for account: Account) async -> Bool
  /// Asks the user for what opens the vault, and returns when it is open.
  func open(for exchange: Exchange) async throws(Refusal)
  /// True if it is worth checking a password that a host's stack has accepted.
  func wantsPassword(of account: Account, hasFingers: Bool) -> Bool
  /// Tries the answers on the vault. It returns at once, so that the request they were typed for is not delayed.
  func openInBackground(with answers: [SecretBytes], of account: Account, typedFor exchange: Exchange)
  /// Returns when the passwords that were given to `openInBackground` have been tried.
  func waitForPasswords(of user: String) async
}

/// The login password that a user has asked Whorl to keep, so that a login by finger opens their keyring.
@Daemon package protocol KeptPasswordHooks: Sendable {
  func isEnabled(for user: String) -> Bool
  func needsRenewal(for user: String) async -> Bool
  /// `answers` are those that the password stack has just accepted. Returns at once.
  func renewSoon(from answers: [SecretBytes], of user: String)
  /// Starts unsealing the password. A TPM can take seconds, which can pass while the user reaches for the reader.
  func loadSoon(of user: String)
  /// Sends the password to the login host, if the grant releases it.
  func release(under grant: borrowing Grant, in exchange: Exchange) async
}
