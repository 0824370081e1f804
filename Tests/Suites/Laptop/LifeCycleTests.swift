import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The package, from its installation to its removal.
@Suite(.needsLaptop) struct LifeCycleTests {
  @Test func `a new user installs, enrols, uses sudo and login, reboots, and purges`() throws {
    let laptop = try EmulatedLaptop()
    let console = laptop.console
    let before = try laptop.checksumsOfSetup()
    try laptop.install()
    try console.logInWithPassword()
    try console.start("sudo whorl enable").expect("password for alice").type("alice-secret\n")
    try console.expect("[y/N]").type("y\n")
    try console.expect("Whorl is on", within: 180).start("whorl enroll").expect("Password:").type("alice-secret\n")
    try laptop.giveEnrolmentTouches()
    try console.expect("Enrolled")
    try laptop.sudoWithFinger()
    try laptop.sudoWithPassword()
    // The shipped sandbox has to let the daemon see the executables of root's and of alice's processes.
    let verdicts = try laptop.must("journalctl WHORL_OUTCOME=success -o cat")
    #expect(verdicts.contains("finger: success user=alice program=/usr/bin/sudo "))
    #expect(verdicts.contains("enroll right-index-finger: success user=alice program=/usr/bin/whorl "))
    try console.start("whorl doctor").expect("Nothing is wrong")

    try console.logOut()
    try console.startLogin().expect(invitation)
    try laptop.touch("stranger", for: 1)
    try console.expect("No match")
    try laptop.touch("alice")
    try console.waitForShell()

    try laptop.must("printf sealed-value | whorl secret set token --user alice")
    try console.start("whorl status").expect("after a restart your password opens it")
    for _ in 0..<5 {
      try console.start("whorl verify")
      try laptop.touch("stranger")
    }
    try console.waitForShell()
    #expect(try laptop.crashes == 0)
    try laptop.reboot()
    try console.startLogin().expect("Too many misses")
    #expect(laptop.reader.sensor.listeningSince == nil)
    try console.type("alice-secret\n")
    try laptop.wait(for: "the lock being lifted") { try laptop.missesLeft == 5 }
    try console.start("whorl secret get token").expect("Touch")
    try laptop.touch("alice")
    try console.expect("sealed-value")
    #expect(try laptop.crashes == 0)

    try laptop.must("whorl disable --yes")
    try laptop.sudoWithPassword()
    #expect(try !console.text.contains(invitation))
    laptop.reader.unplug()
    #expect(try laptop.must("whorl enable --yes").contains("No fingerprint reader was found"))
    try laptop.reader.plugIn()
    let farewell = try laptop.must("dpkg --purge whorl", within: 300)
    #expect(try farewell.contains("rm -r /var/lib/whorl") && laptop.checksumsOfSetup() == before)
    try laptop.sudoWithPassword()

    try laptop.install()
    try laptop.must("whorl enable --yes")
    // Removing the package has closed the vault. The password that opens it also releases the secret.
    try console.start("whorl secret get token").expect("Password:").type("alice-secret\n")
    try console.expect("sealed-value")
    try laptop.sudoWithFinger()
  }

  @Test func `the reader works with stock fprintd, whose prints and PAM module then work with Whorl`() throws {
    let laptop = try EmulatedLaptop()
    let console = laptop.console
    try console.logInWithPassword()
    try laptop.must("pam-auth-update --package --enable fprintd; systemd-run -q fprintd-enroll alice")
    try laptop.giveEnrolmentTouches()
    try laptop.wait(for: "fprintd's print") { try laptop.run("fprintd-list alice").output.contains("right-index") }
    try console.start("fprintd-verify")
    try laptop.touch("stranger")
    try console.expect("verify-no-match").start("sudo id").expect("Place your")
    try laptop.touch("alice")
    try console.expect("uid=0(root)")

    try laptop.install()
    #expect(try laptop.must("SUDO_USER=alice whorl enable --yes").contains("The fingers of alice are enrolled already"))
    try laptop.sudoWithFinger()

    try laptop.must("sed -i '1a auth sufficient pam_fprintd.so' /etc/pam.d/sudo")
    try console.start("sudo id").expect("Place your")
    try laptop.touch("stranger", for: 1)
    try console.expect("Failed to match")
    try laptop.reader.waitUntilListening()
    #expect(try laptop.missesLeft == 4)
    try laptop.touch("alice")
    try console.expect("uid=0(root)")
    #expect(try laptop.run("pidof fprintd").status != 0 && laptop.reader.sensor.storedFingers == ["alice"])
  }

  @Test func `an upgrade keeps the prints, the misses and the sealed secrets of the latest release`() throws {
    let released = try #require(Sandbox.latestRelease) + "/whorl.deb"
    let laptop = try EmulatedLaptop(packages: ["released.deb": released])
    let console = laptop.console
    try laptop.must("dpkg -i /root/released.deb && whorl enable --yes", within: 300)
    try laptop.must("systemd-run -q whorl enroll --user alice")
    try laptop.giveEnrolmentTouches()
    try console.logInWithPassword()
    try laptop.must("printf old-value | whorl secret set token --access biometry-current-set --user alice")
    try console.start("whorl verify")
    try laptop.touch("stranger")
    try console.waitForShell()

    try laptop.install()
    #expect(try laptop.missesLeft == 4)
    try console.start("whorl secret get token").expect("so it is needed once")
    try console.expect("Password:").type("alice-secret\n")
    try laptop.touch("alice")
    try console.expect("old-value")
    try laptop.must("test ! -e /var/lib/whorl/vault/key && grep pam_whorl.so /etc/pam.d/common-password")
    try laptop.sudoWithFinger()
    try laptop.sudoWithPassword()
    try laptop.must("systemctl --global is-enabled whorl-agent")
    try laptop.must("whorl disable --yes; ! grep pam_whorl.so /etc/pam.d/common-auth")
  }
}
