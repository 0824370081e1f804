import Testing
import Whorl
import WhorlPrograms
import WhorlWire

struct ProgramInterfaceTests {
  @Test func `an authentication ends with the same error on the bus as in the Swift library`() {
    for cause in Cause.allCases where (cause.outcome != nil && cause != .tooManyRequests) || cause == .notInteractive {
      let code = String(describing: AuthenticationError(Refusal(cause)).code)
      #expect(ProgramInterface.errorName(for: cause, in: "Authenticate").lowercased() == code.lowercased(), "\(cause)")
    }
  }
}
