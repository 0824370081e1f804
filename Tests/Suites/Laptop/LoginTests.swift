import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem

/// sudo, login and a lock screen, from the package's installation to its removal.
@Suite(.needsLaptop) struct LoginTests {
  private static let services = ["sudo", "login", "i3lock"]

  private let laptop: EmulatedLaptop
  private var console: Console { laptop.console }

  init() throws { laptop = try EmulatedLaptop() }

  private enum Proof { case password, finger, both }

  private func enableAndEnrol() throws {
    try laptop.must("whorl enable --yes; systemd-run -q whorl enroll --user alice", within: 300)
    try laptop.giveEnrolmentTouches()
    try laptop.wait(for: "the print being saved") { try laptop.status["fingers"] as? [String] != [] }
  }

  /// Logs in, uses sudo and opens i3lock, each with the same proof, and logs out.
  private func useEveryPrompt(with proof: Proof) throws {
    func answer(typing: () throws -> Void) throws {
      if proof != .finger { try typing() }
      if proof == .both { try console.expect("Touch the fingerprint reader.") }
      if proof != .password { try laptop.touch("alice") }
    }
    try console.startLogin()
    try answer { try console.type("alice-secret\n") }
    try console.start("sudo id").expect("password for alice")
    try answer { try console.type("alice-secret\n") }
    try console.expect("uid=0(root)")

    try console.start("lock")
    try laptop.wait(for: "i3lock's grab") { try laptop.run("pgrep -c i3lock").output.trimmed == "2" }
    if proof != .finger { try laptop.must("export DISPLAY=:7; xdotool type alice-secret; xdotool key Return") }
    if proof == .finger {
      // Wait for the invitation, since a touch in the first moments of a lock is ignored.
      try laptop.must("until grep -qs Touch /run/user/*/whorl/lock-screen; do sleep 1; done", within: 120)
    }
    if proof != .password { try laptop.touch("alice") }
    try console.expect("opened", within: 120)
    try console.logOut()
  }

  @Test(arguments: [false, true]) func `the password works at every step`(requiresFinger: Bool) throws {
    let lock = "export DISPLAY=:7; whorl lock-screen -- i3lock -n || i3lock -n; echo opened"
    try laptop.write("#!/bin/sh\n" + lock, to: "/usr/local/bin/lock")
    try laptop.must(
      "chmod +x /usr/local/bin/lock; echo @include common-auth >/etc/pam.d/i3lock; systemd-run -q Xvfb :7 -ac")
    try laptop.install()
    try useEveryPrompt(with: .password)
    try enableAndEnrol()
    try useEveryPrompt(with: .password)

    if requiresFinger {
      let rule = "auth required pam_whorl.so mode=finger-only"
      try laptop.must(
        "cd /etc/pam.d; sed -i '/^@include common-auth/a \(rule)' " + Self.services.joined(separator: " "))
      // Neither a password that is due nor settings that cannot be read may lock anybody out.
      try laptop.must("whorl lock --user alice; echo mode.sudo = no >/etc/whorl.conf; systemctl reload whorld")
    }
    try useEveryPrompt(with: requiresFinger ? .both : .finger)

    let farewell = try laptop.must("dpkg --remove whorl", within: 300)
    #expect(farewell.contains("no longer require a finger") == requiresFinger)
    #expect(try laptop.run("grep -r '^[^#]*pam_whorl' /etc/pam.d").status == 1)
    try useEveryPrompt(with: .password)
    try console.startLogin().type("wrong\n")
    try console.expect("Login incorrect")
  }

  /// Sets Whorl up, and runs `script`, which must give alice an encrypted home with the real tools and leave it closed.
  private func closeHome(with script: String) throws {
    try laptop.install()
    try enableAndEnrol()
    try laptop.must(
      "set -e; mv /home/alice/.profile /root/profile; find /home/alice -mindepth 1 -delete\n" + script, within: 400)
  }

  @Test func `a closed eCryptfs home takes the password at login, and once it is open the finger works`() throws {
    try closeHome(
      with: """
        modprobe ecryptfs; pam-auth-update --package --enable ecryptfs-utils
        ecryptfs-setup-private -b -u alice -l alice-secret -m mount-secret
        cp /root/profile /home/alice/.profile; chown -R alice /home/alice /home/.ecryptfs/alice; umount /home/alice
        """)
    try console.startLogin().expect("required to open your home folder")
    try laptop.wait(for: "the reader stopping") { laptop.reader.sensor.listeningSince == nil }
    try console.type("alice-secret\n")
    try console.expect(Console.prompt, within: 300)
    try laptop.sudoWithFinger()
  }

  /// pam_fscrypt starts threads in its host, so Whorl offers the finger only after an empty answer to the prompt.
  @Test func `a closed fscrypt home takes the password at login, and once it is open the finger works`() throws {
    try closeHome(
      with: """
        truncate -s 32M /root/home; mke2fs -q -t ext4 -O encrypt /root/home; mount /root/home /home
        install -d -o alice /home/alice; pam-auth-update --package --enable fscrypt
        fscrypt setup --quiet --force --time 1ms; fscrypt setup --quiet /home
        echo alice-secret | fscrypt encrypt --quiet --no-recovery --source pam_passphrase --user alice /home/alice
        cp /root/profile /home/alice/.profile; fscrypt lock --all-users /home/alice
        """)
    try console.startLogin(expecting: "Enter alone").type("\n")
    try console.expect("required to open your home folder")
    try console.startLogin(expecting: "Enter alone")
    try laptop.wait(for: "the second prompt") { try console.text.hasSuffix("fingerprint):") }
    try console.type("alice-secret\n")
    try console.expect(Console.prompt, within: 300)
    try console.start("sudo id").expect("Enter alone").type("\n")
    try laptop.touch("alice")
    try console.expect("uid=0(root)")
  }
}
