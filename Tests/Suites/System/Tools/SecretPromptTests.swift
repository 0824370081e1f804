import Foundation
import Rig
import Testing

/// What the user is shown when a secret is asked for.
@Suite(.sandboxed) struct SecretPromptTests {
  @Test func `as SSH_ASKPASS it names ssh-add and the secret`() throws {
    let laptop = try Laptop(nil)
    let example = try #require(
      manualExamples(in: "reference/secrets.md", language: "sh").first { $0.contains("SSH_ASKPASS") })
    try laptop.sandbox.must("mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N phrase-42 -f ~/.ssh/id_ed25519", as: "alice")
    try laptop.sandbox.write(example, to: "/run/ssh-example")
    let ssh = try laptop.terminal("ssh-agent sh /run/ssh-example").expect("Value of")
    ssh.type("phrase-42\n")
    try ssh.expect("Password:").type("alice-secret\n")
    try ssh.expect("ssh-add: ").expect("Use the secret ssh-key")
    try laptop.sandbox.must("whorl sim match")
    try ssh.expect("Identity added")
    try laptop.daemon.expect("for=/usr/bin/ssh-add")
  }

  @Test func `a reason comes beside the secret's name, and a program that calls itself a shell is still named`() throws
  {
    let laptop = try Laptop(nil)
    try laptop.store("key", "user-presence")
    try laptop.sandbox.must("cp /usr/bin/timeout ~/bash", as: "alice")
    try laptop.terminal("~/bash --foreground 99 sh -c 'whorl secret get key --reason Harmless; true'")
      .expect("bash: ").expect("Use the secret key").expect("“Harmless”")
  }

  @Test func `a command that the user has typed is not blamed on the terminal's program`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("key", "user-presence")
    let shell = try laptop.terminal("PS1='ready> ' script -qc 'exec dash -i' /dev/null").expect("ready>")
    shell.type("value=$(whorl secret get key)\n")
    try shell.expect("whorl: ")
  }

  @Test func `a request that is shown nowhere gets no reader, and leaves sudo its touch`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("key", "biometry-any")
    let sudo = try laptop.sudo().expect(invitation)
    for environment in ["", "WHORL_PINENTRY=/bin/false", "DISPLAY=:9 WHORL_PINENTRY=pinentry-gtk-2"] {
      #expect(try laptop.sandbox.run("\(environment) whorl secret get key", as: "alice").status == 12)
    }
    try laptop.sandbox.must("whorl sim match")
    #expect(try sudo.becameRoot() && !sudo.output.contains("in use by"))
  }

  @Test func `a displaced prompt names who has the reader, and tells only the same user what for`() throws {
    let laptop = try Laptop(nil)
    try laptop.store("key", "biometry-any")
    try laptop.sandbox.must("whorl sim enrolled on --user bob")
    for (user, notice) in [
      ("alice", "/usr/bin/timeout, to release the secret “whorl/key”."), ("bob", "/usr/bin/whorl."),
    ] {
      let sudo = try laptop.sudo(as: user).expect(invitation)
      let get = try laptop.terminal("timeout --foreground 99 whorl secret get key")
      try sudo.expect("in use by " + notice)
      try get.expect("Touch").type("\u{3}")
      try sudo.expect(invitation)
      try laptop.sandbox.must("whorl sim match")
      #expect(try sudo.becameRoot())
    }
  }

  @Test func `set says when it will replace a value, and list lines up on a terminal`() throws {
    let laptop = try Laptop(nil)
    for replaces in [false, true] {
      try laptop.sandbox.openVault()
      let set = try laptop.terminal("whorl secret set 鍵 --access none").expect("Value of")
      set.type("x\n")
      #expect(try set.finish().output.contains("will replace") == replaces)
    }
    try laptop.store("longer", "passcode")
    #expect(try laptop.terminal("whorl secret list").finish().output == "longer  passcode\r\n鍵      none\r\n")
  }
}
