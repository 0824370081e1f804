import WhorlBus
import WhorlClient
import WhorlSystem
import WhorlWire

/// `look-up-on-bus`: like `timeLookUp`, through org.whorl.Whorl1. Nil if the secret was not released.
func timeLookUpOnBus() -> Double? {
  Loop.wait {
    let start = ContinuousClock.now
    let object = BusObject("org.whorl.Whorl1", "/org/whorl/Whorl1", "org.whorl.Whorl1")
    let arguments: [BusValue] = [.string("whorl"), .string("item-0"), .string(""), .array("{ss}", [])]
    guard let bus = try? await Bus.connect(to: ReconnectingBus.systemAddress),
      (try? await bus.call(object, "ReleaseSecret", arguments)) != nil
    else { return nil }
    return (ContinuousClock.now - start).seconds * 1000
  }
}
