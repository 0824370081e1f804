import Foundation
import Rig
import Testing
import WhorlSystem

/// `whorl secret export` and `import`.
@Suite(.sandboxed) struct BackupTests {
  private func carry(from old: Laptop, to new: Laptop) throws {
    try new.sandbox.write(#require(old.sandbox.read("/home/alice/backup")), to: "/run/backup")
  }

  @Test func `another machine gets the values and rules, for one password and one touch`() throws {
    let old = try Laptop(nil)
    let rules = ["none", "passcode", "user-presence", "biometry-any", "biometry-and-passcode"]
    for rule in rules + ["biometry-current-set"] { try old.store(rule, rule) }
    let export = try old.terminal("whorl secret export ~/backup")
    try export.expect("passphrase for the file").type("open sesame\n")
    try export.expect("again").type("open sesame\n")
    try export.expect("Export all secrets")
    try old.sandbox.must("whorl sim match")
    try export.expect("Password:").type("alice-secret\n")
    try export.expect("Left out “whorl/biometry-current-set”: it is bound to the current fingers.").expect(": 5.")
    #expect(
      try old.sandbox.must("stat -c %a /home/alice/backup; ! grep -c -e value -e passcode /home/alice/backup")
        == "600\n0\n")

    let new = try Laptop(nil)
    try carry(from: old, to: new)
    try new.sandbox.openVault()
    try new.sandbox.must("printf mine | whorl secret set none --access none", as: "alice")
    let first = try new.sandbox.must("whorl secret import /run/backup", as: "alice", input: "open sesame\r\n")
    #expect(first.contains("Kept the present “whorl/none”") && first.contains("imported: 4"))
    #expect(try new.sandbox.must("whorl secret get none", as: "alice") == "mine")
    #expect(try new.sandbox.must("whorl secret list", as: "alice") == rules.sorted().map { "\($0)\t\($0)\n" }.joined())
    #expect(try new.fetch("biometry-any") == "value of biometry-any")
    try new.sandbox.must("whorl secret import /run/backup --replace", as: "alice", input: "open sesame\n")
    #expect(try new.sandbox.must("whorl secret get none", as: "alice") == "value of none")
  }

  @Test func `without the password nothing is written, and without a finger its secrets stay behind`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("open", "none")
    #expect(try laptop.sandbox.run("whorl secret export ~/backup", as: "alice", input: "phrase\nwrong\n").status == 3)
    #expect(laptop.sandbox.read("/home/alice/backup") == nil)
    try laptop.store("finger", "biometry-any")
    try laptop.sandbox.must("whorl sim unplug")
    let output = try laptop.sandbox.must(
      "whorl secret export ~/backup --yes", as: "alice", input: "phrase\nalice-secret\n")
    #expect(output.contains("“whorl/finger”: it takes a finger") && output.contains(": 1."))
  }

  @Test func `a wrong passphrase and a bad file change nothing, and each is named`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("key", "none")
    try laptop.sandbox.must(
      "whorl secret export ~/good && whorl secret delete key", as: "alice", input: "phrase\nalice-secret\n")
    let cases = [
      ("cp good bad", "passphrase is wrong"), ("head -c -1 good >bad", "damaged"), (": >bad", "damaged"),
      ("cp good bad; printf xxxx | dd of=bad bs=1 seek=60 conv=notrunc", "damaged"),
      ("cp /etc/passwd bad", "not an export"), ("cp good bad; truncate -s 2G bad", "too large"),
      ("truncate -s 900M bad; ulimit -v 200000", "not an export"),
      ("cp good bad; truncate -s 900M bad; ulimit -v 200000", "damaged"), ("mkfifo bad", "not a plain file"),
    ]
    for (preparation, problem) in cases where !isSanitized || !preparation.contains("ulimit") {
      let result = try laptop.sandbox.run(
        "cd; rm -f bad; \(preparation); whorl secret import bad", as: "alice", input: "other\n")
      #expect(result.status == 1 && result.output.contains(problem))
    }
    #expect(try laptop.sandbox.must("whorl secret list", as: "alice") == "")
  }

  @Test func `an export of nothing leaves the backup alone, and an import counts only what it restores`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    for name in ["broken", "guarded", "whole"] { try laptop.store(name, "none") }
    // With the vault closed, one password must serve both to open it and to authorize the export.
    try laptop.reboot()
    let export = "whorl secret export ~/backup --yes"
    try sandbox.must(export, as: "alice", input: "caf\u{E9}\nalice-secret\n")
    let backup = sandbox.read("/home/alice/backup")
    try sandbox.must("for name in broken guarded whole; do whorl secret delete $name; done", as: "alice")
    let refused = try sandbox.run(export, as: "alice", input: "other\nalice-secret\n")
    #expect(refused.status == 1 && refused.output.contains("left as it was"))
    #expect(try sandbox.read("/home/alice/backup") == backup && !sandbox.must("ls -A /home/alice").contains("whorl"))

    try laptop.store("broken", "none")
    try sandbox.must("truncate -s -1 \(SecretTests.items)/*")
    try laptop.store("guarded", "passcode")
    for (flags, count) in [("", 2), ("--replace", 2)] {
      let output = try sandbox.must("whorl secret import ~/backup " + flags, as: "alice", input: "cafe\u{301}\n")
      #expect(output.contains("Kept the present “whorl/guarded”") && output.contains("imported: \(count)."))
    }
    #expect(try sandbox.must("whorl secret list", as: "alice") == "broken\tnone\nguarded\tpasscode\nwhole\tnone\n")
  }

  @Test(arguments: ["composed", "decomposed"], ["caf\u{E9}", "cafe\u{301}"])
  func `an export of format 1 opens with either form of its passphrase`(file: String, passphrase: String) throws {
    let laptop = try Laptop(nil)
    try laptop.sandbox.write(
      #require(try Files.read(checkout + "/Tests/Data/Stores/0.2.0-tpm/files/" + file)), to: "/run/backup")
    try laptop.sandbox.must("whorl secret import /run/backup", as: "alice", input: passphrase + "\nalice-secret\n")
    #expect(try laptop.sandbox.must("whorl secret get open", as: "alice") == "open-value")
  }

  @Test func `a full keychain moves whole, with progress shown`() throws {
    let old = try Laptop(nil)
    try old.sandbox.openVault()
    try old.sandbox.must("whorl-test-host fill 10001", as: "alice", within: 600)
    let export = try old.sandbox.must(
      "whorl secret export ~/backup", as: "alice", input: "p\nalice-secret\n", within: 600)
    let new = try Laptop(nil)
    try carry(from: old, to: new)
    try new.sandbox.openVault()
    let restore = try new.sandbox.must("whorl secret import /run/backup", as: "alice", input: "p\n", within: 600)
    for output in [export, restore] { #expect(output.lines.count { $0.hasSuffix(" of 10000") } == 10) }
    let summary = "whorl secret list | sha256sum; whorl secret get item-9999"
    #expect(
      try old.sandbox.must(summary, as: "alice", within: 600) == new.sandbox.must(summary, as: "alice", within: 600))
  }
}
