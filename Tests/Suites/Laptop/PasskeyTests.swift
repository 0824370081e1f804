import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The security key through /dev/uhid, and the TPM's keys, used by clients that contain none of Whorl's code.
@Suite(.needsLaptop) struct PasskeyTests {
  private static let hash = "head -c 32 /dev/zero | base64"

  @Test func `libfido2, python3-fido2 and OpenSSH register and sign in, also after a reboot`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    #expect(try laptop.must("fido2-token -L") == "")
    try laptop.must("whorl passkey enable")
    try laptop.waitForSecurityKey()
    #expect(try laptop.must("fido2-token -L").contains("/dev/hidraw"))
    let tags = try laptop.must("udevadm info -q property --property CURRENT_TAGS /dev/hidraw*")
    #expect(tags.contains(":snap_firefox_firefox:") && tags.contains(":snap_chromium_chromium:"))

    let tools = """
      (\(Self.hash); echo tools.example; echo cai; echo AQ==) | fido2-cred -M -v /dev/hidraw* | fido2-cred -V -v >credential
      (\(Self.hash); echo tools.example; head -n 1 credential) >challenge
      tail -n +2 credential >key.pem
      fido2-assert -G -t up=true -t uv=true -i challenge /dev/hidraw* | fido2-assert -V -p -v key.pem es256
      fido2-assert -G -t up=false -i challenge /dev/hidraw* >probe
      if fido2-assert -V -i probe key.pem es256; then exit 1; fi
      """
    #expect(try laptop.runWithTouches(tools).touches == 2)
    try laptop.console.expect("Sign in to tools.example as")
    try laptop.copyScript("ceremonies.py")
    #expect(try laptop.runWithTouches("python3 /opt/ceremonies.py register").touches == 4)

    try laptop.must("systemctl enable --now ssh")
    let login = "ssh -o StrictHostKeyChecking=accept-new -o BatchMode=yes localhost id"
    let openSSH = """
      mkdir .ssh; ssh-keygen -t ecdsa-sk -O resident -N '' -f .ssh/id_ecdsa_sk
      cp .ssh/id_ecdsa_sk.pub .ssh/authorized_keys; \(login)
      """
    #expect(try laptop.runWithTouches(openSSH).output.contains("uid=4001"))

    try laptop.reboot()
    try laptop.console.logInWithPassword()
    try laptop.waitForSecurityKey()
    #expect(try laptop.runWithTouches("python3 /opt/ceremonies.py sign-in; " + login).touches == 2)
    // Run ssh as a user service, which counts as being at the seat, like a terminal on a desktop.
    let agent = """
      rm .ssh/id_*; whorl key create laptop >.ssh/authorized_keys
      systemd-run --user -qP -E SSH_AUTH_SOCK=/run/user/4001/whorl/ssh-agent \(login) | cat
      """
    let output = try laptop.runWithTouches(agent).output
    #expect(try output.contains("in this computer's TPM") && output.contains("uid=4001") && laptop.crashes == 0)
  }

  @Test func `the device goes with its user, and the next user finds no passkey of theirs`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    try laptop.must("useradd -m -s /bin/bash -u 4002 bob; echo bob:bob-secret | chpasswd; whorl passkey enable")
    try laptop.waitForSecurityKey()
    try laptop.runWithTouches(
      """
      (\(Self.hash); echo example.org; echo ann; echo AQ==) | fido2-cred -M -r /dev/hidraw* | fido2-cred -V >credential
      (\(Self.hash); echo example.org; head -n 1 credential) >/tmp/challenge
      """)
    let probe = "sh -c 'fido2-assert -G -t up=false -i /tmp/challenge /dev/hidraw*'"
    try laptop.must("runuser -u alice -- " + probe)

    // The scan must end when its client is killed, although that client cannot send a cancel.
    try laptop.must("systemd-run -q -u waiting --uid alice sh -c 'fido2-assert -G -i /tmp/challenge /dev/hidraw*'")
    // Wait for the prompt to know that the request has come. The reader may be listening only for the last
    // finger's lift.
    try laptop.console.expect("Sign in to example.org")
    try laptop.reader.waitUntilListening()
    try laptop.must("systemctl kill -s KILL waiting")
    try laptop.wait(for: "the scan ending") {
      try laptop.must("journalctl -u whorld").contains("with passkey: appCancel")
    }

    try laptop.must(
      "systemd-run -q -u holder --uid alice sh -c 'exec cat /dev/hidraw*'; sleep 1; systemctl is-active holder")
    try laptop.must("chvt 2")
    try laptop.wait(for: "alice's handle ending") {
      try laptop.run("systemctl is-active holder || ls /dev/hidraw*").status != 0
    }
    try laptop.console.expect("login:").type("bob\n")
    try laptop.console.expect("Password:").type("bob-secret\n")
    try laptop.waitForSecurityKey(of: "bob")
    #expect(try laptop.run("runuser -u bob -- " + probe).output.contains("NO_CREDENTIALS"))
    #expect(
      try laptop.run("runuser -u alice -- " + probe).status != 0
        && laptop.must("runuser -u bob whorl passkey list") == "")

    try laptop.must("chvt 1")
    try laptop.waitForSecurityKey()
    try laptop.must("runuser -u alice -- " + probe)
    try laptop.must("whorl passkey disable")
    try laptop.wait(for: "the device going") { try laptop.must("fido2-token -L") == "" }
    #expect(try laptop.must("runuser -u alice whorl passkey list").contains("example.org"))
  }
}
