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

  @Test func `whorl setup alone leads from the package to sudo, a signed commit and a passkey`() throws {
    let laptop = try EmulatedLaptop()
    let console = laptop.console
    try laptop.install()
    try laptop.must("git config --system user.name Alice; git config --system user.email alice@localhost")
    try console.logInWithPassword()
    try console.start("whorl setup").expect("Found a fingerprint reader").expect("password for alice").type(
      "alice-secret\n")
    try console.expect("Go ahead? [y/N]").type("y\n")
    try console.expect("To add a finger", within: 180).expect("Password:").type("alice-secret\n")
    // The last of these touches lasts into the trial that follows, and must not count for it.
    try laptop.giveEnrolmentTouches(for: 2)
    try console.expect("Now try it.").expect("Touch the fingerprint reader.")
    try laptop.touch("alice")
    for offer in ["git-signing.conf", "git-passwords.conf"] { try console.expect(offer + " Do that? [Y/n]").type("\n") }
    try console.expect("security key Do that? [y/N]").type("y\n")
    try console.expect(invitation)
    try laptop.touch("alice")
    try console.expect("All set", within: 120)

    try laptop.sudoWithFinger()
    try console.start("git init -q notes; cd notes; git commit --allow-empty -m first").expect("Sign a commit in notes")
    try laptop.touch("alice")
    try console.expect("root-commit")
    let verify =
      "echo alice@localhost $(whorl key public ssh) >signers; git -C notes -c gpg.ssh.allowedSignersFile=../signers verify-commit HEAD"
    #expect(try laptop.runWithTouches(verify).output.contains("Good"))

    try laptop.waitForSecurityKey()
    let passkey =
      "(head -c 32 /dev/zero | base64; echo example.org; echo ann; echo AQ==) | fido2-cred -M -v /dev/hidraw* | fido2-cred -V -v"
    #expect(try laptop.runWithTouches(passkey).touches == 1)

    // The passkey's prompt has been written below the shell's.
    try console.type("\n")
    try console.logOut()
    try console.logInWithPassword()
    try console.start("ssh-add -l").expect("ssh (ECDSA)").start("whorl history").expect("Sign a commit in notes")
    #expect(try laptop.crashes == 0)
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
}
