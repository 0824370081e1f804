import Foundation
import Rig
import Testing

/// Real git, against lighttpd and git's own HTTP backend.
@Suite(.sandboxed) struct GitHelperTests {
  private let laptop: Laptop

  init() throws {
    laptop = try Laptop(nil)
    try laptop.sandbox.openVault()
    let settings = """
      server.modules = ("mod_auth", "mod_authn_file", "mod_alias", "mod_setenv", "mod_cgi")
      server.document-root = "/run/git"
      server.port = 8080
      auth.backend = "plain"
      auth.backend.plain.userfile = "/run/git/users"
      auth.require = ("/" => ("method" => "basic", "realm" => "git", "require" => "valid-user"))
      alias.url = ("/lfs" => "/run/git/lfs", "/git" => "/usr/lib/git-core/git-http-backend")
      setenv.set-environment = ("GIT_PROJECT_ROOT" => "/run/git", "GIT_HTTP_EXPORT_ALL" => "1")
      cgi.assign = ("" => "")
      """
    try laptop.sandbox.write(settings, to: "/run/git/settings")
    try laptop.sandbox.write("ann@work:token-1\nbea:token-2", to: "/run/git/users")
    try laptop.sandbox.start(
      "ip link set lo up && git init -q --bare /run/git/notes && exec lighttpd -D -f /run/git/settings"
    ).expect("server started")
  }

  private func useManualsExample(containing text: String) throws {
    let examples = try ["guides/passwords-and-gpg.md", "reference/secrets.md"].flatMap {
      try manualExamples(in: $0, language: "sh")
    }
    let example = try #require(examples.first { $0.contains(text) })
    try laptop.sandbox.must(example, as: "alice")
  }

  private func fetch(from host: String) throws -> Program {
    try laptop.terminal("git ls-remote http://\(host):8080/git/notes")
  }

  @Test func `git stores, gets and erases a password for each host and user`() throws {
    try useManualsExample(containing: "credential.helper whorl")
    let typed = try fetch(from: "localhost")
    try typed.expect("Username").type("ann@work\n")
    try typed.expect("Password for").type("token-1\n")
    let other = try fetch(from: "bea@127.0.0.1").expect("Password for")
    other.type("token-2\n")
    #expect(try typed.finish().status == 0 && other.finish().status == 0)

    let touched = try fetch(from: "localhost").expect("git: ")
    try touched.expect("git/http://ann%40work@localhost:8080")
    try laptop.sandbox.must("whorl sim match")
    #expect(try touched.finish().status == 0)
    try fetch(from: "bea@localhost").expect("Password for")

    try laptop.sandbox.write("bea:token-2", to: "/run/git/users")
    let refused = try fetch(from: "localhost")
    try laptop.sandbox.must("whorl sim match")
    try refused.expect("Authentication failed")
    #expect(try laptop.sandbox.must("whorl secret list | cut -f 1", as: "alice") == "http://bea@127.0.0.1:8080\n")
  }

  @Test func `a token is kept when the server refuses another, and nobody guesses at it that way`() throws {
    let account = "http://bea@localhost:8080"
    try useManualsExample(containing: "credential.helper whorl")
    try laptop.sandbox.must("echo token-2 | whorl secret set --service git \(account)", as: "alice")
    try fetch(from: "bea:stale@localhost").expect("Authentication failed")
    let list = "whorl secret list | cut -f 1"
    #expect(try laptop.sandbox.must(list, as: "alice") == account + "\n")

    for guess in ["a", "b", "c", "d", "token-2"] {
      try laptop.sandbox.must("git credential reject", as: "alice", input: "url=\(account)\npassword=\(guess)\n\n")
    }
    #expect(try laptop.sandbox.must(list, as: "alice") == account + "\n")
  }

  @Test func `a token never goes into an unguarded item that a program has left for it`() throws {
    try useManualsExample(containing: "credential.helper whorl")
    try laptop.sandbox.must(
      "echo x | whorl secret set --service git http://bea@localhost:8080 --access none", as: "alice")
    #expect(try fetch(from: "bea:token-2@localhost").finish().status == 0)
    #expect(try laptop.sandbox.must("whorl secret list | cut -f 2", as: "alice") == "user-presence\n")
  }

  @Test func `git is offered the user who was stored last, also after the date has been set back`() throws {
    try useManualsExample(containing: "credential.helper whorl")
    for (user, offset) in [("bea", "+365d"), ("ann", "-365d")] {
      try laptop.restartDaemon(withDateMovedBy: offset)
      try laptop.sandbox.openVault()
      let credential = "url=http://\(user)@localhost:8080\npassword=token\n\n"
      let complaints = try laptop.sandbox.must("git credential approve", as: "alice", input: credential)
      #expect(complaints == "")
    }
    try laptop.restart()
    try laptop.sandbox.must("whorl sim enrolled on --user alice")
    let fill = try laptop.terminal("printf 'url=http://localhost:8080\\n\\n' | git credential fill").expect(
      "git: ")
    try laptop.sandbox.must("whorl sim match")
    #expect(try fill.finish().output.contains("username=ann"))
  }

  @Test func `an imported user is not offered before one who was stored here`() throws {
    func approve(_ users: String...) throws {
      for user in users {
        let credential = "url=http://\(user)@localhost:8080\npassword=token\n\n"
        try laptop.sandbox.must("git credential approve", as: "alice", input: credential)
      }
    }
    try useManualsExample(containing: "credential.helper whorl")
    try approve("cy", "cy", "bea")
    try laptop.sandbox.must("whorl sim enrolled off --user alice")
    let phrase = "a long passphrase\n"
    try laptop.sandbox.must("whorl secret export ~/backup", as: "alice", input: phrase + "alice-secret\n")
    try laptop.sandbox.must("rm -r /var/lib/whorl/vault")
    try laptop.reboot()
    try laptop.sandbox.openVault()
    try approve("ann")
    try laptop.sandbox.must("whorl secret import ~/backup", as: "alice", input: phrase)
    try laptop.sandbox.must("whorl sim enrolled on --user alice")
    let fill = try laptop.terminal("printf 'url=http://localhost:8080\\n\\n' | git credential fill")
    try laptop.sandbox.must("whorl sim match")
    #expect(try fill.finish().output.contains("username=ann"))
  }

  @Test func `with git's cache, one touch serves several fetches`() throws {
    try useManualsExample(containing: "cache")
    try laptop.sandbox.must("printf token-2 | whorl secret set --service git http://bea@localhost:8080", as: "alice")
    let fetch = "git ls-remote http://localhost:8080/git/notes"
    let twice = try laptop.terminal("\(fetch) && \(fetch)")
    try laptop.sandbox.must("whorl sim match")
    #expect(try twice.finish().status == 0)
  }

  @Test func `one command takes one touch for one credential, and the next command takes its own`() throws {
    let sandbox = laptop.sandbox
    try useManualsExample(containing: "credential.helper whorl")
    // An LFS server that repeats each request, which says that it has those objects already, and no locks.
    try sandbox.write(
      "#!/bin/sh\nprintf 'Content-Type: application/vnd.git-lfs+json\\n\\n'; head -c $CONTENT_LENGTH",
      to: "/run/git/lfs", mode: 0o755)
    try sandbox.must(
      """
      set -e; for host in localhost 127.0.0.1; do printf token-2 | whorl secret set --service git http://bea@$host:8080; done
      git init -q ~/work; cd ~/work; for name in a b c; do git remote add $name http://localhost:8080/git/notes; done
      git config lfs.url http://localhost:8080/lfs; git lfs install --local; git lfs track big; echo data >big; git add .
      git -c user.name=A -c user.email=a@b commit -qm x
      """, as: "alice")
    func touches(for command: String) throws -> Int {
      let git = try laptop.terminal("cd ~/work; " + command)
      var count = 0
      for _ in 0..<6 where git.status == nil { count += try sandbox.run("whorl sim match").status == 0 ? 1 : 0 }
      try #require(git.status == 0, "\(git.output)")
      return count
    }
    #expect(try touches(for: "git fetch --all") == 1)
    #expect(try touches(for: "git fetch --all --jobs 3") == 1)
    #expect(try touches(for: "git push -q a HEAD") == 1)
    #expect(try touches(for: "git remote add d http://127.0.0.1:8080/git/notes; git fetch --all") == 2)
    #expect(try touches(for: "git fetch a; git fetch b") == 2)
  }

  @Test func `git stops at a cancel, and a job that may not ask opens no prompt`() throws {
    try useManualsExample(containing: "credential.helper whorl")
    try laptop.sandbox.must("printf token-2 | whorl secret set --service git http://bea@localhost:8080", as: "alice")
    let cancelled = try fetch(from: "localhost").expect(invitation)
    cancelled.type("\u{3}")
    #expect(try cancelled.finish().status == 128 && !cancelled.output.contains("Username"))
    let job = try laptop.terminal(
      "GIT_TERMINAL_PROMPT=0 git -c credential.interactive=false ls-remote http://localhost:8080/git/notes")
    #expect(try job.finish().status == 128 && !job.output.contains("Use the secret"))
  }
}
