import Foundation
import Rig
import Testing
import WhorlSystem

/// pinentry-whorl, under the real gpg-agent. The usual pinentry is pinentry-tty.
@Suite(.sandboxed) struct GnuPGTests {
  private static let sign = "gpg -s -o /dev/null /etc/hosts && echo signed"

  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop(nil)
    try sandbox.openVault()
    try sandbox.must(
      """
      set -e; cd; mkdir -m 700 .gnupg
      printf 'pinentry-program /usr/bin/pinentry-tty\\r\\ndefault-cache-ttl 0\\ns2k-count 65536' >.gnupg/gpg-agent.conf
      gpg --batch --passphrase 'first 100%' --quick-generate-key 'Alice <alice@example.org>' future-default
      """, as: "alice")
    let setup = try laptop.terminal("whorl setup")
    var answered = 0
    try eventually("the end of the setup; it said:\n\(setup.output)") {
      let questions = setup.output.components(separatedBy: "]").dropLast().filter { $0.lowercased().hasSuffix("[y/n") }
      for question in questions.dropFirst(answered) {
        setup.type(question.contains("gpg's passphrases") ? "y\n" : "n\n")
      }
      answered = questions.count
      if setup.output.hasSuffix("reader.\r\n") { try sandbox.run("whorl sim match") }
      return setup.status != nil
    }
    try #require(setup.output.contains("gpg makes the offer"), "\(setup.output)")
  }

  private func start(_ script: String = sign) throws -> Program {
    try laptop.terminal("cd; export GPG_TTY=$(tty); " + script)
  }

  private var secrets: String { get throws { try sandbox.must("whorl secret list", as: "alice") } }

  private func keepPassphrase() throws {
    let gpg = try start()
    try gpg.expect("Passphrase:").type("first 100%\n")
    try gpg.expect("Keep the passphrase of Alice <alice@example.org> behind a touch?").expect("?").type("k\n")
    try gpg.expect("signed")
  }

  private func touch(for script: String = sign, expecting result: String = "signed") throws {
    let program = try start(script).expect("Unlock the gpg key Alice <alice@example.org>")
    try sandbox.must("whorl sim match")
    try program.expect(result)
  }

  @Test func `once a passphrase is kept, gpg, pass and a signed commit take one touch`() throws {
    try keepPassphrase()
    try touch()
    let commit =
      "git init -q notes; git -C notes -c user.name=Alice -c user.email=alice@example.org commit -S --allow-empty -m x"
    try touch(for: commit, expecting: "root-commit")

    // The key for decrypting has a passphrase of its own.
    try sandbox.must("pass init alice@example.org && echo hunter2 | pass insert -e mail", as: "alice")
    let show = try start("pass show mail")
    try show.expect("Passphrase:").type("first 100%\n")
    try show.expect("behind a touch?").expect("?").type("k\n")
    try show.expect("hunter2")
    try touch(for: "pass show mail", expecting: "hunter2")

    // The user can still type it, and a remote login has to.
    let typing = try start().expect("Enter Passphrase…").expect(invitation)
    typing.type("\u{3}")
    for program in [typing, try start("SSH_CONNECTION=x " + Self.sign)] {
      try program.expect("Passphrase:").type("first 100%\n")
      #expect(try !program.expect("signed").output.contains("Keep the"))
    }
  }

  @Test func `a closed vault takes one password, and the prompt ends with gpg`() throws {
    try keepPassphrase()
    try laptop.reboot()
    let gpg = try start()
    try gpg.expect("Password:").type("alice-secret\n")
    try gpg.expect("signed")

    let killed = try start(Self.sign + "; echo over; sleep 30").expect(invitation)
    try killed.signal(SIGKILL, to: "gpg")
    try killed.expect("over")
    try eventually("pinentry-whorl's exit") { try !sandbox.processes().contains { $0.hasPrefix("pinentry") } }
    #expect(killed.terminalEchoes)

    // gpg-agent 2.4 ends its pinentry in this way.
    let interrupted = try start(Self.sign + "; echo over; sleep 30").expect(invitation)
    try sandbox.must("kill -INT $(pidof pinentry-whorl)")
    #expect(try interrupted.expect("over").terminalEchoes)
  }

  @Test(arguments: [("'SETKEYDESC Sign%0Athis'", "remote site"), ("", "Please enter")])
  func `a request from the extra socket, which ssh forwards, gets gpg's own words and no touch`(
    description: String, words: String
  ) throws {
    try keepPassphrase()
    let commands = """
      "SIGKEY $(gpg -qK --with-colons | awk -F: '/^grp/ { print $10; exit }')" \(description) \
      "SETHASH 8 $(printf %064d 0)" PKSIGN /bye
      """
    let forwarded = try start(
      "gpg-connect-agent updatestartuptty /bye; gpg-connect-agent -S $(gpgconf -L agent-extra-socket) "
        + commands)
    try forwarded.expect(words).expect("Passphrase:").type("first 100%\n")
    #expect(try !forwarded.expect("sig-val").output.contains(invitation))
  }

  @Test func `a second gpg waits for the offer, and then takes a touch`() throws {
    try sandbox.must("install -d -m 700 -o alice /run/session")
    let restart = "gpgconf --kill gpg-agent; export XDG_RUNTIME_DIR=/run/session; "
    let first = try start(restart + Self.sign).expect("Passphrase:")
    let second = try start()
    first.type("first 100%\n")
    try first.expect("behind a touch?").expect("?")
    try eventually("a second pinentry") { try sandbox.processes().count { $0 == "pinentry-whorl" } == 2 }
    first.type("k\n")
    try second.expect(invitation)
    try sandbox.must("whorl sim match")
    #expect(try !second.expect("signed").output.contains("Passphrase:"))
  }

  /// The script answers as pinentry-gnome3 does, which ignores SETNOTOK. Its user cancels the first question.
  @Test func `a dialog with only two buttons can refuse the offer for good`() throws {
    let script = """
      #!/bin/sh
      echo OK
      while read -r line; do
        case $line in
        GETPIN) echo 'D first 100%25' ;;
        'GETINFO flavor') echo 'D gnome3' ;;
        CONFIRM) echo asked >>~/questions; [ "$asked" ] || { asked=1; echo 'ERR 83886179 cancelled'; continue; } ;;
        esac
        echo OK
      done
      """
    try sandbox.write(script, to: "/usr/bin/pinentry-tty", mode: 0o755)
    for _ in 0..<2 { try start().expect("signed") }
    #expect(sandbox.text("/home/alice/questions") == "asked\nasked\n")
    #expect(try secrets == "")
  }

  @Test func `a wrong passphrase is never kept, and a changed one is replaced under its rule`() throws {
    let wrong = try start()
    for _ in 0..<3 { try wrong.expect("Passphrase:").type("wrong\n") }
    #expect(try !wrong.finish().output.contains("Keep the") && secrets == "")

    try keepPassphrase()
    let grip = try sandbox.must("gpg -qK --with-colons 2>/dev/null | awk -F: '/^grp/ { print $10; exit }'", as: "alice")
      .trimmed
    let stricter = try start("printf 'first 100%%' | whorl secret set --service gpg \(grip) --access biometry-any")
    try sandbox.must("whorl sim match")
    try stricter.finish()
    // A program puts another secret in its place, under a weaker rule.
    try sandbox.must("whorl secret delete --yes --service gpg \(grip)", as: "alice")
    try sandbox.must("printf junk | whorl secret set --service gpg \(grip)", as: "alice")
    try sandbox.must(
      "printf '%s\\n' 'first 100%' second second | gpg --command-fd 0 --pinentry-mode loopback --passwd alice",
      as: "alice")

    let stale = try start().expect(invitation)
    try sandbox.must("whorl sim match")
    try stale.expect("Bad Passphrase").expect("Passphrase:")
    #expect(try secrets == "")
    stale.type("second\n")
    try stale.expect("signed")
    #expect(try secrets.contains("biometry-any"))
    try touch()
  }

  @Test func `the offer can be refused for good, and gpg works on without Whorl`() throws {
    for isOffered in [true, false] {
      let gpg = try start()
      try gpg.expect("Passphrase:").type("first 100%\n")
      if isOffered { try gpg.expect("behind a touch?").expect("?").type("v\n") }
      #expect(try gpg.expect("signed").output.contains("Keep the") == isOffered && secrets == "")
    }
    let symmetric = try start("gpg -c -o /dev/null /etc/hosts && echo encrypted")
    for prompt in ["Passphrase:", "Repeat:"] { try symmetric.expect(prompt).type("a long passphrase 123\n") }
    try symmetric.expect("encrypted")

    try laptop.stop()
    for command in ["true", "rm /usr/bin/pinentry-whorl"] {
      try sandbox.must(command)
      let gpg = try start()
      try gpg.expect("Passphrase:").type("first 100%\n")
      try gpg.expect("signed")
    }
    try sandbox.must("whorl setup --undo --yes", as: "alice")
    #expect(try !sandbox.must("cd ~/.gnupg; ls; cat gpg-agent.conf", as: "alice").contains("whorl"))
  }
}

@Suite(.sandboxed) struct KeePassXCTests {
  @Test func `the manual's recipe opens KeePassXC with a touch`() throws {
    let laptop = try Laptop(nil)
    let session = try XSession(in: laptop.sandbox)
    let recipe = try ["sh", "bash"].map { try manualExamples(in: "guides/passwords-and-gpg.md", language: $0)[0] }
    try laptop.sandbox.openVault()
    try laptop.sandbox.must(
      "keepassxc-cli db-create -p -t 100 ~/Passwords.kdbx", as: "alice", input: "sesame\nsesame\n")
    try laptop.sandbox.must("printf sesame | " + recipe[0], as: "alice")
    let keepassxc = try session.start(recipe[1])
    try session.sheet.expect("Use the secret keepassxc", "is waiting")
    try laptop.sandbox.must("whorl sim match")
    try eventually("an open database; it said:\n\(keepassxc.output)", within: 60) {
      try laptop.sandbox.run("DISPLAY=:7 xdotool search --onlyvisible --name '^Passwords[.kdbx]* - KeePassXC'").status
        == 0
    }
  }
}
