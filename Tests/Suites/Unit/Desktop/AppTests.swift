import Foundation
import Testing
import WhorlSheetModel
import WhorlSystem
import WhorlWire

@Suite(.enabled(if: geteuid() == 0, "makes desktop entries that root owns")) struct AppTests {
  private let shell = Files.realPath("/bin/sh")

  private func name(of program: String, isInstalled: Bool = true, mode: mode_t = 0o644, entry: (String) -> String)
    throws -> String
  {
    let folder = try Files.makeTemporaryFolder()
    defer { try? Files.removeTree(folder) }
    try Files.write(Array("#!/bin/sh\n".utf8), to: folder + "/browser", synced: false)
    try Files.write(
      Array("[Desktop Entry]\nName=App\n\(entry(folder))\n".utf8), to: folder + "/a.desktop", mode: mode, synced: false)
    var purpose = Purpose(program: program, pid: 2, action: .authenticate)
    purpose.isInstalled = isInstalled
    return App(behind: purpose, folders: [folder]).name
  }

  @Test func `root's entry names its own program, also through a script of that name`() throws {
    #expect(try name(of: shell) { _ in "Exec=sh --new-window %U" } == "App")
    #expect(try name(of: "/usr/lib/browser/browser") { "Exec=\($0)/browser %u" } == "App")
  }

  @Test(arguments: [
    "Exec=sh -c app", "Exec=sh /usr/share/app.sh", "Exec=sh\nTerminal=true", "Exec=sh\nNoDisplay=true", "Exec='",
  ])
  func `an interpreter gets no name`(entry: String) throws { #expect(try name(of: shell) { _ in entry } == shell) }

  @Test func `the path leads unless both the program and the entry are root's`() throws {
    #expect(try name(of: shell, isInstalled: false) { _ in "Exec=sh" } == shell)
    #expect(try name(of: shell, mode: 0o666) { _ in "Exec=sh" } == shell)
  }

  @Test func `a Flatpak with no entry goes by its id`() {
    var purpose = Purpose(program: "/usr/bin/ssh", pid: 2, action: .sign)
    purpose.flatpakID = "org.example.Absent"
    #expect(App(behind: purpose).name == "org.example.Absent")
  }
}
