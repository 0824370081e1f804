import Foundation
import Rig
import Testing
import WhorlSystem

/// What a newcomer and a reporter of a bug are told.
@Suite(.sandboxed) struct AdoptionTests {
  @Test func `a report has the reader, the findings and recent errors, and nothing that identifies anybody`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.must("d=/var/lib/fprint/alice/goodixmoc/SERIAL42; mkdir -p $d; echo junk >$d/1")
    try sandbox.openVault()
    try sandbox.run(
      "echo x | whorl secret set tax-return; whorl secret delete tax-return; whorl secret delete tax-return",
      as: "alice")
    try laptop.configure("reader = goodixmoc/SERIAL42")
    let verify = try laptop.startVerify()
    try sandbox.must("whorl sim error")
    try verify.finish()
    let host = try sandbox.must("uname -n").trimmed
    for flag in ["", "--json"] {
      let report = try sandbox.must("XDG_CURRENT_DESKTOP=sway whorl report " + flag, as: "alice")
      for wanted in [
        version, "1.94", "sway", "virtual_device_storage: The fingerprint reader failed", "unusable", "itemNotFound",
      ] {
        #expect(report.contains(wanted), "\(wanted)")
      }
      let findings = try sandbox.run("whorl doctor " + flag, as: "alice").output
      #expect(findings.contains("“reader = goodixmoc/DEVICE” matches no reader"))
      for unwanted in ["alice", "serial42", "tax-return", " \(host.lowercased()) "] {
        #expect(!(report + findings).lowercased().contains(unwanted))
      }
    }
    #expect(try !sandbox.must("whorl report", as: "bob").contains("itemNotFound"))
    try laptop.stop()
    #expect(try sandbox.must("whorl report", as: "alice").contains("daemon-down"))
  }

  @Test func `a password prompt says whose and why, and a fix that is no command is a comment`() throws {
    let laptop = try Laptop(nil)
    try laptop.terminal("whorl enroll").expect("To add a finger, type the login password of alice.").expect("Password:")
      .type("\u{3}")
    try laptop.sandbox.must("whorl sim unplug")
    let fixes = try laptop.sandbox.run("whorl doctor", as: "alice").output.lines.filter { $0.contains("Fix:") }
    #expect(fixes.count == 1 && fixes.allSatisfy { $0.hasPrefix("  Fix: # ") })
  }

  @Test(arguments: ["exit 127", "echo 'Swift version 6.0.3 (swift-6.0.3-RELEASE)'"])
  func `make says at once which Swift it needs`(swift: String) throws {
    let folder = "/tmp/whorl-swift." + randomBytes(6).hexadecimal
    try Files.write(Array("#!/bin/sh\n\(swift)\n".utf8), to: folder + "/swift", mode: 0o755, synced: false)
    defer { try? Files.removeTree(folder) }
    let result = Subprocess.run(["env", "PATH=\(folder):/usr/bin:/bin", "make", "-C", checkout])
    #expect(result.status != 0 && result.output.contains("needs Swift 6.2") && result.output.contains("swift.org"))
  }

  @Test func `the changelog has this version`() {
    #expect(Files.text(checkout + "/CHANGELOG.md")?.lines.first { $0.hasPrefix("## ") } == "## " + version)
  }
}
