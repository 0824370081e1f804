import Foundation
import Rig
import Testing
import WhorlSystem

/// Runs each guide's `sh` blocks as they are printed, for a user who answers every prompt. Other tests run the blocks that
/// are programs or lines of a configuration.
@Suite(.sandboxed) struct GuideTests {
  @Test(arguments: [
    "getting-started", "lock-screens", "ssh-and-git", "passwords-and-gpg", "passkeys", "backups", "apps",
  ])
  func `a guide's commands succeed`(guide: String) throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try laptop.store("backup-key", "user-presence")
    if ["getting-started", "passkeys"].contains(guide) {
      try sandbox.must("DEBIAN_FRONTEND=noninteractive pam-auth-update --force; whorl enable --yes", within: 120)
    }
    let commands = try manualExamples(in: "guides/\(guide).md", language: "sh").joined()
    let shell = try laptop.terminal("cd; set -e\n" + commands)
    var answered = 0
    try eventually("the end of the guide; it said:\n\(shell.output)", within: 240) {
      let news = String(decoding: shell.output.utf8.dropFirst(answered), as: UTF8.self)
      let length = answered + news.utf8.count
      if let answer = Self.answer(to: news.trimmed) {
        shell.type(answer + "\n")
        answered = length
      } else if news.contains("Touch the") || news.contains("touch again"), guide != "apps" {
        try sandbox.run("whorl sim match")
        answered = length
      }
      return shell.status != nil
    }
    #expect(shell.status == 0, "\(shell.output)")
  }

  private static func answer(to output: String) -> String? {
    let prompt = output.lines.last?.lowercased() ?? ""
    if prompt.hasSuffix("[y/n]") { return "" }
    guard prompt.hasSuffix(":") else { return nil }
    return ["password", "passphrase", "again", "value"].contains(where: prompt.contains) ? "alice-secret" : nil
  }
}
