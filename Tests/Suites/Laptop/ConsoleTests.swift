import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// Debian 13's own programs, on real virtual consoles under real logind.
@Suite(.needsLaptop) struct ConsoleTests {
  @Test func `pkexec and run0 need no Enter after a touch, and say what happened`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    for command in ["pkexec id", "run0 id"] {
      for usesFinger in [true, false] {
        // Revoke kept authorisations first, since polkit keeps run0's for five minutes.
        try console.start("pkcheck --revoke-temp").start(command).expect(invitation)
        try laptop.touch("stranger")
        try console.expect("No match")
        if usesFinger { try laptop.touch("alice") } else { try console.type("alice-secret\n") }
        let screen = try console.expect("uid=0(root)").text
        #expect(screen.contains("AUTHENTICATION COMPLETE") && !screen.contains("FAILED") && !screen.contains("secret"))
      }
    }
    try console.start("pkexec id").expect(invitation).type("wrong\n")
    try console.expect("AUTHENTICATION FAILED").waitForShell()
    #expect(try !console.text.contains("uid=0"))
  }

  @Test func `sudo-rs and su-rs take a finger, the password and Ctrl-D, and finger-first waits for the reader`() throws
  {
    let newer = (environmentValue("WHORL_TEST_LAPTOP") ?? "").parentFolder + "/sudo-rs.deb"
    let fetch = try Program([checkout + "/Tests/Rigs/Packages/fetch-package", "testing", "sudo-rs", newer])
    try #require(try fetch.finish(within: 300).status == 0, "\(fetch.output)")
    let laptop = try EmulatedLaptop.withWhorl(packages: ["sudo-rs.deb": newer])
    let console = laptop.console
    // Make su-rs setuid, as its makers' instructions do. Debian's package does not.
    try laptop.must("chmod u+s /usr/lib/cargo/bin/su")
    // Debian 13's sudo-rs gives PAM the same empty answer for Ctrl-D as for Enter.
    for (command, success) in [("sudo-rs -k id", "uid=0(root)"), ("su-rs alice -c id", "uid=4001(alice)")] {
      try console.start(command).expect(invitation)
      try laptop.touch("alice")
      try console.expect(success).start(command).expect(invitation).press("ctrl-d")
      try console.expect("Password: Touch").type("alice-secret\n")
      try console.expect(success)
    }

    try laptop.must("dpkg -i /root/sudo-rs.deb; echo Defaults passwd_timeout=0.2 >/etc/sudoers.d/timeout", within: 300)
    try laptop.sudoWithFinger("sudo-rs -k id")
    for key in ["ctrl-d", nil] {
      try console.start("sudo-rs -k id").expect(invitation)
      if let key { try console.press(key) }
      try console.waitForShell()
      #expect(try console.text.components(separatedBy: "Password:").count == 2 && !console.text.contains("uid="))
    }
    #expect(try !laptop.must("journalctl -b").contains("authentication failure"))

    try laptop.must("echo mode.sudo = finger-first >/etc/whorl.conf; systemctl reload whorld")
    try console.start("sudo id").expect("Touch the fingerprint reader.")
    try laptop.touch("alice")
    try console.expect("uid=0(root)")
  }

  @Test func `only the login prompt that is showing gets a touch, and none does while logind cannot be asked`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    let reader = laptop.reader
    try console.start("sudo id").expect(invitation)
    try console.press("alt-f2")
    try console.startLogin().expect(invitation)
    try console.press("alt-f3")
    try laptop.wait(for: "the reader stopping") { reader.sensor.listeningSince == nil }

    // Back on the first console, sudo must get the reader, although the login prompt on the second is the
    // newer request.
    try console.press("alt-f1")
    try reader.touch("alice")
    try console.expect("uid=0(root)")

    // A resumed scan first makes sure that the finger that opened sudo has lifted. It drops a touch that comes in that
    // time, and has to tell the user so.
    try laptop.waitUntilReaderIsSuspended()
    reader.press("alice")
    let captures = reader.sensor.captures
    try console.press("alt-f2")
    try eventually("the early touch", within: 60) { reader.sensor.captures > captures }
    reader.lift()
    try console.expect("The scan was unclear. Try again.")
    #expect(try !console.text.contains(Console.prompt))
    try reader.touch("alice")
    try console.waitForShell()

    try console.start("sudo id").expect(invitation)
    try laptop.must("systemctl stop dbus.socket dbus.service")
    try laptop.wait(for: "the reader stopping") { reader.sensor.listeningSince == nil }
    try laptop.must("systemctl restart --job-mode=ignore-dependencies whorld; ! systemctl is-active dbus.service")
    #expect(try laptop.must("runuser -u alice whorl status").contains("logind did not say"))
    try console.type("alice-secret\n")
    try console.expect("uid=0(root)")
  }

  @Test func `on a LUKS volume the password is kept with no flag, and reaches the modules after a console login`()
    throws
  {
    let laptop = try EmulatedLaptop.withWhorl()
    let enable = "echo alice-secret | setsid runuser -u alice whorl keyring enable"
    #expect(try laptop.must("! " + enable).contains("--unencrypted-disk"))
    try laptop.must(
      """
      truncate -s 48M /root/volume; echo key >/root/key; \
      cryptsetup -q luksFormat --pbkdf pbkdf2 --pbkdf-force-iterations 1000 /root/volume /root/key && \
      cryptsetup open -d /root/key /root/volume state && mke2fs -q -t ext4 -d /var/lib/whorl /dev/mapper/state && \
      mount /dev/mapper/state /var/lib/whorl && systemctl restart whorld
      """, within: 300)
    try laptop.must(enable)
    try laptop.must("echo auth optional pam_exec.so expose_authtok /usr/bin/tee /run/token >>/etc/pam.d/login")
    try laptop.console.press("alt-f2")
    try laptop.console.startLogin().expect(invitation)
    try laptop.touch("alice")
    try laptop.console.waitForShell()
    #expect(try laptop.must("cat /run/token; echo").contains("alice-secret"))
  }
}
