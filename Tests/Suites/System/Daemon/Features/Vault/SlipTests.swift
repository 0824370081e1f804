import Foundation
import Rig
import Testing
import WhorlSystem

/// Recovery from the user's mistakes, and from programs that delete or overwrite secrets that they may not read.
@Suite(.sandboxed) struct SlipTests {
  private let laptop: Laptop
  private var sandbox: Sandbox { laptop.sandbox }

  init() throws {
    laptop = try Laptop(nil)
    try laptop.store("token", "user-presence")
  }

  private func deleted() throws -> [String] {
    try laptop.run("whorl secret list --deleted | cut -f 1-3").output.lines.dropLast()
  }

  private func withTouch(_ command: String) throws -> Int32 {
    let program = try laptop.terminal(command).expect("Touch")
    try sandbox.must("whorl sim match")
    return try program.finish().status
  }

  @Test func `an empty value needs a flag`() throws {
    for source in ["cat /no/such/file", "echo $UNSET"] {
      #expect(try laptop.run(source + " | whorl secret set token").output.contains("--allow-empty"))
    }
    let prompt = try laptop.terminal("whorl secret set token").expect("Value of")
    prompt.type("\n")
    #expect(try prompt.finish().status == 2 && laptop.fetch("token") == "value of token")
    #expect(try laptop.run("whorl secret set token --allow-empty").status == 0 && laptop.fetch("token") == "")
  }

  @Test(arguments: ["\n", ""]) func `all of a paste is stored, and the shell runs none of it`(ending: String) throws {
    let shell = try laptop.terminal("PS1='ready> ' exec sh -i").expect("ready> ")
    shell.type("whorl secret set token\n")
    try shell.expect("Value of").type("first line\n")
    // Over a slow link, a paste comes in pieces.
    usleep(300_000)
    shell.type("touch ~/ran" + ending)
    usleep(300_000)
    shell.type("\n")
    try shell.expect("ready> ").type("exit\n")
    try shell.finish()
    #expect(try sandbox.read("/home/alice/ran") == nil && laptop.fetch("token") == "first line\ntouch ~/ran" + ending)
  }

  @Test(arguments: ["\u{3}", "\u{1A}", "\u{1C}"])
  func `a key that would end or suspend the command leaves the value as it was`(key: String) throws {
    let prompt = try laptop.terminal("whorl secret set token").expect("Value of")
    prompt.type(key + "ls\n")
    #expect(try prompt.finish().status != 0 && laptop.fetch("token") == "value of token")
  }

  @Test func `a deleted secret comes back under its rule, and only the password erases it`() throws {
    try laptop.run("whorl secret delete token")
    #expect(try deleted() == ["token\tuser-presence\t--version 1"])
    #expect(try laptop.run("whorl secret restore token").status == 12)
    #expect(try laptop.run("whorl secret purge --all", typing: "wrong").status == 3)
    #expect(try laptop.run("whorl secret restore other").output.contains("no such version"))
    #expect(try withTouch("whorl secret restore token") == 0 && laptop.fetch("token") == "value of token")
    #expect(try deleted() == [])

    try laptop.run("whorl secret delete token")
    #expect(try laptop.run("whorl secret purge token", typing: "alice-secret").output.contains("erased: 1."))
    #expect(try deleted() == [])
  }

  @Test func `writing the same value keeps nothing, and many writes do not push the first out`() throws {
    try laptop.store("token", "user-presence")
    #expect(try deleted() == [])
    try laptop.run("for n in $(seq 20); do echo $n | whorl secret set token; done")
    func rows(_ versions: [Int]) -> [String] { versions.map { "token\tuser-presence\t--version \($0)" } }
    #expect(try deleted() == rows([1, 16, 17, 18, 19, 20]))
    #expect(try withTouch("whorl secret restore token --version 1") == 0 && laptop.fetch("token") == "value of token")
    #expect(try deleted() == rows([16, 17, 18, 19, 20, 21]))
  }

  @Test func `a change of rule takes the old rule, and leaves no unguarded copy`() throws {
    #expect(try laptop.run("echo x | whorl secret set token --access none").status == 12)
    #expect(try laptop.fetch("token") == "value of token")
    #expect(try withTouch("echo x | whorl secret set token --access none") == 0)
    try laptop.run("whorl secret delete token; echo x | whorl secret set token")
    #expect(try deleted() == ["token\tuser-presence\t--version 1"])
  }

  @Test func `a second enrolment takes a free finger, and names what it would void before it does`() throws {
    try laptop.store("current", "biometry-current-set")
    try sandbox.createKey("laptop", "--access biometry-current-set")
    for (command, answer) in [("enroll", "n"), ("delete right-index-finger", ""), ("enroll", "y")] {
      let change = try laptop.terminal("whorl " + command)
      try change.expect("Password:").type("alice-secret\n")
      try change.expect("the key “laptop”").expect("the secret “whorl/current”").expect("Go on?").type(answer + "\n")
      guard answer == "y" else {
        #expect(try change.finish().status == 8 && laptop.fetch("current") == "value of current")
        continue
      }
      for _ in 0..<5 { try sandbox.must("whorl sim match") }
      try change.expect("Enrolled left-index-finger")
    }
    #expect(try laptop.run("whorl list").output == "left-index-finger\nright-index-finger\n")
  }

  @Test func `a name that is not UTF-8 is refused`() throws {
    let result = try laptop.run(#"echo x | whorl secret set "$(printf 'caf\351')""#)
    #expect(
      try result.status == 2 && result.output.contains("not UTF-8")
        && laptop.run("whorl secret list").output.lines.count == 2)
  }
}
