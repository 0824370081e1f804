import Synchronization
import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// The passphrase of one gpg key, as a secret in the user's vault.
struct KeptPassphrase {
  /// What the user has answered to the offer. It is kept outside the vault, so that a closed vault is opened only for a
  /// key whose passphrase it holds.
  private enum Choice: String { case kept, declined }

  private static let requests = Mutex<(running: PendingRequest?, wasCancelled: Bool)>((nil, false))

  static var wasCancelled: Bool { requests.withLock { $0.wasCancelled } }

  /// Takes Whorl's prompt away, and returns true if one may have been showing. Any thread may call this.
  static func cancelPrompt() -> Bool {
    let running = requests.withLock {
      $0.wasCancelled = true
      return $0.running
    }
    running?.abort(.appCancel)
    return running != nil
  }

  private let name: ItemName
  private let owner: ServedProcess?
  private let environment: [String]
  private let choices = ChoiceFiles()

  init(keygrip: String, for owner: Int32?, environment: [String]) {
    name = ItemName(service: ItemName.gpgService, account: keygrip)
    self.owner = owner.map(ServedProcess.init)
    self.environment = environment
  }

  /// False in a remote login, with the lid shut, and wherever else no touch could be given.
  var isTouchPossible: Bool {
    (try? run { request throws(Refusal) in try request.daemon().status() }).map { $0.biometrics == nil } ?? false
  }

  var wasAccepted: Bool { choice == .kept }
  var wasDeclined: Bool { choice == .declined }

  /// Shows no prompt, and so is false while the vault is closed.
  var exists: Bool {
    (try? run(mayPrompt: false) { request throws(Refusal) in try guardedItem(through: request) }) != nil
  }

  /// Prompts for a touch. Nil if there is no such passphrase, or the user would rather type it, or has not been verified.
  func release() -> (info: ItemInfo, value: SecretBytes)? {
    guard wasAccepted || exists else { return nil }
    let command = owner?.commandLine.joined(separator: " ")
    // Use one request, so that a password which has opened the vault releases the passphrase too.
    return try? run { request throws(Refusal) in
      try request.read(guardedItem(through: request).name, reason: command?.isEmpty == false ? command : nil)
    }
  }

  /// An unguarded secret does not count, since any program could have read it, or put it there.
  private func guardedItem(through request: PendingRequest) throws(Refusal) -> ItemInfo {
    let info = try request.describe(name)
    guard info.isUsable, info.rule != .unrestricted else { throw Refusal(.itemNotFound, name.text) }
    return info
  }

  /// Stores the passphrase under the strictest rule that it has had. The latest could be that of a secret which
  /// some program has put in its place.
  func keep(_ passphrase: SecretBytes, ofKey keyName: String) throws(Refusal) {
    try run { request throws(Refusal) in
      let present = try request.storedSecret(named: name, allowingDamage: false)
      let deleted = try request.deletedItems().map(\.info).filter {
        $0.name.service == name.service && $0.name.account == name.account
      }
      let earlierRules = (deleted + [present]).compactMap { $0?.rule }
      let rule = ([.userPresence] + earlierRules).max { $0.strictness < $1.strictness } ?? .userPresence
      let fullName = present?.name ?? ItemName(service: name.service, account: name.account, variant: keyName)
      try request.add(ItemInfo(name: fullName, rule: rule), passphrase, replacing: true)
    }
    try choices.set(Choice.kept.rawValue, for: choiceKey)
  }

  func forget(_ info: ItemInfo) throws(Refusal) { try run { request throws(Refusal) in try request.remove(info.name) } }

  func decline() throws(Refusal) { try choices.set(Choice.declined.rawValue, for: choiceKey) }

  private var choiceKey: String { "gpg-" + name.account }
  private var choice: Choice? { choices.value(for: choiceKey).flatMap(Choice.init) }

  /// gpg-agent is at the seat wherever its client is, so the daemon is told to judge that client too.
  private func run<Value>(mayPrompt: Bool = true, _ work: (PendingRequest) throws(Refusal) -> Value) throws(Refusal)
    -> Value
  {
    guard let owner else { throw Refusal(.unknownCaller) }
    var authenticator = Authenticator(prompt: prompt(for: owner))
    authenticator.allowsInteraction = mayPrompt
    authenticator.cancelTitle = tr("Enter Passphrase…")
    authenticator.fallbackTitle = ""
    authenticator.backend.connect = { origin throws(Refusal) in
      var origin = origin
      origin.servedProcess = owner.pid
      origin.looksRemote = owner.looksRemote
      return try DaemonClient(as: origin)
    }
    let request = PendingRequest(by: authenticator)
    Self.requests.withLock { $0.running = request }
    defer { Self.requests.withLock { $0.running = nil } }
    return try request.run { () throws(Refusal) in try work(request) }
  }

  /// The sheet, or else gpg's terminal, or else a dialog.
  private func prompt(for owner: ServedProcess) -> any AuthenticationPrompt {
    let terminal = owner.visibleTerminal
    return FirstAvailablePrompt { [environment, terminal] _ in
      let sheet = SheetPrompt(environment: environment)
      return [
        { terminal.flatMap { path in sheet.map { WindowPrompt($0, terminalPath: path) } } ?? sheet },
        { terminal.flatMap { TerminalPrompt(path: $0) } }, { PinentryPrompt(environment: environment) },
      ]
    }
  }
}

extension AccessRule {
  /// Both factors rank above one alone, and that above a choice of either.
  fileprivate var strictness: Int {
    let ways = alternatives(fingersChanged: false)
    let rank = self == .unrestricted ? 0 : needsBoth ? 3 : ways.count == 1 ? 2 : 1
    return rank * 2 + (fingers == .currentSet ? 1 : 0)
  }
}
