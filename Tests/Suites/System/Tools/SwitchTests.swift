import Foundation
import Rig
import Testing
import WhorlSystem

/// `whorl enable` and `whorl disable` on the stacks that people have, with the real pam-auth-update and sudo.
@Suite(.sandboxed) struct SwitchTests {
  private static let regenerate = "DEBIAN_FRONTEND=noninteractive pam-auth-update --force --package"
  private static let checksums = "cat /etc/pam.d/* /var/lib/pam/* /usr/share/pam-configs/* | sha256sum"

  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop()
    try sandbox.must("cd /usr/share/pam-configs; rm -f ldap sss ecryptfs-utils systemd; " + Self.regenerate)
  }

  private func sudoTakes(_ password: String) throws -> Bool {
    try sandbox.run("sudo -S id", as: "alice", input: password + "\n").output.contains("uid=0")
  }

  private func fingerOpensSudo() throws -> Bool {
    let sudo = try laptop.sudo().expect(invitation)
    try laptop.reader.touch("alice")
    return try sudo.becameRoot()
  }

  @Test(arguments: [
    "auth required pam_whorl.so", "auth REQUISITE pam_whorl.so mode=finger-only",
    "auth required \\\n  pam_whorl.so \\\n  mode=finger-only", "auth include /etc/security/finger",
  ]) func `after disable, sudo takes the password where a finger was required after it`(rule: String) throws {
    try sandbox.must("whorl enable --yes")
    try sandbox.write("auth required pam_whorl.so", to: "/etc/security/finger")
    try laptop.setSudoStack(["@include common-auth", rule])
    #expect(try sandbox.must("whorl disable --yes").contains("sudo will no longer require a finger"))
    #expect(try sandbox.run("grep pam_whorl /etc/pam.d/sudo /etc/pam.d/common-auth").status == 1)
    try sandbox.must("rm /usr/lib/*/security/pam_whorl.so")
    #expect(try sudoTakes("alice-secret") && !sudoTakes("wrong"))
  }

  @Test(arguments: [["auth required pam_whorl.so"], ["auth required pam_whorl.so \\", "", "@include common-auth"]])
  func `where sudo needs the module, disable names the file and changes nothing`(rules: [String]) throws {
    try sandbox.must("whorl enable --yes")
    try laptop.setSudoStack(rules)
    let before = try sandbox.must(Self.checksums)
    let (status, output) = try sandbox.run("whorl disable --yes")
    #expect(try status == 1 && output.contains("/etc/pam.d/sudo, line 1") && sandbox.must(Self.checksums) == before)
  }

  @Test(arguments: [true, false])
  func `disable keeps an edit that is made while it waits for a yes`(usesProfiles: Bool) throws {
    if !usesProfiles { try sandbox.must("rm /usr/sbin/pam-auth-update") }
    try sandbox.must("whorl enable --yes")
    let files = try sandbox.must("grep -l --exclude='*.pam-old' '^auth.*pam_whorl.so' /etc/pam.d/*").words
    let disable = try sandbox.start("whorl disable", onTerminal: true).expect("Go ahead?")
    let rule = "auth optional pam_faildelay.so delay=1"
    for file in files { try sandbox.must("echo '\(rule)' >>\(file)") }
    disable.type("y\n")
    #expect(try disable.finish().status == 0 && !files.isEmpty && sudoTakes("alice-secret"))
    for file in files {
      #expect(
        sandbox.text(file).contains(rule) && !sandbox.text(file).contains("pam_whorl.so"),
        "\(file)")
    }
  }

  @Test func `disable asks again if an edit means that a rule of fprintd's cannot be put back`() throws {
    try sandbox.must("rm /usr/sbin/pam-auth-update")
    try laptop.setSudoStack(["auth sufficient pam_fprintd.so", "auth required pam_unix.so"])
    try sandbox.must("whorl enable --yes")
    let disable = try sandbox.start("whorl disable", onTerminal: true).expect("Go ahead?")
    try sandbox.must("echo '# Edited.' >>/etc/pam.d/sudo")
    disable.type("y\n")
    try disable.expect("put back:").expect("auth sufficient pam_fprintd.so").expect("Go ahead?").type("y\n")
    #expect(try disable.finish().status == 0 && sudoTakes("alice-secret"))
  }

  @Test func `disable leaves pam_fprintd out if a finger alone would then open a stack that required both`() throws {
    try sandbox.must(Self.regenerate + " --enable fprintd; whorl enable --yes")
    try laptop.setSudoStack(["auth required pam_whorl.so mode=finger-only", "@include common-auth"])
    #expect(try sandbox.must("whorl disable --yes").contains("pam_fprintd.so stays out"))
    #expect(try !sandbox.text("/etc/pam.d/common-auth").contains("pam_fprintd") && sudoTakes("alice-secret"))
  }

  @Test func `enable changes nothing if a longer common-auth would move another file's jump`() throws {
    try laptop.setSudoStack([
      "auth [success=ignore default=1] pam_succeed_if.so user = bob", "@include common-auth",
      "auth required pam_unix.so",
    ])
    let before = try sandbox.must(Self.checksums)
    let (status, output) = try sandbox.run("whorl enable --yes")
    #expect(try status == 1 && output.contains("/etc/pam.d/sudo") && sandbox.must(Self.checksums) == before)
  }

  @Test(arguments: [false, true]) func `on Linux Mint, Whorl takes pam_fprintd's place under its guard`(
    hasPlainProfile: Bool
  ) throws {
    // pam_debug stands in for pam_fingwit, and answers "unavailable" when the test has edited its line.
    let profile = """
      Name: Fingerprint with a guard
      Default: yes
      Priority: 260
      Auth-Type: Primary
      Auth:
      \t[authinfo_unavail=1 default=ignore] pam_debug.so auth=success
      \t[success=end default=ignore] pam_fprintd.so max-tries=1 timeout=15
      """
    try sandbox.write(profile, to: "/usr/share/pam-configs/fingwit")
    let regenerateWithoutBackup = Self.regenerate + "; rm -f /etc/pam.d/*.pam-old"
    try sandbox.must(regenerateWithoutBackup)
    let before = try sandbox.must(Self.checksums)
    if hasPlainProfile {
      // Enable Whorl's plain profile beside Mint's, which is the state that version 0.2.0 left.
      try sandbox.must(Self.regenerate + " --enable whorl")
      #expect(try sandbox.run("whorl doctor --json", as: "alice").output.contains("fprintd-in-stack"))
    }
    try sandbox.must("whorl enable --yes; whorl enable --yes; " + Self.regenerate)
    let modules = sandbox.text("/etc/pam.d/common-auth").lines.filter { $0.hasPrefix("auth") }.flatMap(\.words)
    #expect(modules.filter { $0.hasSuffix(".so") }.prefix(3) == ["pam_debug.so", "pam_whorl.so", "pam_unix.so"])
    #expect(try fingerOpensSudo() && sudoTakes("alice-secret"))

    try sandbox.must("sed -i s/auth=success/auth=authinfo_unavail/ /etc/pam.d/common-auth")
    let guarded = try laptop.sudo().expect("password for alice")
    guarded.type("alice-secret\n")
    #expect(try guarded.becameRoot() && !guarded.output.contains("reader"))
    try sandbox.must("sed -i s/auth=authinfo_unavail/auth=success/ /etc/pam.d/common-auth; whorl disable --yes")
    try sandbox.must(regenerateWithoutBackup)
    #expect(sandbox.text("/etc/pam.d/common-auth").contains("pam_fprintd.so max-tries=1 timeout=15"))
    #expect(try sandbox.read("/usr/share/pam-configs/whorl-fingwit") == nil && sandbox.must(Self.checksums) == before)
  }

  @Test(arguments: [
    "auth required pam_env.so\nauth sufficient pam_fprintd.so\nauth optional pam_gnome_keyring.so\nauth required pam_unix.so try_first_pass",
    "auth required pam_unix.so", "auth requisite pam_unix.so\nauth required pam_env.so",
    "auth sufficient pam_unix.so\nauth required pam_unix.so use_first_pass",
    "auth [success=1 default=ignore] pam_deny.so\nauth required pam_unix.so\nauth required pam_permit.so",
    "auth [success=1 default=ignore] pam_unix.so\nauth requisite pam_deny.so\nauth required pam_permit.so",
  ]) func `with no tool for the stacks, enable edits them, and disable puts them back`(stack: String)
    throws
  {
    try sandbox.write(stack.replacing("pam_unix.so", with: "pam_unix.so nodelay"), to: "/etc/pam.d/common-auth-pc")
    try sandbox.must("rm /usr/sbin/pam-auth-update; ln -sf common-auth-pc /etc/pam.d/common-auth")
    try laptop.setSudoStack(["auth include common-auth"])
    let before = try sandbox.must(Self.checksums)
    try sandbox.must("whorl enable --yes")
    #expect(try fingerOpensSudo() && sudoTakes("alice-secret") && !sudoTakes("wrong"))
    #expect(try sandbox.must("whorl doctor", as: "alice").contains("Nothing is wrong"))
    try sandbox.must("test -L /etc/pam.d/common-auth && whorl disable --yes")
    #expect(try sudoTakes("alice-secret") && !sudoTakes("wrong") && sandbox.must(Self.checksums) == before)
  }

  @Test func `after disable, passwd works where the module was required in its stack`() throws {
    try sandbox.must("whorl enable --yes")
    try sandbox.write("@include common-password\npassword required pam_whorl.so", to: "/etc/pam.d/passwd")
    try sandbox.must("whorl disable --yes && rm /usr/lib/*/security/pam_whorl.so")
    try sandbox.must("passwd alice", input: "a-new-secret\na-new-secret\n")
    #expect(try sudoTakes("a-new-secret"))
  }

  @Test func `where open-fprintd drives the reader, enable says so and changes nothing`() throws {
    let service = "[D-BUS Service]\nName=net.reactivated.Fprint\nExec=/bin/false\nSystemdService=open-fprintd.service"
    try sandbox.write(service, to: "/usr/share/dbus-1/system-services/net.reactivated.Fprint.service")
    let everything = Self.checksums + "; find /etc/systemd /usr/local /var/lib/whorl | sort"
    let before = try sandbox.must(everything)
    let (status, output) = try sandbox.run("whorl enable --yes")
    #expect(try status == 1 && output.contains("open-fprintd") && sandbox.must(everything) == before)
  }
}
