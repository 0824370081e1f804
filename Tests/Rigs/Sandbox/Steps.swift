import Foundation
import WhorlSystem

/// What `together` shows above the prompt once the reader is ready.
package let invitation = "or type your password."

extension Program {
  /// Waits for the test host's next result, and returns its name, such as `PAM_SUCCESS`.
  package func result() throws -> String {
    try expect("result: ").expect("\n")
    return output.components(separatedBy: "result: ").last?.components(separatedBy: " ").first ?? ""
  }

  /// Waits for the program to end, and returns true if `id` ran as root.
  package func becameRoot() throws -> Bool { try finish().output.contains("uid=0(root)") }
}

extension Sandbox {
  /// Opens the user's vault, if it is not open yet. `answers` are the lines to type; the default is the
  /// user's password.
  package func openVault(of user: String = "alice", typing answers: String...) throws {
    let lines = answers.isEmpty ? [user + "-secret"] : answers
    try must("whorl vault open", as: user, input: lines.joined(separator: "\n") + "\n")
  }
}

extension Laptop {
  package func setStack(_ lines: String..., of service: String = "common-auth") throws {
    try sandbox.write(lines.joined(separator: "\n"), to: "/etc/pam.d/" + service)
  }

  package func setSudoStack(_ authRules: [String]) throws {
    let rest = ["@include common-account", "@include common-session-noninteractive"]
    try setStack((authRules + rest).joined(separator: "\n"), of: "sudo")
  }

  package func waitUntilUnlocked() throws { try eventually("the lock being lifted") { try missesLeft() == 5 } }

  /// Returns the number of alice's failures in pam_faillock's tally.
  package func failedLogins() throws -> Int {
    try sandbox.must("faillock --user alice").lines.count { $0.hasSuffix(" V") }
  }

  /// Runs a script as alice, on a terminal.
  package func terminal(_ script: String) throws -> Program { try sandbox.start(script, as: "alice", onTerminal: true) }

  package func store(_ name: String, _ access: String) throws {
    try sandbox.openVault()
    try sandbox.must("printf 'value of \(name)' | whorl secret set \(name) --access \(access)", as: "alice")
  }

  /// Reads a secret with a touch at the simulator.
  package func fetch(_ name: String) throws -> String {
    let get = try terminal("whorl secret get \(name) >~/fetched")
    try sandbox.must("whorl sim match")
    try get.finish()
    return sandbox.text("/home/alice/fetched")
  }
}
