import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The Debian package, on a bare Debian that has been booted in a container with its own systemd, logind and polkit.
@Suite(
  .serialized,
  .enabled(if: environmentValue("WHORL_TEST_ROOT") != nil, "needs the system that make test-package builds"))
struct InstallTests {
  private let system: Sandbox
  private let reader: VirtualReader

  init() throws {
    system = try Sandbox(booting: environmentValue("WHORL_TEST_ROOT") ?? "")
    try system.copyPackage()
    try system.must(
      "useradd -m -G sudo -u 4001 alice; echo alice:alice-secret | chpasswd; echo 'Defaults !lecture,!fqdn,timestamp_timeout=0' >>/etc/sudoers"
    )

    // All that differs from a laptop: the reader and the TPM are virtual ones, and pam_faillock is in the stack.
    reader = try system.addVirtualReader(whorldFlags: "--tpm swtpm:path=/run/tpm")
    let profile = "Name: %@\nDefault: yes\nPriority: %@\nAuth-Type: Primary\nAuth:\n\t%@ pam_faillock.so %@"
    try system.write(
      String(format: profile, "Before", "1024", "requisite", "preauth"), to: "/usr/share/pam-configs/faillock-before")
    try system.write(
      String(format: profile, "After", "0", "[default=die]", "authfail"), to: "/usr/share/pam-configs/faillock-after")
    try system.must("DEBIAN_FRONTEND=noninteractive pam-auth-update --package; systemctl daemon-reload")
  }

  private func snapshot() throws -> String {
    try system.must(
      "find /etc/pam.d /var/lib/pam /etc/systemd /usr/local -type f | sort | xargs sha256sum; find /etc/systemd /usr/local | sort"
    )
  }

  /// A shell of alice's in a real logind session.
  private func logIn(_ properties: String = "-E XDG_SEAT=seat0") throws -> Program {
    let shell = try system.start(
      "systemd-run -qt --uid alice -p PAMName=login -E XDG_SESSION_TYPE=tty -E PS1='ready> ' \(properties) /bin/sh",
      onTerminal: true)
    return try shell.expect("ready> ")
  }

  private func sudoWithFinger(in shell: Program) throws {
    shell.type("sudo id\n")
    try shell.expect("or type your password")
    try reader.touch("alice")
    try shell.expect("uid=0").expect("ready> ")
  }

  @Test func `a new user installs, enables, enrols, unlocks, upgrades and purges`() throws {
    let before = try snapshot()
    try system.must("dpkg -i /root/whorl.deb")
    #expect(try system.run("grep -r pam_whorl /etc/pam.d/common-auth || systemctl is-active whorld.socket").status != 0)
    let shell = try logIn()
    shell.type("sudo whorl enable\n")
    try shell.expect("password for alice").type("alice-secret\n")
    try shell.expect("in common-auth").expect("[y/N]").type("y\n")
    #expect(try system.must("dpkg-query -W -f 'whorl ${Version}\\n' whorl") == system.must("whorl --version"))
    try shell.expect("Whorl is on. To add a finger", within: 60).expect("ready> ")
    #expect(!shell.output.contains("fprintd"))
    shell.type("whorl enroll\n")
    try shell.expect("Password:").type("alice-secret\n")
    try shell.expect("across the reader")
    for _ in 0..<5 { try reader.touch("alice") }
    try shell.expect("Enrolled").expect("ready> ")
    try sudoWithFinger(in: shell)

    for _ in 0..<5 {
      shell.type("whorl verify\n")
      try shell.expect("across the reader")
      try reader.touch("stranger")
      try shell.expect("ready> ")
    }
    shell.type("sudo id\n")
    try shell.expect("Too many misses").type("alice-secret\n")
    try shell.expect("uid=0")
    try eventually("the lock being lifted") {
      try system.must("whorl status --json --user alice").contains("\"missesLeft\": 5")
    }
    #expect(try !system.must("faillock --user alice").contains(" V\n"))
    #expect(
      try system.must("journalctl WHORL_OUTCOME=success WHORL_SERVICE=sudo WHORL_ACTION=finger -o cat").contains(
        "user=alice"))
    shell.type("whorl doctor\n")
    try shell.expect("Nothing is wrong")

    try checkLogind(with: shell)
    try checkUnit()

    let sockets = [
      "--server", "type=unixio,path=" + system.outside("/run/tpm"), "--ctrl",
      "type=unixio,path=" + system.outside("/run/tpm.ctrl"),
    ]
    let tpm = try Program(
      [
        "swtpm", "socket", "--tpm2", "--tpmstate", "dir=" + system.outside("/root"), "--flags",
        "not-need-init,startup-clear",
      ] + sockets)
    defer { try? tpm.signal(SIGTERM) }
    try eventually("swtpm") { Files.exists(system.outside("/run/tpm.ctrl")) }
    try system.openVault()
    try system.must("printf kept | whorl secret set key --access none --user alice")
    #expect(try system.must("whorl key create laptop --user alice").contains("in this computer's TPM"))
    try system.must(
      "cd /root; dpkg-deb -R whorl.deb next; sed -i '/^Version/s/$/+1/' next/DEBIAN/control; dpkg-deb -Znone -b next next.deb; dpkg -i next.deb"
    )
    try sudoWithFinger(in: shell)
    #expect(try system.must("whorl secret get key --user alice") == "kept")
    for (old, new) in [("alice-secret", "Second-secret-2"), ("Second-secret-2", "alice-secret")] {
      system.closeVaults()
      try system.must("passwd", as: "alice", input: "\(old)\n\(new)\n\(new)\n")
      system.closeVaults()
      try system.openVault(typing: new)
    }

    #expect(try system.must("dpkg --purge whorl", within: 60).contains("sudo rm -r /var/lib/whorl"))
    #expect(
      try snapshot() == before
        && system.run("find /run/whorl -type s | grep . || pidof whorl-reader whorl-inspect").status != 0)
    #expect(try system.must("ls /var/lib/whorl").words == ["accounts", "enrolment", "vault"])
    shell.type("sudo id\n")
    try shell.expect("password for alice").type("alice-secret\n")
    try shell.expect("uid=0")
  }

  private func checkLogind(with shell: Program) throws {
    #expect(try system.must("systemd-inhibit --list").contains("whorld"))
    // A process outside any login, as GNOME Terminal's are, gets the reader if its user owns the active session.
    #expect(try system.must("whorl status", as: "alice").contains("ready"))
    let remote = try system.start("systemd-run -qt login -h example.org -f alice", onTerminal: true).expect("$ ")
    remote.type("whorl status; exit\n")
    try remote.expect("A remote login")
    let hint =
      "busctl call org.freedesktop.login1 /org/freedesktop/login1/session/self org.freedesktop.login1.Session SetLockedHint b"
    shell.type("\(hint) true; whorl status; \(hint) false; echo $((6*7))\n")
    try shell.expect("The screen is locked").expect("42")

    // logind goes through all of its own steps for sleep; only the kernel's part is replaced, by a pause.
    try system.write(
      "[Service]\nExecStart=\nExecStart=/bin/sleep 1", to: "/run/systemd/system/systemd-suspend.service.d/test.conf")
    try system.must(
      """
      set -e; test "$(stat -f -c %T /sys)" = tmpfs; mount -o remount,rw /sys; mkdir /sys/power; echo mem >/sys/power/state
      systemctl daemon-reload; systemctl restart systemd-logind
      """)
    try eventually("a new inhibitor") { try system.must("systemd-inhibit --list").contains("whorld") }
    shell.type("sudo id\n")
    try shell.expect("or type your password")
    try system.must(
      "busctl call org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager Suspend b false")
    try shell.expect("press Enter")
    try eventually("the end of the sleep") { try system.must("whorl status", as: "alice").contains("ready") }
    #expect(try system.must("journalctl -u systemd-suspend -o cat").contains("Finished"))
    shell.type("\n")
    try shell.expect("or type your password")
    try reader.touch("alice")
    try shell.expect("uid=0")
  }

  private func checkUnit() throws {
    for (unit, mostExposure) in [("whorld", 15), ("whorl-reader@test", 15), ("whorl-inspect@test", 15)] {
      let verdict = try system.must("systemd-analyze security --threshold=\(mostExposure) \(unit).service")
      printOutput(verdict.trimmed.lines.last ?? "")
    }
    try system.must("grep -E 'Max core file size +0 +0' /proc/$(pidof whorld)/limits")
    #expect(try system.must("stat -c %a /run/whorl/passcode") == "600\n")
    try system.must("echo max-misses = 7 >/etc/whorl.conf; systemctl reload whorld")
    try eventually("the reload") { try system.must("whorl status --json --user alice").contains("\"missesLeft\": 7") }

    let devices =
      "busctl call net.reactivated.Fprint /net/reactivated/Fprint/Manager net.reactivated.Fprint.Manager GetDevices"
    for starter in [devices, "whorl list"] {
      try system.must("systemctl stop whorld.service")
      try system.must(starter, as: "alice")
      try system.must("systemctl is-active whorld.service")
    }
    try system.must(
      "printf '\\nWatchdogSec=2\\n' >>/run/systemd/system/whorld.service.d/test.conf; systemctl daemon-reload; systemctl restart whorld; sleep 3"
    )
    for (restarts, signal) in ["KILL", "STOP"].enumerated() {
      #expect(try system.must("systemctl show -P NRestarts whorld") == "\(restarts)\n")
      try system.must("systemctl kill -s \(signal) whorld")
      try eventually("a restart") {
        try system.must("systemctl show -P NRestarts,SubState whorld").words.sorted() == ["\(restarts + 1)", "running"]
      }
    }
  }

  @Test func `a system with fprintd and GDM keeps its finger, and gets everything back`() throws {
    try system.must(
      """
      set -e; cd /root; export DEBIAN_FRONTEND=noninteractive; dpkg -i fprintd_*.deb libpam-fprintd_*.deb
      pam-auth-update --package --enable fprintd; dpkg-deb -x gdm3_*.deb gdm; cp gdm/etc/pam.d/* /etc/pam.d
      sed -i 's/max-tries=1/max-tries=2/' /etc/pam.d/common-auth; systemctl daemon-reload; systemctl reload dbus
      """, within: 60)
    let shell = try logIn()
    let enrolment = try system.start("fprintd-enroll alice")
    for _ in 0..<5 { try reader.touch("alice") }
    try enrolment.expect("enroll-completed")
    let before = try snapshot()

    try system.must("dpkg -i /root/whorl.deb")
    let enabled = try system.must("whorl enable --yes", within: 60)
    #expect(
      enabled.contains("gdm-fingerprint") && enabled.contains("will take the password only") && enabled.contains("chsh")
    )
    #expect(
      try system.must("grep -h ^auth /etc/pam.d/common-auth /etc/pam.d/gdm-fingerprint").components(
        separatedBy: "pam_whorl.so"
      ).count == 3)
    #expect(try system.run("grep ^auth.*pam_fprintd /etc/pam.d/*").status == 1)
    try sudoWithFinger(in: shell)
    shell.type("fprintd-verify\n")
    try shell.expect("Verify started")
    try reader.touch("alice")
    try shell.expect("verify-match")
    #expect(try system.run("pidof fprintd").status != 0)

    try system.write(
      try #require(try Files.read((Sandbox.stage ?? "") + "/usr/local/bin/whorl-test-host", limit: 1 << 27)),
      to: "/root/host", mode: 0o755)
    let greeter = try system.start("/root/host pam gdm-fingerprint alice --seat seat0").expect(
      "info: ")
    try reader.touch("alice")
    try greeter.expect("result: PAM_SUCCESS")

    try system.must("whorl enable --yes && whorl disable --yes", within: 60)
    #expect(try snapshot().lines.filter { !$0.contains("whorl-passcode") } == before.lines)
    try system.must("whorl enable --yes && dpkg --purge whorl", within: 60)
    #expect(try snapshot() == before && system.run("test -e /var/lib/whorl").status != 0)
    shell.type("sudo id\n")
    try shell.expect("Swipe your")
    try reader.touch("alice")
    try shell.expect("uid=0")
    try system.must("pidof fprintd")
  }
}
