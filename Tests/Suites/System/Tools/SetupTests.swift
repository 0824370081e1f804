import Foundation
import Rig
import Testing
import WhorlSystem

/// `whorl doctor`, and the parts of an installation that need no running systemd.
@Suite(.sandboxed) struct SetupTests {
  private func findings(_ sandbox: Sandbox, _ prefix: String = "") throws -> [String] {
    let output = try sandbox.run(prefix + " whorl doctor --json", as: "alice").output
    let findings = try #require(
      (JSONSerialization.jsonObject(with: Data(output.utf8)) as? [String: [[String: String]]])?["findings"])
    #expect(!output.contains("alice") && findings.allSatisfy { $0["fix"]?.isEmpty == false })
    #expect(findings.allSatisfy { $0["link"] == "file:///usr/share/whorl/manual/troubleshooting.md#\($0["id"] ?? "")" })
    #expect(!sandbox.text("/usr/share/whorl/manual/troubleshooting.md").isEmpty)
    return findings.compactMap { $0["id"] }
  }

  @Test func `doctor finds each fault, and names no user`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    #expect(try findings(sandbox) == ["daemon-down"])
    let laptop = try Laptop(nil, in: sandbox, enrolled: false)
    #expect(try findings(sandbox) == ["no-prints"])
    try sandbox.must("whorl sim enrolled on --user alice")
    #expect(try sandbox.must("whorl doctor", as: "alice").contains("Nothing is wrong"))
    #expect(try findings(sandbox, "SSH_CONNECTION=x") == ["not-present"])
    try logind.change { $0.lidIsShut = true }
    #expect(try findings(sandbox) == ["lid-shut"])
    try logind.change { $0.lidIsShut = false }
    try sandbox.must("whorl lock --user alice; echo junk >/var/lib/fprint/alice/virtual_device_storage/0/1")
    #expect(try findings(sandbox) == ["warning", "locked-out"])
    try sandbox.must("whorl unlock --user alice; whorl delete left-thumb --user alice")

    let whorl = "auth [success=done conv_err=die default=ignore] pam_whorl.so"
    let unix = "auth required pam_unix.so"
    let stacks = [
      ([unix], "module-missing"), ([unix, whorl], "module-misplaced"),
      (["auth sufficient pam_whorl.so", unix], "module-misplaced"),
      ([whorl, "auth required pam_faillock.so preauth", unix], "module-misplaced"),
      ([whorl, "auth sufficient pam_u2f.so", unix], "passcode-without-password"),
      ([whorl + " mode=finger-frist", unix], "module-option"),
    ]
    for (lines, finding) in stacks {
      try laptop.setStack(lines.joined(separator: "\n"))
      #expect(try findings(sandbox) == [finding])
    }
    try laptop.setStack("auth sufficient pam_unix.so", "auth sufficient pam_whorl.so", "auth required pam_deny.so")
    #expect(try findings(sandbox) == [])

    try sandbox.must("whorl sim unplug; mount -t tmpfs -o mode=755 tmpfs /sys")
    #expect(try findings(sandbox) == ["no-reader"])
    for (file, text) in [("idVendor", "04e8"), ("idProduct", "730b")] {
      try sandbox.write(text, to: "/sys/bus/usb/devices/1-1/" + file)
    }
    _ = try sandbox.start("cp /bin/sleep /run/fprintd; exec /run/fprintd 60").process(named: "fprintd")
    #expect(try findings(sandbox) == ["fprintd-running", "unsupported-reader"])
    #expect(try sandbox.run("whorl doctor").output.contains("04e8:730b"))
  }

  @Test(arguments: ["", "deny=1 dir=/run/tally silent"])
  func `doctor knows why sudo refuses a matching finger, and its fix works`(options: String) throws {
    let laptop = try Laptop()
    let sandbox = laptop.sandbox
    try sandbox.must("mkdir -p /run/faillock /run/tally; echo nodelay >>/etc/security/faillock.conf")
    try laptop.setStack(
      "auth required pam_faillock.so preauth " + options,
      "auth [success=done conv_err=die default=ignore] pam_whorl.so",
      "auth sufficient pam_unix.so nodelay", "auth [default=die] pam_faillock.so authfail " + options)
    func fingerOpensSudo() throws -> Bool {
      let sudo = try laptop.sudo()
      try eventually("a word on the reader") {
        sudo.output.contains(invitation) || sudo.output.contains("This account")
      }
      if sudo.output.contains(invitation) { try laptop.reader.touch("alice") } else { sudo.type("\u{3}") }
      return try sudo.becameRoot()
    }
    func applyFix() throws {
      let fix = try #require(try sandbox.run("whorl doctor", as: "alice").output.components(separatedBy: "Fix: ").last)
      try sandbox.must("USER=alice; " + fix)
    }
    for _ in 0..<(options.isEmpty ? 3 : 1) {
      #expect(try findings(sandbox) == [])
      _ = try laptop.pam("sudo", as: "root", "--answer wrong").result()
    }
    #expect(try findings(sandbox) == ["account-locked"] && !fingerOpensSudo())
    try applyFix()
    #expect(try findings(sandbox) == [] && fingerOpensSudo())

    try sandbox.must("chage -E 1 alice")
    #expect(try findings(sandbox) == ["account-expired"] && !fingerOpensSudo())
    try applyFix()
    #expect(try findings(sandbox) == [] && fingerOpensSudo())
  }

  @Test func `enable leaves a hand-edited stack alone, and edits it where there is no pam-auth-update`() throws {
    let sandbox = try Sandbox()
    try sandbox.write("auth sufficient pam_unix.so\nauth required pam_deny.so", to: "/etc/pam.d/common-auth")
    let state = "find /etc/pam.d /etc/systemd /usr/local/share ! -type d | sort | xargs sha256sum; ls /usr/local/share"
    let before = try sandbox.run(state).output
    #expect(try sandbox.run("whorl enable").status == 2 && sandbox.run("whorl enable --yes", as: "alice").status == 1)
    let line = "auth [success=done conv_err=die default=ignore] pam_whorl.so"
    let refused = try sandbox.run("whorl enable --yes")
    #expect(
      try refused.status == 1 && refused.output.contains("edited by hand") && refused.output.contains(line)
        && sandbox.run(state).output == before)

    try sandbox.must("rm /usr/sbin/pam-auth-update")
    try sandbox.must("whorl enable --yes")
    #expect(sandbox.text("/etc/pam.d/common-auth").contains("pam_whorl.so"))
    try sandbox.write(line, to: "/etc/pam.d/org.example.locker")
    try sandbox.must("whorl disable --yes")
    try sandbox.must("grep pam_deny.so /etc/pam.d/org.example.locker && rm /etc/pam.d/org.example.locker")
    #expect(try sandbox.run(state).output == before)
  }

  @Test func `a damaged record of enable is named, and disable still takes Whorl out`() throws {
    let sandbox = try Sandbox()
    let record = "/var/lib/whorl/enabled"
    try sandbox.must("rm /usr/sbin/pam-auth-update; whorl enable --yes")
    let whole = try #require(sandbox.read(record))
    var flips = Seeded(1)
    for index in whole.indices {
      var flipped = whole
      flipped[index] ^= UInt8(1 + flips.below(255))
      for bytes in [Array(whole.prefix(index)), flipped] {
        try sandbox.write(bytes, to: record)
        let refused = try sandbox.run("whorl enable --yes")
        #expect(refused.status == 1 && refused.output.contains(record) && sandbox.read(record) == bytes)
      }
    }
    #expect(try sandbox.must("whorl disable --yes").contains("systemctl unmask fprintd.service"))
    #expect(try sandbox.run("grep -rs whorl /etc/pam.d/common-auth /usr/local/share/dbus-1").output == "")
    try sandbox.must("whorl enable --yes")
  }

  @Test func `a failed enable that cannot be undone says so, and disable finishes the job`() throws {
    let sandbox = try Sandbox()
    let failing = "#!/bin/sh\ncase $1 in enable|unmask) echo no room; exit 1;; esac\nexec /usr/bin/systemctl \"$@\""
    try sandbox.write(failing, to: "/usr/local/bin/systemctl", mode: 0o755)
    let (status, output) = try sandbox.run("whorl enable --yes")
    #expect(status == 1 && output.contains("no room") && output.contains("whorl disable") && !output.contains("undone"))
    try sandbox.must("rm /usr/local/bin/systemctl; test -L /etc/systemd/system/fprintd.service")
    try sandbox.must("whorl disable --yes && test ! -L /etc/systemd/system/fprintd.service")
  }

  @Test func `doctor notices a change that the copy of KDE's stack hides, and enable takes it over`() throws {
    let sandbox = try Sandbox()
    let copy = "/etc/pam.d/kde-fingerprint"
    let vendor = "/usr/lib/pam.d/kde-fingerprint"
    try sandbox.write("auth required pam_fprintd.so", to: vendor)
    try sandbox.must("DEBIAN_FRONTEND=noninteractive pam-auth-update --force --package; whorl enable --yes")
    #expect(try !findings(sandbox).contains("stack-outdated"))

    try sandbox.must("sed -i '1i auth requisite pam_nologin.so' \(vendor)")
    #expect(try findings(sandbox).contains("stack-outdated"))
    try sandbox.must("whorl enable --yes")
    #expect(try !findings(sandbox).contains("stack-outdated"))
    #expect(sandbox.text(copy).words == "auth requisite pam_nologin.so auth required pam_whorl.so".words)
    try sandbox.must("whorl disable --yes && test ! -e \(copy) && whorl enable --yes")

    try sandbox.must("echo auth optional pam_env.so >>\(copy)")
    #expect(try !findings(sandbox).contains("stack-outdated"))
    try sandbox.must("sed -i 1d \(vendor)")
    #expect(try sandbox.must("whorl enable --yes").contains("edited by hand") && sandbox.text(copy).contains("pam_env"))
  }

  @Test func `uninstall removes every file that install made`() throws {
    let folder = "/tmp/whorl-install." + randomBytes(6).hexadecimal
    defer { _ = Subprocess.run(["rm", "-rf", folder]) }
    func files(after target: String) -> [String] {
      #expect(
        Subprocess.run([
          "make", "-C", checkout, target, "DESTDIR=" + folder, "PREFIX=/opt/w", "BUILD=" + executablePath.parentFolder,
        ]).status == 0)
      return Subprocess.run(["find", folder, "-type", "f"]).output.words
    }
    #expect(files(after: "install").contains(folder + "/opt/w/libexec/whorld"))
    #expect(
      Files.text(folder + "/opt/w/lib/systemd/system/whorld.service")?.contains("ExecStart=/opt/w/libexec/whorld")
        == true)
    #expect(files(after: "uninstall") == [])
  }

  @Test func `each shell completes a finger's name`() throws {
    let sandbox = try Sandbox()
    let shells = [
      "bash --rcfile /usr/share/bash-completion/completions/whorl -i", "fish -C 'set fish_greeting'",
      "echo 'autoload compinit; compinit -u' >~/.zshrc; zsh",
    ]
    for command in shells {
      let shell = try sandbox.start(command, as: "alice", onTerminal: true)
      shell.type("echo $status$?-up\n".replacingOccurrences(of: command.hasPrefix("fish") ? "$?" : "$status", with: ""))
      try shell.expect("0-up").type("whorl enroll left-ri\t")
      try shell.expect("ng-finger")
    }
  }

  @Test func `under a generated pseudo-locale every message is translated`() throws {
    let laptop = try Laptop(nil)
    try #require(Subprocess.run(["make", "-C", checkout, "pot"]).status == 0)
    try laptop.sandbox.write(try #require(try Files.read(checkout + "/dist/whorl.pot")), to: "/run/whorl.pot")
    try laptop.sandbox.must(
      """
      set -e; localedef -i eo -f UTF-8 eo; mkdir -p /usr/share/locale/eo/LC_MESSAGES
      msgen /run/whorl.pot | msgfilter --keep-header sed 's/.*/«&»/' | msgfmt -o /usr/share/locale/eo/LC_MESSAGES/whorl.mo -
      """)
    let commands = try laptop.sandbox.must("whorl --help").lines.filter { $0.hasPrefix("  ") }.map {
      "whorl \($0.words[0]) --help"
    }
    let others = [
      "whorl --help", "whorl status", "whorl lock", "whorl verify", "whorl nonsense", "whorl secret get x",
      "/usr/libexec/whorld --help",
    ]
    for command in commands + others {
      let lines = try laptop.sandbox.run("LANG=eo " + command, as: "alice").output.lines.filter { !$0.trimmed.isEmpty }
      #expect(!lines.isEmpty && lines.allSatisfy { $0.contains("«") }, "\(lines)")
    }
    try laptop.terminal("LANG=eo sudo id").expect("«The fingerprint is locked")

    // xgettext finds only plain literals, so nothing else may be given to `tr`.
    let calls = Subprocess.run([
      "grep", "-rhzoP", #"(?<![\w.])(?<!func )tr\(\s*+(?!"(?:[^"\\]|\\[^(])*")."#, checkout + "/Sources",
    ])
    #expect(calls.status == 1, "\(calls.output)")
  }

}
