import WhorlSystem
import WhorlWire

/// One request's operation: what it needs, which proof it requires, and its work. The feature that owns the operation
/// defines it.
///
/// `RequestHandler` calls `lookUp`, asks `Policy`, gathers what is missing from the user, does the first two again, and
/// only then calls `perform`.
@Daemon package protocol Job: AnyObject, Sendable {
  var label: Label { get }
  /// The value may change once `lookUp` has found the secret or the key that the operation is about.
  var needs: Needs { get }
  /// True if the user's vault has to be open. Looking for something in an empty part of the vault asks for no password.
  func needsOpenVault(of user: String) -> Bool
  /// Fetches what the rule depends on, such as a secret's access rule. It is called only for a caller that `needs`
  /// admits. `isRecheck` is true for the call after the user has been asked.
  func lookUp(for caller: Caller, isRecheck: Bool) async throws(Refusal)
  /// The rule. It chooses among the requirements that `Policy` offers, and reads only what `lookUp` has fetched.
  func requirement(under policy: Policy) throws(Refusal) -> Requirement
  /// Starts slow work while the user is being asked. It must give the caller nothing.
  func prepare(in exchange: Exchange)
  /// Does the operation. The grant is the permission, and the exchange is the way to talk to the client meanwhile.
  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply
}

extension Job {
  package func needsOpenVault(of user: String) -> Bool { false }
  package func lookUp(for caller: Caller, isRecheck: Bool) async throws(Refusal) {}
  package func prepare(in exchange: Exchange) {}
}

/// Who may ask for an operation, and which facts the core has to gather for it.
package struct Needs: Sendable {
  /// Who may ask. In every case, only root may act for another user, or on the bus a caller that polkit allows to.
  package enum Callers: Sendable {
    case any
    /// The CLI and the library. PAM hosts are excluded: they ask on behalf of any user, and never need secrets.
    case programs
    /// A process whose effective user is root, such as passwd, whoever ran it.
    case rootProcesses
    /// Root itself, and no setuid program that somebody else ran.
    case root
  }

  package enum ReaderUse: Sendable {
    case none
    /// The operation lists or opens readers, whether or not they hold a print of the user's.
    case inspection
    /// A finger could prove the operation.
    case scan
    case enrolment
  }

  package enum PrintUse: Equatable, Sendable {
    case none, all
    case only(Finger)

    /// All prints, unless one finger is named.
    package init(of finger: Finger?) { self = finger.map(Self.only) ?? .all }
  }

  package let callers: Callers
  /// The operation is refused while the data under the user's name belongs to an earlier account.
  package let usesStoredData: Bool
  package var reader: ReaderUse
  /// The user's prints that `Facts.fingers` is to hold.
  package var prints: PrintUse
  /// On fprintd's interface, polkit has to allow one of these, unless the list is empty. Nil if the operation is not
  /// offered there.
  package var polkitActions: [PolkitAction]?
  /// The rule depends on the caller's session and PAM stacks, even if the user has no prints.
  package var callerLocation = false
  /// The request comes through the passkeys' security key, or could have. A user has one such request at a time, a
  /// screen lock ends it, and Whorl's agent shows what it is for.
  package var isForSecurityKey = false
  /// The job needs the text of the password that was typed as its proof. It finds that in `Exchange.acceptedAnswers`.
  package var typedPassword = false
  /// True if a client with a plain prompt can show the daemon's questions during this operation, such as the one for
  /// the vault's password. In other operations the client would treat a question as a cancel.
  package var clientExpectsQuestions = false

  package init(callers: Callers, usesStoredData: Bool, reader: ReaderUse = .none, prints: PrintUse = .none) {
    self.callers = callers
    self.usesStoredData = usesStoredData
    self.reader = reader
    self.prints = prints
  }

  /// The needs of a program that works with its user's vault.
  package static var programWithOwnData: Needs { Needs(callers: .programs, usesStoredData: true) }

  /// Lets a finger prove the operation.
  package mutating func allowScan() {
    reader = .scan
    prints = .all
  }
}

/// How the journal and prompts name an operation.
package struct Label: Sendable {
  /// The first words of the journal's entry, such as "release secret".
  package let name: String
  /// What the operation is about, such as the secret's name.
  package let object: String?
  let action: Purpose.Action
  /// False for a question that changes nothing and shows no secret.
  package var isLogged = true
  /// `claim`, `account`, `accounts` and `reuseSeconds` are copied to the fields of `Purpose` with the same names.
  package var claim = ""
  package var account: String?
  package var accounts: [String] = []
  package var reuseSeconds = 0

  package init(_ name: String, of object: String? = nil, shownAs action: Purpose.Action = .other) {
    self.name = name
    self.object = object
    self.action = action
  }

  package static func unlogged(_ name: String) -> Label {
    var label = Label(name)
    label.isLogged = false
    return label
  }

  var summary: String { [name, object].compactMap { $0 }.joined(separator: " ") }
}
