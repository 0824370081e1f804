import Rig
import Testing
import WhorlCLI
import WhorlPAMStacks
import WhorlSystem

/// Particular stacks: those that Whorl ships or advises, and regression cases.
final class StackTests {
  private let folder: String
  private var folders: PAMFolders { PAMFolders(paths: [folder], isDebian: true) }

  init() throws { folder = try Files.makeTemporaryFolder() }
  deinit { try? Files.removeTree(folder) }

  @discardableResult private func stack(_ text: String, of service: String = "sudo") throws -> PAMStack {
    try stack(Array(text.utf8), of: service)
  }

  private func stack(_ bytes: [UInt8], of service: String = "sudo") throws -> PAMStack {
    try Files.write(bytes, to: folder + "/" + service, synced: false)
    return PAMStack(of: service, in: folders)
  }

  private func removal() throws -> Removal {
    try Removal(from: folders.services.map { PAMStack(of: $0, in: folders) }, in: folders)
  }

  private func withoutWhorl(_ text: String, of service: String = "sudo") throws -> String {
    try stack(text, of: service)
    let file = try removal().files.first { $0.path.lastPathComponent == service }
    return String(decoding: file?.bytes ?? [], as: UTF8.self)
  }

  @Test(arguments: ["fedora", "arch"]) func `enable finds the right place in Fedora's and Arch's stacks`(
    name: String
  ) throws {
    let text = try #require(Files.text("\(checkout)/Tests/Data/Stacks/\(name)"))
    let shipped = try stack(text)
    #expect(shipped.placementProblem == nil && shipped.wayAroundPassword == nil && shipped.admitsPasswordAlone)
    try stack(text.lines.filter { !$0.contains("pam_whorl.so") }.joined(separator: "\n"))
    #expect(Advice(for: folders).files.first?.rules.map(\.spelling) == shipped.rules.map(\.spelling))
  }

  @Test func `enable never advises pam_permit after a module that can abstain`() throws {
    for line in ["required pam_sss.so ignore_unknown_user", "requisite pam_krb5.so", "optional pam_unix.so"] {
      try stack("auth " + line)
      #expect(try #require(Advice(for: folders).files.first).rules.map(\.module).last != "pam_permit.so")
    }
    try stack("auth required pam_unix.so")
    #expect(Advice(for: folders).files.first?.rules.map(\.module).last == "pam_permit.so")
  }

  @Test func `enable keeps a required pam_fprintd's factor, and a guard above one that is not required`() throws {
    try stack("auth required pam_unix.so\nauth required pam_fprintd.so")
    #expect(Advice(for: folders).files.first?.rules.map(\.module) == ["pam_unix.so", "pam_whorl.so"])
    try stack(
      "auth [authinfo_unavail=1 default=ignore] pam_fingwit.so\nauth sufficient pam_fprintd.so\nauth required pam_unix.so"
    )
    let modules = Advice(for: folders).files.first?.rules.map(\.module)
    #expect(modules?.prefix(3) == ["pam_fingwit.so", "pam_whorl.so", "pam_unix.so"])
  }

  /// The service has the shape of GDM's stack for smart cards.
  @Test func `enable accepts a service that jumps over the shared stack as a substack`() throws {
    try stack(Sandbox.debianStack, of: "with")
    try stack(
      "auth [success=1 default=ignore] pam_unix.so\nauth requisite pam_deny.so\nauth required pam_permit.so",
      of: "without")
    let card =
      "auth [success=2 default=ignore] pam_sss.so try_cert_auth\nauth substack %\nauth requisite pam_nologin.so\n"
    let stacks = try ["without", "with"].map {
      try stack(card.replacing("%", with: $0) + "auth optional pam_gnome_keyring.so")
    }
    #expect(StackChange(from: stacks[0], to: stacks[1]).isSafeToEnable)
  }

  @Test func `a module that can stand in for the password is named`() throws {
    let lines = Sandbox.debianStack.replacing("pam_whorl.so", with: "pam_u2f.so")
    #expect(try stack(lines).wayAroundPassword == "pam_u2f.so" && stack(Sandbox.debianStack).wayAroundPassword == nil)
  }

  @Test func `an edit changes only Whorl's words`() throws {
    let comment = Array("# caf".utf8) + [0xE9, 0x0D, 0x0A]
    let rest = Array("\t# mine\n\nauth  required  pam_unix.so".utf8)
    let fprintd = comment + "-Auth\tsufficient \\\n  pam_fprintd.so \\\n timeout=9".utf8 + rest
    let enabled = try #require(try stack(fprintd).files.first).replacingFprintd(at: "")
    #expect(enabled.bytes == comment + "-Auth\tsufficient \\\n  pam_whorl.so \\\n timeout=9".utf8 + rest)
    _ = try stack(enabled.bytes)
    #expect(try removal().files.map(\.bytes) == [comment + "-Auth\tsufficient \\\n  pam_deny.so".utf8 + rest])
  }

  @Test func `taking Whorl out neither opens a stack nor shuts the password out`() throws {
    try stack(Sandbox.debianStack, of: "common-auth")
    for control in ["required", "REQUISITE", "[success=ok default=die]"] {
      let text = try withoutWhorl("@include common-auth\nauth \(control) \\\n pam_whorl.so mode=finger-only\n")
      #expect(text == "@include common-auth\nauth [default=ignore] \\\n pam_deny.so\n")
      #expect(try removal().warnings == ["sudo will no longer require a finger beside the password."])
    }
    for mistake in [
      "requried pam_whorl.so", "requisite pam_whorl.so mode=finger_onyl", "required pam_whorl.so debug mode=auto\r",
    ] {
      #expect(
        try withoutWhorl("auth \(mistake)\n@include common-auth")
          == "auth [default=ignore] pam_deny.so\n@include common-auth")
    }
    let jumping = "auth [success=1 default=ignore] pam_whorl.so\nauth requisite pam_deny.so\nauth required pam_unix.so"
    #expect(try withoutWhorl(jumping) == jumping.replacing("pam_whorl", with: "pam_permit"))
    // The finger stood in for the one-time password, so without Whorl that password is required again.
    let standIn = jumping.replacing("requisite pam_deny", with: "required pam_oath")
    #expect(try withoutWhorl(standIn) == standIn.replacing("pam_whorl", with: "pam_deny"))
    let fingerOnly = "auth required pam_whorl.so\nauth required pam_permit.so\n"
    #expect(try withoutWhorl(fingerOnly, of: "gdm-fingerprint") == fingerOnly.replacing("pam_whorl", with: "pam_deny"))
  }

  @Test(arguments: [
    "auth required pam_whorl.so", "auth required pam_whorl.so\nauth required pam_u2f.so",
    "auth required pam_whorl.so\nauth sufficient pam_unix.so\nauth required pam_permit.so",
    "auth sufficient pam_whorl.so\nauth required pam_unix.so use_first_pass",
    "auth required pam_unix.so\nauth required pam_whorl.so \\\n\nauth optional pam_env.so",
    "auth required pam_whorl.so\n@include missing",
  ]) func `where sudo cannot do without the module, removal stops and names the file`(text: String) throws {
    try stack(text)
    let error = #expect(throws: (any Error).self) { try removal() }
    #expect("\(String(describing: error))".contains(folder + "/sudo, line "))
  }

  @Test(arguments: [
    "auth optional pam_env.so \\\n# why\nauth required pam_unix.so", "auth optional pam_env.so \\",
    "#" + String(repeating: "-", count: 1022) + "auth required pam_unix.so", "auth optional\0 pam_env.so",
    "auth include broken", "@include missing", "auth include", "auth [success=4294967297] pam_env.so",
  ]) func `a stack that cannot be evaluated is not edited, and gets neither a finger nor the kept password`(
    text: String
  ) throws {
    try stack(text, of: "broken")
    let stack = try stack("auth sufficient pam_whorl.so\nauth substack broken\nauth required pam_unix.so")
    let placement = FingerPlacement(in: stack)
    #expect(stack.problem?.text.hasPrefix(folder) == true && !stack.isSafeForKeptPassword)
    #expect(placement.modes(usual: .together) == (.passwordOnly, .passwordOnly) && !placement.mayOpenByFingerAlone)
    #expect((try? removal())?.files.isEmpty != false && Advice(for: folders).files.isEmpty)
  }

  @Test func `a rule that such a stack can do without stays in place, and removal says so`() throws {
    try stack("auth sufficient pam_whorl.so\nauth required pam_unix.so\n@include missing")
    #expect(try removal().warnings == ["\(folder)/sudo cannot be evaluated, so its rule for pam_whorl.so stays."])
  }

  @Test func `a kept password goes only where a match leads to a keyring and to no password check`() throws {
    func login(_ text: String, shared: String) throws -> PAMStack {
      try stack(shared, of: "shared")
      return try stack(text + "\n-auth optional pam_kwallet5.so", of: "login")
    }
    let fedora = try #require(Files.text("\(checkout)/Tests/Data/Stacks/fedora"))
    let arch = try #require(Files.text("\(checkout)/Tests/Data/Stacks/arch"))
    let debian = Sandbox.debianStack
    #expect(try login("@include shared", shared: debian).opensKeyringAfterMatch)
    #expect(
      try login("@include shared", shared: debian + "\nauth required pam_ecryptfs.so unwrap").opensKeyringAfterMatch)
    #expect(try login("auth include shared", shared: arch).opensKeyringAfterMatch)
    #expect(try login("auth substack shared", shared: fedora).opensKeyringAfterMatch)
    #expect(try !login("auth include shared", shared: fedora).opensKeyringAfterMatch)
    #expect(try !login("auth substack shared\nauth required pam_unix.so", shared: fedora).isSafeForKeptPassword)
    #expect(try !login("auth required pam_whorl.so\n@include shared", shared: debian).isSafeForKeptPassword)
  }

  @Test func `the kept password is withheld even if a module must answer in two ways for it to be checked`() throws {
    let rules = [
      "auth [success=ignore default=die] pam_access.so", "auth required pam_whorl.so",
      "auth [success=done default=ignore] pam_access.so", "auth required pam_unix.so",
    ]
    #expect(try !stack(rules.joined(separator: "\n"), of: "login").isSafeForKeptPassword)
  }

  @Test func `a finger alone does not open a stack that refuses when an unknown module answers in two ways`() throws {
    func opens(withSecond control: String) throws -> Bool {
      let rules = [
        "auth [success=1 default=ignore] pam_other.so", "auth \(control) pam_other.so", "auth sufficient pam_whorl.so",
        "auth required pam_unix.so",
      ]
      return try FingerPlacement(in: stack(rules.joined(separator: "\n"))).opensByFingerAlone { _ in .success }
    }
    #expect(try opens(withSecond: "optional"))
    #expect(try !opens(withSecond: "[success=die default=ignore]"))
  }

  @Test func `a long stack, with faillock, a directory and three keyrings, still gets the kept password`() throws {
    let skipsOne = "[default=1 ignore=ignore success=ok]"
    let shared = [
      "required pam_faillock.so preauth", "[success=done default=ignore] pam_whorl.so", "sufficient pam_u2f.so cue",
      skipsOne + " pam_usertype.so isregular", skipsOne + " pam_localuser.so", "sufficient pam_unix.so nullok",
      skipsOne + " pam_usertype.so isregular", "sufficient pam_sss.so", "required pam_faillock.so authfail",
      "optional pam_gnome_keyring.so only_if=login", "required pam_deny.so",
    ]
    let login = [
      "[success=done ignore=ignore default=bad] pam_selinux_permit.so", "substack shared",
      "optional pam_gnome_keyring.so", "optional pam_kwallet5.so", "optional pam_kwallet.so",
    ]
    try stack(shared.map { "auth \($0)\n" }.joined(), of: "shared")
    #expect(try stack(login.map { "auth \($0)\n" }.joined(), of: "login").opensKeyringAfterMatch)
  }

  @Test func `a user whom a jump spares the required finger is asked for the password as usual`() throws {
    try stack(Sandbox.debianStack, of: "common-auth")
    let required = "auth required pam_whorl.so\n@include common-auth"
    #expect(try FingerPlacement(in: stack(required)).modes(usual: .together).beforePassword == .fingerOnly)
    let guarded = try stack("auth [success=1 default=ignore] pam_succeed_if.so user notingroup mfa\n" + required)
    #expect(FingerPlacement(in: guarded).modes(usual: .together).beforePassword == .together)
  }

  @Test func `only a stack that always checks the password takes a finger while the password is due`() throws {
    try stack(Sandbox.debianStack, of: "common-auth")
    func isOnlySecondFactor(_ text: String) throws -> Bool { FingerPlacement(in: try stack(text)).isOnlySecondFactor }
    #expect(try isOnlySecondFactor("@include common-auth\nauth required pam_whorl.so"))
    #expect(try isOnlySecondFactor("auth required pam_fprintd.so\n@include common-auth"))
    #expect(try !isOnlySecondFactor("@include common-auth\nauth required pam_oath.so"))
    #expect(try !isOnlySecondFactor("auth required pam_whorl.so\nauth required pam_exec.so /bin/guard"))
    #expect(try isOnlySecondFactor("auth required pam_whorl.so\nauth required pam_radius_auth.so"))
    #expect(try isOnlySecondFactor("auth required pam_whorl.so\nauth required pam_sss.so"))
    let standIn = "auth sufficient pam_whorl.so mode=finger-only\n"
    #expect(try !isOnlySecondFactor(standIn + "@include common-auth\nauth required pam_whorl.so"))
  }
}
