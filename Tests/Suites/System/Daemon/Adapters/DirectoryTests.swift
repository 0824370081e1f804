import Foundation
import Rig
import Testing
import WhorlSystem

/// Accounts that a real LDAP server keeps, through nslcd and through sssd.
@Suite(.sandboxed) struct DirectoryTests {
  private static let base = "dc=example,dc=org"

  private func startServer(in sandbox: Sandbox) throws {
    let schemas = ["core", "cosine", "nis"].map { "include /etc/ldap/schema/\($0).schema\n" }.joined()
    let settings = """
      modulepath /usr/lib/ldap
      moduleload back_mdb
      moduleload ppolicy
      database mdb
      suffix \(Self.base)
      rootdn cn=admin,\(Self.base)
      rootpw admin
      directory /run/ldap
      access to attrs=userPassword by self =xw by anonymous auth
      access to * by * read
      overlay ppolicy
      ppolicy_default cn=policy,\(Self.base)
      """
    try sandbox.write(schemas + settings, to: "/run/ldap/slapd.conf")
    let entries = """
      dn: \(Self.base)
      objectClass: domain

      dn: cn=policy,\(Self.base)
      objectClass: device
      objectClass: pwdPolicy
      pwdAttribute: userPassword
      pwdLockout: TRUE

      dn: cn=carol,\(Self.base)
      objectClass: posixGroup
      gidNumber: 4003

      dn: uid=carol,\(Self.base)
      objectClass: account
      objectClass: posixAccount
      objectClass: shadowAccount
      cn: Carol
      uidNumber: 4003
      gidNumber: 4003
      homeDirectory: /home/carol
      userPassword: carol-secret

      """
    try sandbox.must("ip link set lo up; ln -s /run/ldap /run/slapd; echo 'carol ALL=(ALL) ALL' >>/etc/sudoers")
    try sandbox.start("exec slapd -f /run/ldap/slapd.conf -h ldap://127.0.0.1 -d none").expect("slapd starting")
    try sandbox.must(Self.modify + " -a", input: entries)
  }

  private static let modify = "ldapmodify -x -H ldap://127.0.0.1 -D cn=admin,\(base) -w admin"

  private func changePassword(to password: String, in sandbox: Sandbox) throws {
    let entry = "dn: uid=carol,\(Self.base)\nchangetype: modify\nreplace: userPassword\nuserPassword: \(password)\n"
    try sandbox.must(Self.modify, input: entry)
  }

  /// `strict` adds what the manual advises, so that the client's account check sees the server's lock.
  private func laptop(client: String, strict: Bool = false) throws -> Laptop {
    let sandbox = try Sandbox()
    try startServer(in: sandbox)
    let service: Program
    if client == "ldap" {
      let filter = strict ? "pam_authz_search (&(uid=$username)(!(pwdAccountLockedTime=*)))" : ""
      try sandbox.write("uri ldap://127.0.0.1\nbase \(Self.base)\n" + filter, to: "/etc/nslcd.conf", mode: 0o600)
      service = try sandbox.start("mkdir -p /run/nslcd; exec nslcd --nofork")
    } else {
      let settings = """
        [sssd]
        services = nss, pam
        domains = example
        [domain/example]
        id_provider = ldap
        ldap_uri = ldap://127.0.0.1
        ldap_search_base = \(Self.base)
        ldap_auth_disable_tls_never_use_in_production = true
        \(strict ? "access_provider = ldap\nldap_access_order = ppolicy\nldap_pwdlockout_dn = cn=policy," + Self.base : "")
        """
      try sandbox.write(settings, to: "/etc/sssd/sssd.conf", mode: 0o600)
      service = try sandbox.start(
        "mkdir -p /var/log/sssd; cd /var/lib; mkdir -p sss/db sss/mc sss/pubconf sss/pipes/private; exec sssd -i")
    }
    try sandbox.write(
      ["passwd", "group", "shadow"].map { "\($0): files \(client)\n" }.joined(), to: "/etc/nsswitch.conf")
    try eventually("carol's account; its service said:\n\(service.output)", within: 90) {
      guard service.status == nil else { throw RigError("the service has ended:\n" + service.output) }
      return try sandbox.run("id carol").status == 0
    }

    let laptop = try Laptop(.verifying, in: sandbox, enrolled: false)
    try laptop.setStack(
      "auth [success=3 conv_err=die default=ignore] pam_whorl.so",
      "auth [success=2 default=ignore] pam_unix.so nodelay",
      "auth [success=1 default=ignore] pam_\(client).so use_first_pass", "auth requisite pam_deny.so",
      "auth required pam_permit.so")
    try laptop.setStack(
      "account required pam_unix.so", "account [user_unknown=ignore success=ok default=bad] pam_\(client).so",
      of: "common-account")
    try laptop.setStack("@include common-auth", of: "swaylock")
    try laptop.enroll("carol")
    return laptop
  }

  @Test(arguments: ["ldap", "sss"]) func `a directory's user gets the finger, and lifts the lock with the password`(
    client: String
  ) throws {
    let laptop = try laptop(client: client)
    var sudo = try laptop.sudo(as: "carol").expect(invitation)
    try laptop.reader.touch("carol")
    #expect(try sudo.becameRoot())
    try laptop.lockOut("carol")
    sudo = try laptop.sudo(as: "carol").expect("Too many misses")
    sudo.type("carol-secret\n")
    #expect(try sudo.becameRoot())
    try eventually("the lock being lifted") { try laptop.obstacle(of: "carol") == nil }
  }

  @Test func `a directory's password opens the vault, and after a change there the previous one does so once`() throws {
    let laptop = try laptop(client: "ldap")
    let sandbox = laptop.sandbox
    try sandbox.openVault(of: "carol")
    try sandbox.must("printf kept | whorl secret set key --access none", as: "carol")
    try changePassword(to: "second", in: sandbox)
    try laptop.reboot()
    try sandbox.openVault(of: "carol", typing: "second", "carol-secret")

    // An open vault is wrapped again under any new password that the daemon checks.
    try changePassword(to: "third", in: sandbox)
    try sandbox.must("whorl unlock", as: "carol", input: "third\n")
    try laptop.reboot()
    try sandbox.must("sudo -S true", as: "carol", input: "third\n")
    try eventually("the vault opening") { try sandbox.run("whorl secret get key", as: "carol").output == "kept" }
  }

  @Test func `a PIN, a password that may end in a code, and an answer that works once never protect the vault`() throws
  {
    let laptop = try laptop(client: "ldap")
    let sandbox = laptop.sandbox
    func expectPassphrase(after answers: String...) throws {
      let typed = (answers + ["phrase", "phrase"]).map { $0 + "\n" }.joined()
      #expect(try sandbox.must("whorl vault open", as: "carol", input: typed).contains("needs a passphrase"))
      #expect(try laptop.status(of: "carol")["vaultKey"] as? String == "passphrase")
      try sandbox.must("rm -r /var/lib/whorl/vault")
    }
    try sandbox.openVault(of: "carol")
    try sandbox.must("printf kept | whorl secret set key --access none", as: "carol")
    try changePassword(to: "secret755224", in: sandbox)
    try laptop.reboot()
    try expectPassphrase(after: "secret755224", "carol-secret")

    try changePassword(to: "4821", in: sandbox)
    try expectPassphrase(after: "4821")

    try changePassword(to: "token", in: sandbox)
    try laptop.setStack(
      "auth requisite pam_ldap.so", "auth required pam_exec.so quiet /bin/mkdir /run/token-is-spent",
      "@include common-account", of: "whorl-passcode")
    try expectPassphrase(after: "token")
  }

  @Test func `passwd carries the vault over only if the directory has taken the change`() throws {
    let laptop = try laptop(client: "ldap")
    let sandbox = laptop.sandbox
    try sandbox.openVault(of: "carol")
    try sandbox.must("printf kept | whorl secret set key --access none", as: "carol")
    try laptop.setStack("password required pam_ldap.so", "password optional pam_whorl.so", of: "passwd")
    #expect(try sandbox.run("passwd", as: "carol", input: "carol-secret\npass202601\npass202601\n").status == 0)

    let policy = "dn: cn=policy,\(Self.base)\nchangetype: modify\nadd: pwdAllowUserChange\npwdAllowUserChange: FALSE\n"
    try sandbox.must(Self.modify, input: policy)
    #expect(try sandbox.run("passwd", as: "carol", input: "pass202601\nrefused\nrefused\n").status != 0)
    try laptop.reboot()
    try sandbox.openVault(of: "carol", typing: "pass202601")
    #expect(try sandbox.must("whorl secret get key", as: "carol") == "kept")
  }

  @Test(arguments: ["ldap", "sss"], [false, true])
  func `a lock in the directory stops the password, and stops the finger only where the account check sees it`(
    client: String, strict: Bool
  ) throws {
    let laptop = try laptop(client: client, strict: strict)
    let lock =
      "dn: uid=carol,\(Self.base)\nchangetype: modify\nadd: pwdAccountLockedTime\npwdAccountLockedTime: 000001010000Z\n"
    try laptop.sandbox.must(Self.modify, input: lock)
    #expect(try laptop.sandbox.run("whorl unlock", as: "carol", input: "carol-secret\n").status == 3)
    #expect(try laptop.sandbox.run("whorl doctor --json --user carol").output.contains("account-refused") == strict)

    // Use a locker, which makes no account check of its own, so that only the daemon's check can refuse.
    let locker = try laptop.pam("swaylock", user: "carol", "--answer ''")
    try eventually("the locker's verdict") {
      laptop.reader.sendIfOpen("SCAN carol")
      usleep(900_000)
      return locker.status != nil
    }
    #expect(try (locker.result() == "PAM_SUCCESS") == !strict)
    guard !strict else { return }
    try laptop.sandbox.must("whorl lock --user carol")
    #expect(try laptop.sandbox.run("whorl unlock", as: "carol", input: "carol-secret\n").status == 3)
    #expect(try laptop.obstacle(of: "carol") == "lockedOnRequest")
  }

  @Test(arguments: ["/etc/shadow", "/etc/passwd"]) func `a local account with no usable hash gets no finger`(
    file: String
  )
    throws
  {
    let laptop = try Laptop(nil)
    for hash in ["", "*", "*LK*", "!", "!*", "!$6$x$y"] {
      try laptop.sandbox.must("sed -i 's/^alice:[^:]*:/alice:\(hash):/' \(file)")
      #expect(try laptop.obstacle() == "passcodeNotSet", "\(hash)")
    }
    try laptop.sandbox.must("sed -i /^alice:/d /etc/shadow; sed -i 's/^alice:[^:]*:/alice:*:/' /etc/passwd")
    #expect(try laptop.obstacle() == "passcodeNotSet")
  }
}
