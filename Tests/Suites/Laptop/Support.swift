import LaptopRig
import Testing
import WhorlWire

extension Trait where Self == ConditionTrait {
  static var needsLaptop: Self {
    .enabled(if: environmentValue("WHORL_TEST_LAPTOP") != nil, "needs the disk that make test-laptop builds")
  }
}

extension EmulatedLaptop {
  /// Has a program at the console ask for a touch on the bus.
  func authenticateOnBus() throws {
    let call =
      "busctl call org.whorl.Whorl1 /org/whorl/Whorl1 org.whorl.Whorl1 Authenticate 'ssa{ss}' biometrics Test 0"
    try write(call + " && echo Unlocked.", to: "/opt/ask")
    try console.start("sh /opt/ask").expect("busctl: Confirm that it is you")
    try touch("alice")
    try console.expect("Unlocked.")
  }
}
