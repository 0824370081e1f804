import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// `whorl secret list --deleted`, `restore` and `purge`.
extension Command {
  static func listDeletedSecrets(_ call: Invocation) throws {
    let items = try call.request { request throws(Refusal) in try request.deletedItems() }
      .filter { call.asksForService(of: $0.info) }
    let json = items.map {
      JSON.object([
        "service": .string($0.info.name.service), "name": .string($0.info.name.account),
        "access": .string($0.info.rule.name), "state": .string(Usability($0.info).rawValue),
        "variant": .string($0.info.name.variant ?? ""), "version": .number($0.version),
        "deleted": .number(Int($0.deleted)),
      ])
    }
    let rows = items.map { $0.info.row(with: ["--version \($0.version)", localTime($0.deleted, format: "%F %R")]) }
    call.report(.object(["secrets": .array(json)]), columns(rows))
  }

  static func restoreSecret(_ call: Invocation) throws {
    let name = try secretName(in: call)
    let wanted = try call.arguments["version"].map { text in
      guard let number = Int32(text), number > 0 else { throw UsageError(tr("--version takes a number from 1 up.")) }
      return Int(number)
    }
    let versions = try call.request { request throws(Refusal) in
      let versions = try request.deletedItems().filter {
        $0.info.name.service.hasSameBytes(as: name.service) && $0.info.name.account.hasSameBytes(as: name.account)
      }
      guard versions.contains(where: { wanted ?? $0.version == $0.version }) else { return [DeletedItem]() }
      _ = try request.send(.restoreSecret(name, version: wanted), reason: call.arguments["reason"])
      return versions
    }
    guard !versions.isEmpty else {
      throw Failure(tr("There is no such version of “%1” to restore. See: whorl secret list --deleted", name.text))
    }
    call.report(.object(["outcome": .string("success")]), tr("Restored “%1”.", name.text))
    if wanted == nil, versions.count > 1 {
      printError(tr("There are other versions. See: whorl secret list --deleted"))
    }
  }

  static func purgeSecrets(_ call: Invocation) throws {
    guard (call.operands.count == 1) == call.arguments.has("all") else {
      throw UsageError(tr("Name one secret, or give --all."))
    }
    let name = call.arguments.has("all") ? nil : try secretName(in: call)
    let purpose =
      name.map { tr("erase the deleted versions of “%1” for good", $0.text) }
      ?? tr("erase all deleted secrets for good")
    let reply = try call.connect().run(Request(.purgeDeletedSecrets(name)), ask: call.askingPassword(to: purpose))
    guard case .count(let count) = reply else { throw DaemonClient.unexpected }
    call.report(
      .object(["outcome": .string("success"), "erased": .number(count)]), tr("Versions erased: %1.", String(count)))
  }
}
