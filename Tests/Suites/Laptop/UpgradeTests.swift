import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The package, installed over that of the latest release.
@Suite(.needsLaptop) struct UpgradeTests {
  private static let hash = "head -c 32 /dev/zero | base64"

  private let laptop: EmulatedLaptop
  private var console: Console { laptop.console }

  /// The release is on, and alice has a finger and a secret, and is logged in.
  init() throws {
    laptop = try EmulatedLaptop(packages: ["released.deb": try #require(Sandbox.latestRelease) + "/whorl.deb"])
    try laptop.must("dpkg -i /root/released.deb && whorl enable --yes", within: 300)
    try laptop.must("systemd-run -q whorl enroll --user alice")
    try laptop.giveEnrolmentTouches()
    try console.logInWithPassword()
    try laptop.must("printf old-value | whorl secret set token --access biometry-current-set --user alice")
  }

  @Test func `the prints, the misses and the sealed secrets are kept`() throws {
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
    try console.logOut()
    try laptop.must("systemctl restart user@4001")
    try console.logInWithPassword()
    try laptop.authenticateOnBus()
    try laptop.must("whorl disable --yes; ! grep pam_whorl.so /etc/pam.d/common-auth")
  }

  @Test(arguments: [false, true])
  func `behind a locked screen the password works throughout, and everything opens afterwards`(unlocksByFinger: Bool)
    throws
  {
    try storeKeyPasskeyAndPassword()
    try lockScreen()
    try upgradeWhileTypingPassword()
    #expect(try !console.text.contains("opened"))

    if unlocksByFinger {
      try laptop.touch("alice")
    } else {
      try laptop.must("export DISPLAY=:7; xdotool type alice-secret; xdotool key Return")
    }
    try console.expect("opened", within: 120)
    // The release's agent is still running.
    try useEverything()

    try laptop.must("echo auth optional pam_exec.so expose_authtok /usr/bin/tee /run/token >>/etc/pam.d/login")
    try laptop.reboot()
    try console.startLogin().expect(invitation)
    try laptop.touch("alice")
    try console.waitForShell()
    #expect(try laptop.must("cat /run/token; echo").contains("alice-secret"))
    try useEverything()
    #expect(try laptop.crashes == 0)
  }

  private func storeKeyPasskeyAndPassword() throws {
    try laptop.must("echo alice-secret | setsid runuser -u alice -- whorl keyring enable --unencrypted-disk")
    try laptop.must("whorl passkey enable")
    try laptop.waitForSecurityKey()
    let script = """
      whorl key create laptop >laptop.pub
      (\(Self.hash); echo example.org; echo ann; echo AQ==) | fido2-cred -M -v /dev/hidraw* | fido2-cred -V -v >credential
      """
    #expect(try laptop.runWithTouches(script).output.contains("in this computer's TPM"))
    // The passkey's prompt has been written below the shell's.
    try console.type("\n")
  }

  private func lockScreen() throws {
    let lock = "export DISPLAY=:7; whorl lock-screen -- i3lock -n; echo opened"
    try laptop.write("#!/bin/sh\n" + lock, to: "/usr/local/bin/lock")
    try laptop.must("chmod +x /usr/local/bin/lock; systemd-run -q Xvfb :7 -ac")
    try laptop.must("until DISPLAY=:7 xdotool getmouselocation; do sleep 1; done", within: 120)
    try console.start("lock")
    try laptop.wait(for: "i3lock's grab") { try laptop.run("pgrep -c i3lock").output.trimmed == "2" }
    try laptop.reader.waitUntilListening()
  }

  /// Gives sudo alice's password again and again, from before the upgrade until after it.
  private func upgradeWhileTypingPassword() throws {
    try laptop.startJob(
      """
      try() { echo alice-secret | runuser -u alice -- sudo -Skp '' echo accepted || echo refused; }
      until [ -e /run/upgraded ]; do try; done; try
      """)
    try laptop.must("dpkg -i /root/whorl.deb && touch /run/upgraded", within: 600)
    let tries = try laptop.finishJob()
    #expect(tries.lines.count { $0.hasSuffix("accepted") } >= 3 && !tries.contains("refused"), "\(tries)")
  }

  /// Reads the secret, signs with the key and signs in with the passkey, each by a touch.
  private func useEverything() throws {
    try console.start("whorl secret get token").expect("Touch")
    try laptop.touch("alice")
    try console.expect("old-value")
    try laptop.waitForSecurityKey()
    // Sign in a user service, which counts as being at the seat, like a terminal on a desktop.
    let script = """
      systemd-run --user -qP -E SSH_AUTH_SOCK=/run/user/4001/whorl/ssh-agent sh -c \(signingCommand("laptop").shellWord) | grep Good
      tail -n +2 credential >passkey.pem
      (\(Self.hash); echo example.org; head -n 1 credential) | fido2-assert -G -t up=true -t uv=true /dev/hidraw* >assertion
      fido2-assert -V -p -v -i assertion passkey.pem es256
      """
    #expect(try laptop.runWithTouches(script).touches == 2)
  }
}
