import WhorlCore
import WhorlSystem
import WhorlWire

/// Enrols fingers, and warns of what a change of fingers would void.
@Daemon struct Fingers {
  let sensors: SensorContext
  let keeper: VaultKeeper
  let survey: VaultSurvey

  /// Names what the change would void, and asks whether to go on if the client wants that.
  func announceLosses(in exchange: Exchange) async throws(Refusal) {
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

  func enroll(_ finger: Finger, under grant: borrowing Grant, in exchange: Exchange) async throws(Refusal) {
    let watchers = sensors.core.watchers
    watchers.scanStarted(in: exchange)
    do {
      try await Enrolment(of: finger, under: grant, in: exchange, sensors: sensors).run()
    } catch {
      watchers.scanEnded(in: exchange, with: error)
      throw error
    }
    watchers.scanEnded(in: exchange, with: nil)
  }
}
