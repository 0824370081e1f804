import WhorlClient
import WhorlNotifications
import WhorlSystem
import WhorlWire

/// Shows the prompt of a program that has called whorld on the bus, and returns when it has ended. That program gets the
/// result, and tells the user of a failure itself.
func showPrompt(for wanted: WantedPrompt, on desktop: Desktop) {
  let places = wanted.pid.map { ServedProcess($0).promptPlaces(on: desktop, isForwarding: false) }
  let request = PromptedRequest(shownIn: places ?? PromptPlaces(desktop: desktop), following: wanted)
  _ = try? request.run { (pending) throws(Refusal) in
    try pending.send(.showPrompt(token: wanted.token), reason: wanted.reason)
  }
}
