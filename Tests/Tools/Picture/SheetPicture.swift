import Foundation
import Rig
import WhorlSystem

/// Photographs the real sheet twice, side by side: waiting for an app's commit, and after a touch in the dark theme.
func takeSheetPicture(to path: String) throws {
  let folder = try Files.makeTemporaryFolder()
  defer { try? Files.removeTree(folder) }
  for isDark in [false, true] {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    let session = try XSession(in: sandbox, interface: isDark ? ["color-scheme='prefer-dark'"] : [])
    try sandbox.installNotes(from: "/usr/local/bin/whorl-test-host")
    try sandbox.createKey("laptop")
    try sandbox.startSSHServer()
    _ = try sandbox.startAgent(XSession.variables)
    let git = "git -c user.name=A -c user.email=a@b -c gpg.format=ssh -c user.signingkey=$HOME/laptop.pub"
    let commit = "git init -q diary; cd diary; notes launch -- \(git) commit -S --allow-empty -m x"
    try session.start(Sandbox.usingAgent + (isDark ? "notes launch ssh server true" : commit))
    try session.sheet.expect("The reader is waiting")
    sleep(1)
    let touch = isDark ? "whorl sim match; sleep 0.25; " : ""
    try sandbox.must(
      "export DISPLAY=:7; window=$(xdotool getactivewindow); \(touch)xwd -silent -id $window >/run/shot.xwd")
    try Files.write(sandbox.read("/run/shot.xwd") ?? [], to: "\(folder)/\(isDark).xwd", synced: false)
  }
  let result = Subprocess.run(
    [
      "convert", folder + "/false.xwd", folder + "/true.xwd", "-shave", "4x4", "-bordercolor", "none", "-alpha", "on",
      "-border", "8x0", "+append", "-strip", path,
    ])
  guard result.status == 0 else { throw RigError(result.output) }
}
