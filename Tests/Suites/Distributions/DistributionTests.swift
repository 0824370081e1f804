import Foundation
import Rig
import Testing
import WhorlSystem

/// Each package, from its installation to its removal, under Debian 13's builds of the distribution's own tools.
@Suite(.serialized, .needsPackages) struct DistributionTests {
  @Test func `the Debian source package builds a package that works, also beside the renamed libraries`() throws {
    let machine = try Machine(moduleFolder: nil)
    let system = machine.system
    try system.must(
      "cd /packages; dpkg -r --force-depends libgusb2; dpkg -i --force-depends libgusb2a.deb; dpkg -i whorl.deb",
      within: 90)
    #expect(try system.must("dpkg-query -W -f '${Depends}' whorl").contains("libcbor0.10"))
    try machine.enableAndEnroll()
    try machine.sudoWithFinger()

    // Link what Whorl takes from libsodium against the renamed one. A build on that release then depends on it.
    let depends = try system.must(
      """
      set -e; cd /packages; dpkg -i libsodium26.deb libsodium-dev.deb >/dev/null; cd /home/builder/whorl
      needed=$(nm -D -u /usr/libexec/whorld /usr/bin/whorl | sed -nE 's/.* U ((crypto|sodium|randombytes)_.*)/-Wl,--require-defined=\\1/p')
      echo 'int main(void) {}' | cc -x c - -o debian/whorl/usr/libexec/whorld -Wl,--no-as-needed ${needed:?} -lsodium
      dpkg-shlibdeps -O debian/whorl/usr/libexec/whorld
      """)
    #expect(depends.contains("libsodium26"))
  }

  private func fedora(selecting selection: String) throws -> Machine {
    let machine = try Machine(moduleFolder: "/usr/lib64/security")
    try machine.writeServices(["sudo", "login"]) { _ in "include system-auth" }
    try machine.writeServices(["gdm-password"]) { _ in "substack password-auth" }
    try machine.writeServices(["gdm-fingerprint"]) { _ in "substack fingerprint-auth" }
    try machine.system.write("password substack system-auth\npassword substack postlogin", to: "/etc/pam.d/passwd")
    try machine.system.must(
      "mkdir -p /etc/authselect/custom /etc/dconf/db/distro.d/locks; echo enforcing = 0 >>/etc/security/pwquality.conf; authselect select --force \(selection)"
    )
    return machine
  }

  @Test(arguments: ["local with-fingerprint with-faillock", "sssd with-mkhomedir"])
  func `on Fedora the profile keeps the features, outlasts fprintd-pam, and is taken back`(selection: String) throws {
    let machine = try fedora(selecting: selection)
    let system = machine.system
    let before = try machine.stacks()
    try system.must("rpm -i --nodeps /packages/whorl.rpm", within: 60)
    #expect(try machine.stacks() == before && system.run("systemctl is-active whorld.socket").status != 0)
    try machine.enableAndEnroll()
    #expect(try system.must("authselect current --raw").words == ["custom/with-whorl"] + selection.words.dropFirst())
    try machine.sudoWithFinger()
    try machine.expectOnlyRightPasswordOpensSudo()
    try machine.expectVaultToFollowPassword()
    let findings = try machine.doctor()
    #expect(findings.contains("Nothing is wrong"))
    try system.must("whorl enable --yes && whorl disable --yes", within: 90)
    #expect(try machine.stacks() == before && system.must("ls /etc/authselect/custom") == "")

    // This is what removing fprintd-pam does. The user also adds a feature.
    try system.must(
      "whorl enable --yes; authselect disable-feature with-fingerprint; authselect enable-feature with-pamaccess",
      within: 90)
    try system.must(
      "grep pam_whorl.so /etc/pam.d/fingerprint-auth && grep fingerprint-authentication=true /etc/authselect/dconf-db")
    try machine.sudoWithFinger()
    try system.must("rpm -e --nodeps whorl", within: 90)
    let features = selection.words.filter { $0 != "with-fingerprint" } + ["with-pamaccess"]
    #expect(try system.must("authselect current --raw").words == features && !machine.stacks().contains("whorl"))
    try machine.expectOnlyRightPasswordOpensSudo()
  }

  @Test func `on Fedora a finger does not get around a required security key`() throws {
    let machine = try fedora(selecting: "local with-pam-u2f-2fa without-pam-u2f-nouserok")
    try machine.system.must("rpm -i --nodeps /packages/whorl.rpm", within: 60)
    #expect(try machine.system.must("whorl enable --yes", within: 90).contains("A security key is required"))
    let modules = try machine.system.must("grep ^auth /etc/pam.d/system-auth").words.filter { $0.hasSuffix(".so") }
    #expect(Array(modules.drop { $0 != "pam_u2f.so" }.prefix(3)) == ["pam_u2f.so", "pam_whorl.so", "pam_unix.so"])
    #expect(try machine.system.run("grep pam_whorl.so /etc/pam.d/fingerprint-auth").status == 1)
  }

  @Test func `on Fedora a factor that the administrator has added is neither dropped nor bypassed`() throws {
    let machine = try fedora(selecting: "local")
    let system = machine.system
    func addFactor(to profile: String) throws {
      try system.must(
        "cd /etc/authselect/custom/\(profile); sed -i '2a auth required pam_u2f.so' system-auth password-auth; authselect apply-changes"
      )
    }
    try system.must("rpm -i --nodeps /packages/whorl.rpm && whorl enable --yes", within: 90)
    try addFactor(to: "with-whorl")
    let edited = try machine.stacks()
    for command in ["enable", "disable"] {
      #expect(
        try system.run("whorl \(command) --yes", within: 90).output.contains("has been edited")
          && machine.stacks() == edited)
    }

    try system.must("authselect create-profile own --base-on local && authselect select custom/own")
    try addFactor(to: "own")
    try system.must(
      "whorl enable --yes && grep pam_u2f.so /etc/pam.d/system-auth && grep pam_whorl.so /etc/pam.d/system-auth",
      within: 90)
    #expect(try system.run("grep pam_whorl.so /etc/pam.d/fingerprint-auth").status == 1)

    try system.must("echo 'session optional pam_umask.so' >>/etc/authselect/custom/own/system-auth")
    #expect(try system.run("whorl doctor").output.contains("hides a later change to custom/own"))
    try system.must("rm -r /etc/authselect/custom/own")
    #expect(try system.run("whorl disable --yes", within: 90).output.contains("sudo authselect select NAME"))
  }

  @Test func `on Fedora neither an edit to a generated file nor a full disk costs a rule`() throws {
    let machine = try fedora(selecting: "local")
    let system = machine.system
    try system.must(
      "cp -a /etc/authselect /root; mount -t tmpfs -o size=2m small /etc/authselect; cp -a /root/authselect /etc")
    try system.must("rpm -i --nodeps /packages/whorl.rpm && whorl enable --yes", within: 90)
    func expectRefusals(saying words: String) throws {
      let before = try machine.stacks()
      for command in ["enable", "disable"] {
        let result = try system.run("whorl \(command) --yes", within: 90)
        #expect(try result.status != 0 && result.output.contains(words) && machine.stacks() == before)
      }
    }
    try system.must("echo 'auth required pam_u2f.so' >>/etc/authselect/system-auth")
    try expectRefusals(saying: "system-auth is not what its authselect profile gives")
    try system.must("sed -i '$d' /etc/authselect/system-auth; cat /dev/zero >/etc/authselect/custom/.filler || true")
    try expectRefusals(saying: "No space left on device")
    try machine.expectOnlyRightPasswordOpensSudo()
    try system.must("rm /etc/authselect/custom/.filler && whorl disable --yes", within: 90)
    #expect(try system.must("ls -A /etc/authselect/custom") == "")
  }

  @Test func `on Arch enable edits system-auth, and again once a pacnew has replaced it`() throws {
    let machine = try Machine(moduleFolder: "/usr/lib/security")
    let system = machine.system
    let authRules = try #require(Files.text(checkout + "/Tests/Data/Stacks/arch")).lines.filter {
      !$0.lowercased().contains("whorl")
    }
    let otherRules = [
      "-account [success=1 default=ignore] pam_systemd_home.so", "account required pam_unix.so",
      "account optional pam_permit.so",
      "-password [success=1 default=ignore] pam_systemd_home.so",
      "password required pam_unix.so try_first_pass nullok shadow",
      "password optional pam_permit.so", "session required pam_unix.so",
    ]
    try system.write((authRules + otherRules).joined(separator: "\n"), to: "/etc/pam.d/system-auth")
    try machine.writeServices(["sudo", "login", "passwd"]) { _ in "include system-auth" }
    try machine.writeServices(["chsh"]) { _ in "required pam_unix.so" }
    try system.write("auth required pam_fprintd.so", to: "/usr/lib/pam.d/kde-fingerprint")
    try system.must(
      "cd /etc/pam.d; sed '/preauth/a auth optional pam_faildelay.so' system-auth >system-auth.pacnew; cp system-auth.pacnew /root/new"
    )
    try system.must("pacman -U --noconfirm --nodeps --nodeps /packages/whorl.pkg.tar", within: 60)
    #expect(try system.must("whorl enable --yes", within: 90).contains("system-auth.pacnew is waiting"))
    try machine.enableAndEnroll()
    try machine.sudoWithFinger()
    try machine.expectOnlyRightPasswordOpensSudo()
    try machine.expectVaultToFollowPassword()
    #expect(
      try system.must("cd /etc/pam.d; grep -l pam_whorl.so chsh kde-fingerprint system-auth*").words == [
        "kde-fingerprint", "system-auth",
      ])

    try system.must("mv /etc/pam.d/system-auth.pacnew /etc/pam.d/system-auth")
    try machine.expectOnlyRightPasswordOpensSudo()
    #expect(try machine.doctor().contains("sudo whorl enable"))
    try system.must("whorl enable --yes", within: 90)
    try machine.sudoWithFinger()
    try system.must(
      "pacman -R --noconfirm whorl && cmp /root/new /etc/pam.d/system-auth && test ! -e /etc/pam.d/kde-fingerprint",
      within: 90)
    try machine.expectOnlyRightPasswordOpensSudo()
  }

  @Test func `on openSUSE the stacks stay pam-config's, and Whorl returns after it has run`() throws {
    let machine = try Machine(moduleFolder: "/usr/lib64/security")
    let system = machine.system
    // pam-config writes each file beside its place, and renames it.
    func runPAMConfig(adding rule: String) throws {
      let stacks = [
        "auth": ["required pam_env.so", rule, "required pam_unix.so try_first_pass"],
        "account": ["required pam_unix.so try_first_pass"],
        "password": ["required pam_unix.so nullok shadow try_first_pass"],
        "session": ["required pam_unix.so try_first_pass"],
      ]
      for (kind, rules) in stacks {
        try system.write(rules.map { "\(kind)\t\($0)" }.joined(separator: "\n"), to: "/etc/pam.d/common-\(kind)-pc")
        try system.must("ln -sf common-\(kind)-pc /etc/pam.d/common-\(kind)")
      }
    }
    try runPAMConfig(adding: "sufficient pam_fprintd.so")
    try machine.writeServices(["sudo", "login", "passwd"]) { "include common-" + $0 }
    try system.must("rpm -i --nodeps /packages/whorl.rpm && grep common-auth /etc/pam.d/whorl-passcode", within: 60)
    try machine.enableAndEnroll()
    try machine.sudoWithFinger()
    try machine.expectVaultToFollowPassword()

    try runPAMConfig(adding: "optional pam_faildelay.so")
    try eventually("Whorl's return", within: 60) {
      try system.run("cd /etc/pam.d; grep -l pam_whorl.so common-*-pc; systemctl is-active whorl-pam-config").output
        .words
        == ["common-auth-pc", "common-password-pc", "inactive"]
    }
    try machine.sudoWithFinger()
    try machine.expectOnlyRightPasswordOpensSudo()

    // Remove the package while the watch's `whorl enable` is at the step that starts the watch.
    let watch = "whorl-pam-config.path"
    let step = "touch /run/refreshing; while :; do systemctl enable --now --no-reload \(watch); done"
    try system.must("mkdir /run/systemd/system/whorl-pam-config.service.d")
    try system.write(
      "[Service]\nExecStart=\nExecStart=/bin/sh -c '\(step)'\n",
      to: "/run/systemd/system/whorl-pam-config.service.d/step.conf")
    try system.must("systemctl daemon-reload && systemctl restart --no-block whorl-pam-config")
    try system.must("until [ -e /run/refreshing ]; do sleep 0.1; done; rpm -e --nodeps whorl", within: 90)
    #expect(try system.run("systemctl is-active \(watch) whorl-pam-config").output.words == ["inactive", "inactive"])
    #expect(try system.must("find /etc/systemd/system -name \(watch)") == "")
    let after = try machine.stacks()
    try runPAMConfig(adding: "optional pam_faildelay.so")
    #expect(try after == machine.stacks() && after.contains("common-auth -> common-auth-pc"))
  }
}
