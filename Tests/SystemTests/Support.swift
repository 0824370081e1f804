import Foundation
import Rig
import Testing
import WhorlSystem

extension Trait where Self == ConditionTrait {
  static var sandboxed: Self {
    .enabled(if: Sandbox.isPossible, "needs root for its namespaces, and the stage that make test builds")
  }
  static var needsTestData: Self {
    .enabled(if: testData != nil, "WHORL_TEST_DATA does not name the recordings and images")
  }
}

/// What `together` shows above the prompt once the reader is ready.
let invitation = "or type your password."

extension Program {
  /// The name of the test host's next result.
  func result() throws -> String {
    try expect("result: ").expect("\n")
    return output.components(separatedBy: "result: ").last?.components(separatedBy: " ").first ?? ""
  }

  /// Whether `id` ran as root.
  func becameRoot() throws -> Bool { try finish().output.contains("uid=0(root)") }
}

extension Laptop {
  func setStack(_ lines: String..., of service: String = "common-auth") throws {
    try sandbox.write(lines.joined(separator: "\n"), to: "/etc/pam.d/" + service)
  }

  func waitUntilUnlocked() throws { try eventually("the lock being lifted") { try missesLeft() == 5 } }

  /// The entries in pam_faillock's tally.
  func failedLogins() throws -> Int { try sandbox.must("faillock --user alice").lines.count { $0.hasSuffix(" V") } }
}
