import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// git-credential-whorl, which is a link to `whorl`.
struct GitHelper {
  static let programName = "git-credential-whorl"

  /// Runs the action that git names. Unknown actions are ignored, as git requires of a helper.
  func run(_ words: [String]) throws {
    guard let action = words.last, !action.hasPrefix("-") else {
      throw UsageError(tr("git runs this program. To have it do so, run: git config --global credential.helper whorl"))
    }
    guard ["get", "store", "erase"].contains(action) else { return }
    let input = try readStandardInput(limit: GitCredential.byteLimit)
    guard input.count <= GitCredential.byteLimit else { throw Refusal(.itemTooLarge, String(GitCredential.byteLimit)) }
    let credential = GitCredential(input)
    var authenticator = Authenticator()
    authenticator.backend.user = Invocation(arguments: Arguments()).user
    authenticator.allowsInteraction = Self.mayPrompt
    let request = PendingRequest(by: authenticator)
    do {
      switch action {
      case "get": try get(credential, through: request)
      case "store": try store(credential, through: request)
      default: try erase(credential, through: request)
      }
    } catch let refusal as Refusal {
      if refusal.cause == .notInteractive, !authenticator.allowsInteraction { return }
      // git ignores a helper's exit status, and would go on to ask for the password itself.
      if refusal.cause == .userCancel, action == "get" { printOutput("quit=1") }
      throw refusal
    }
  }

  /// False under `credential.interactive=false`, which `git maintenance` sets. git leaves it to each helper to obey that.
  private static var mayPrompt: Bool {
    let setting = Subprocess.run(["git", "config", "--get", "credential.interactive"])
    return setting.status != 0 || !["false", "never", "no", "off", "0"].contains(setting.output.trimmed.lowercased())
  }

  private func get(_ credential: GitCredential, through request: PendingRequest) throws {
    guard let name = try storedNames(for: credential, through: request).last,
      let user = credential.user(in: name.account)
    else { return }
    let password = try request.read(name, reason: nil).value
    // Strip line breaks from the end, since a password that was piped into `whorl secret set` may have one.
    while password.last == 0x0A || password.last == 0x0D { password.truncate(to: password.count - 1) }
    guard GitCredential.isFitForGit(password) else {
      throw Failure(tr("The secret “%1” is more than one line of text, which git cannot take.", name.text))
    }
    let reply = SecretBytes(Array("username=".utf8) + user + "\npassword=".utf8)
    reply.append(contentsOf: password)
    reply.append(0x0A)
    try writeStandardOutput(reply)
  }

  private func store(_ credential: GitCredential, through request: PendingRequest) throws(Refusal) {
    guard let account = credential.account, let password = credential.value, password.first ?? 0x0A != 0x0A else {
      return
    }
    let name = ItemName(service: ItemName.gitService, account: account)
    var info = try request.storedSecret(named: name, allowingDamage: true) ?? ItemInfo(name: name, rule: .userPresence)
    // Never keep the rule `none`. Any program could leave an unguarded item under this name, wait for git to put the
    // token there, and then read it.
    if info.rule == .unrestricted { info.rule = .userPresence }
    try request.add(info, password, replacing: true)
  }

  /// Deletes the stored credential. If git names the password that the server has refused, only a secret with that
  /// value is deleted, since the refused password may have come from another helper or from the URL.
  private func erase(_ credential: GitCredential, through request: PendingRequest) throws(Refusal) {
    for name in try storedNames(for: credential, through: request) {
      let operation = credential.value.map { Operation.deleteSecretIfEqual(name, value: $0) } ?? .deleteSecret(name)
      _ = try request.send(operation, reason: nil)
    }
  }

  /// Returns the names of the secrets for the user that git names, or else for every user of the site. The one that was
  /// stored last, and so worked last, comes at the end.
  private func storedNames(for credential: GitCredential, through request: PendingRequest) throws(Refusal) -> [ItemName]
  {
    let name = credential.account.map { ItemName(service: ItemName.gitService, account: $0) }
    let items = try request.items(named: name).filter {
      $0.name.service == ItemName.gitService && credential.user(in: $0.name.account) != nil
    }
    return items.sorted { $0.orderOfStoring < $1.orderOfStoring }.map(\.name)
  }
}
