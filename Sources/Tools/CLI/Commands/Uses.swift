import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var use: Command {
    Command(
      name: "use", operands: "[USE on|off]", summary: tr("Show or choose what your finger is used for."),
      details: table(Use.allCases.map { ($0.name, $0.title) }) + "\n\n" + tr("Switching a use on takes your password."),
      options: [.user, .json], words: Use.allCases.map(\.name), operandLimit: 2
    ) { call in
      let change = try requestedChange(in: call)
      let daemon = try call.connect()
      if let change { try daemon.run(Request(change), ask: call.askingPassword(to: tr("switch the finger on"))) }
      let reports = try daemon.uses()
      let json = reports.map {
        JSON.object(["name": .string($0.use.name), "on": .bool($0.isOn), "barredServices": .strings($0.barredServices)])
      }
      let rows = reports.map {
        [$0.use.name, $0.isOn ? tr("on") : tr("off"), $0.use.title, $0.limit].compactMap { $0 }
      }
      call.report(.object(["uses": .array(json)]), columns(rows))
    }
  }

  private static func requestedChange(in call: Invocation) throws -> Operation? {
    guard let name = call.operands.first else { return nil }
    let use = try Invocation.choose(name, tr("use"), from: Use.allCases.map { ($0.name, $0) })
    guard let state = call.operands.dropFirst().first else { throw UsageError(tr("Add on or off.")) }
    return .setUse(use, isOn: try Invocation.choose(state, tr("state"), from: [("on", true), ("off", false)]))
  }
}
