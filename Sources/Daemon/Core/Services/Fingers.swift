import WhorlSystem
import WhorlWire

/// Lists, enrols and deletes a user's fingers.
@Daemon struct Fingers {
  let sensors: SensorContext
  let owners: Owners
  let timing: Timing
  let watchers: ScanWatchers
  let keeper: VaultKeeper
  let survey: VaultSurvey

  func perform(_ grant: consuming Grant) async throws(Refusal) -> Reply {
    let exchange = grant.exchange
    switch exchange.operation {
    case .listFingers: return .fingers(exchange.facts.latest.usableFingers.map(\.finger))
    case .enroll(let finger):
      try await announceLosses(in: exchange)
      return try await enroll(finger, in: exchange)
    case .simulate(.enrol, let finger): return try await enroll(finger ?? .rightIndex, in: exchange)
    case .deleteFingers, .simulate(.unenrol, _):
      // Damaged prints are among these, so that they can be deleted.
      let files = try exchange.facts.latest.fingers.get()
      // fprintd reports this as an error, and the CLI does not.
      if files.isEmpty, exchange.caller.door == .bus { throw Refusal(.noPrints) }
      if !files.isEmpty, case .deleteFingers = exchange.operation { try await announceLosses(in: exchange) }
      return .deleted(leftOnSensor: try await sensors.delete(files, for: exchange.caller.program))
    default: throw .wrongService
    }
  }

  /// Names what the change would void, and asks whether to go on if the client wants that.
  private func announceLosses(in exchange: Exchange) async throws(Refusal) {
    guard exchange.caller.door == .socket else { return }
    await keeper.waitForPasswords(of: exchange.caller.user)
    var losses = Losses()
    do { losses = try await survey.lossesAtChangeOfFingers(of: exchange.caller.user) } catch {
      losses.mayIncludeSecrets = true
    }
    guard !losses.isEmpty else { return }
    exchange.send(.losses(losses))
    guard exchange.request.scan.confirmsLosses else { return }
    guard await exchange.ask(Question(.visible, about: .acceptLosses)) != nil else { throw Refusal(.userCancel) }
  }

  private func enroll(_ finger: Finger, in exchange: Exchange) async throws(Refusal) -> Reply {
    watchers.scanStarted(in: exchange)
    do {
      try await Enrolment(of: finger, in: exchange, sensors: sensors, owners: owners, timing: timing).run()
    } catch {
      watchers.scanEnded(in: exchange, with: error)
      throw error
    }
    watchers.scanEnded(in: exchange, with: nil)
    return .done
  }
}
