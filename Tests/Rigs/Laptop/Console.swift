import Foundation
import Rig
import WhorlSystem

/// The laptop's keyboard, and the text of the virtual console that is showing.
package struct Console {
  package static let prompt = "ready>"

  private static let keyNames: [Character: String] = [
    " ": "spc", "\n": "ret", "-": "minus", "/": "slash", ".": "dot", ";": "semicolon", "=": "equal",
  ]

  package let laptop: EmulatedLaptop

  /// The text on the screen, with each run of blanks and each line's end turned into one space.
  package var text: String { get throws { try laptop.must("cat /dev/vcs").words.joined(separator: " ") } }

  /// Presses keys together, such as `ctrl-d`.
  package func press(_ keys: String) throws {
    try laptop.control("sendkey \(keys) 10")
    usleep(30_000)
  }

  package func type(_ text: String) throws { for key in text { try press(Self.keyNames[key] ?? String(key)) } }

  @discardableResult package func expect(_ wanted: String, within seconds: Int = 60) throws -> Console {
    try laptop.wait(for: "“\(wanted)” on the screen", within: seconds) { try text.contains(wanted) }
    return self
  }

  package func waitForShell() throws {
    try laptop.wait(for: "the shell's prompt") { try text.hasSuffix(Self.prompt) }
  }

  /// Types a command on an empty screen.
  @discardableResult package func start(_ command: String) throws -> Console {
    try waitForShell()
    try press("ctrl-l")
    try laptop.wait(for: "an empty screen") { try text == Self.prompt }
    try type(command + "\n")
    return self
  }

  /// Gives getty alice's name, and returns at login's password prompt.
  @discardableResult package func startLogin(expecting prompt: String = "Password:") throws -> Console {
    try laptop.wait(for: "getty") { try text.hasSuffix("login:") }
    // getty throws away what is typed while it is starting, so type the name until it shows.
    try laptop.wait(for: "the name at getty") {
      try press("ctrl-u")
      try type("alice")
      try laptop.must("sleep 0.1")
      return try text.hasSuffix("login: alice")
    }
    try type("\n")
    return try expect(prompt)
  }

  package func logInWithPassword() throws {
    try startLogin().type("alice-secret\n")
    try waitForShell()
  }

  package func logOut() throws { try start("exit") }
}
