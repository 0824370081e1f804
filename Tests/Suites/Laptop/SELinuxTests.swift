import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// Whorl's SELinux module, on a laptop that enforces Debian's policy.
@Suite(.enabled(if: environmentValue("WHORL_TEST_SELINUX") != nil, "needs the disk that make test-selinux builds"))
struct SELinuxTests {
  @Test func `sudo, login and polkit take a finger, each process has its domain, and nothing is denied`() throws {
    let system = environmentValue("WHORL_TEST_LAPTOP") ?? ""
    let module = environmentValue("WHORL_TEST_SELINUX") ?? ""
    let linking = Subprocess.run([
      checkout + "/Tests/Suites/Laptop/link-policy", system + "/disk", module, system + "/policy.tar",
    ])
    try #require(linking.status == 0, "\(linking.output)")
    let laptop = try EmulatedLaptop(packages: ["policy.tar": system + "/policy.tar"])
    let console = laptop.console
    try laptop.must(
      "tar -C / -xf /root/policy.tar && restorecon -R /etc/selinux && load_policy && systemctl daemon-reload",
      within: 300)
    try laptop.install()
    #expect(try laptop.must("getenforce") == "Enforcing\n")
    // Show the missing rules, however the test ends.
    defer {
      printOutput(
        (try? laptop.run(
          "grep -a 'avc: .*whorl' /var/log/audit/audit.log | audit2allow",
          within: 600
        ).output) ?? "")
    }
    try laptop.must("whorl enable --yes", within: 300)
    try laptop.startJob("whorl enroll --user alice")
    let enrolment = try laptop.finishJob(touchingWith: "alice")
    try #require(enrolment.contains("Enrolled"))

    try console.startLogin().expect(invitation)
    try laptop.touch("alice")
    try laptop.sudoWithFinger()
    try console.start("pkexec id").expect(invitation)
    try laptop.touch("alice")
    try console.expect("uid=0(root)")

    // The password check, the vault, the TPM, the bus, and a restart of the reader.
    try laptop.must("whorl lock --user alice")
    try laptop.sudoWithPassword()
    try laptop.sudoWithFinger()
    try console.start("whorl key create laptop").expect("in this computer's TPM")
    try laptop.must("kill -KILL $(pidof whorl-reader); systemctl reload whorld; whorl passkey enable --yes")
    try console.start("fprintd-verify")
    try laptop.touch("alice")
    try console.expect("verify-match")
    try laptop.authenticateOnBus()
    try laptop.waitForSecurityKey()

    let domains = try laptop.must(
      "ps -o label= -C whorld,whorl-reader,whorl-inspect,whorl-relay | cut -d : -f 3 | sort"
    ).words
    #expect(domains == ["whorl_inspect_t", "whorl_reader_t", "whorl_relay_t", "whorld_t"])
    #expect(
      try laptop.must("cat /var/log/audit/audit.log").lines.filter {
        $0.contains("avc:  denied") && $0.contains("whorl")
      } == [])
  }
}
