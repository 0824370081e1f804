import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

extension Trait where Self == ConditionTrait {
  static var sandboxed: Self {
    .enabled(if: Sandbox.isPossible, "needs root for its namespaces, and the stage that make test builds")
  }
  static var needsTestData: Self {
    .enabled(if: testData != nil, "WHORL_TEST_DATA does not name the recordings and images")
  }
}

/// True under `make test-address`, where every program is slower and takes far more memory.
let isSanitized = environmentValue("WHORL_SANITIZER") != nil

/// The code blocks of a page of the manual. Tests run these, so that the page cannot go stale.
func manualExamples(in page: String, language: String) throws -> [String] {
  try #require(Files.text(checkout + "/docs/" + page)).components(separatedBy: "```")
    .filter { $0.hasPrefix(language + "\n") }.map { String($0.dropFirst(language.count + 1)) }
}
