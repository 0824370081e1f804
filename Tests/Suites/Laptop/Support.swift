import Testing
import WhorlWire

extension Trait where Self == ConditionTrait {
  static var needsLaptop: Self {
    .enabled(if: environmentValue("WHORL_TEST_LAPTOP") != nil, "needs the disk that make test-laptop builds")
  }
}
