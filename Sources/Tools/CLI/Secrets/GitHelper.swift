import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// git-credential-whorl, which is a link to `whorl`.
struct GitHelper {
  static let programName = "git-credential-whorl"
  private let call = Invocation(arguments: Arguments())

  /// Runs the action that git names. Unknown actions are ignored, as git requires of a helper.
  func run(_ words: [String]) throws {
    guard let action = words.last, !action.hasPrefix("-") else {
      throw UsageError(tr("git runs this program. To have it do so, run: git config --global credential.helper whorl"))
    }
    guard ["get", "store", "erase"].contains(action) else { return }
    let input = try readStandardInput(limit: GitCredential.byteLimit)
    guard input.count <= GitCredential.byteLimit else { throw Refusal(.itemTooLarge, String(GitCredential.byteLimit)) }
    let credential = GitCredential(input)
    switch action {
    case "get": try get(credential)
    case "store": try call.request { request throws(Refusal) in try store(credential, through: request) }
    default: try call.request { request throws(Refusal) in try erase(credential, through: request) }
    }
  }

  private func get(_ credential: GitCredential) throws {
    let found = try call.request { request throws(Refusal) -> (ItemName, SecretBytes)? in
      guard let name = try storedNames(for: credential, through: request).last else { return nil }
      return (name, try request.read(name, reason: nil).value)
    }
    guard let (name, password) = found, let user = credential.user(in: name.account) else { return }
    // Strip line breaks from the end, since a password that was piped into `whorl secret set` may have one.
    while password.last == 0x0A || password.last == 0x0D { password.truncate(to: password.count - 1) }
    guard !password.contains(0x0A), !password.contains(0) else {
      throw Failure(tr("The secret “%1” is more than one line of text, which git cannot take.", name.text))
    }
    let reply = SecretBytes(Array("username=".utf8) + user + "\npassword=".utf8)
    reply.append(contentsOf: password)
    reply.append(0x0A)
    try writeStandardOutput(reply)
  }

  private func store(_ credential: GitCredential, through request: PendingRequest) throws(Refusal) {
    guard let account = credential.account, let password = credential.password, !password.isEmpty else { return }
    let name = ItemName(service: GitCredential.service, account: account)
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
      let operation = credential.password.map { Operation.deleteSecretIfEqual(name, value: $0) } ?? .deleteSecret(name)
      _ = try request.send(operation, reason: nil)
    }
  }

  /// Returns the names of the secrets for the user that git names, or else for every user of the site. The one that was
  /// stored last, and so worked last, comes at the end.
  private func storedNames(for credential: GitCredential, through request: PendingRequest) throws(Refusal) -> [ItemName]
  {
    let name = credential.account.map { ItemName(service: GitCredential.service, account: $0) }
    let items = try request.items(named: name).filter {
      $0.name.service == GitCredential.service && credential.user(in: $0.name.account) != nil
    }
    return items.sorted { $0.orderOfStoring < $1.orderOfStoring }.map(\.name)
  }
}
