import Foundation
import Rig
import Testing
import WhorlSystem

/// `whorl setup`, where Whorl is on already. The emulated laptop tries it from the package.
@Suite(.sandboxed) struct FirstRunTests {
  private static let session = "export XDG_RUNTIME_DIR=/run/user/4001 GIT_CONFIG_NOSYSTEM=1; cd; "
  private static let swayConfig = """
    # swaylock is the locker
    set $lock swaylock -f
    exec swayidle -w timeout 300 'pidof swaylock || swaylock -f' before-sleep "swaylock"\r
    for_window [app_id="swaylock"] floating enable
    """

  @Test func `it enrols, makes the changes that are picked, repeats none, and takes them back`() throws {
    let laptop = try Laptop(enrolled: false)
    let sandbox = laptop.sandbox
    try sandbox.write(Self.swayConfig, to: "/run/config")
    try sandbox.must(
      "cd; install -D -m 640 /run/config .config/sway/config; git config --global user.name A; git config --global user.email a@b",
      as: "alice")
    _ = try sandbox.startAgent()
    let files = "cd; stat -c '%a %n' .config/sway/config; cat .config/sway/config .gitconfig; ls -A"
    let before = try sandbox.must(files, as: "alice")
    #expect(try sandbox.run("whorl setup --yes").status == 2 && sandbox.run("whorl setup", as: "alice").status == 2)

    let setup = try laptop.terminal(Self.session + "whorl setup").expect("Password:")
    setup.type("alice-secret\n")
    try setup.expect("Swipe")
    for stage in 1...5 {
      try laptop.reader.touch("alice")
      try setup.expect("\(stage)/5")
    }
    try setup.expect("Now try it.").expect("Swipe")
    // These must not answer the questions that follow.
    setup.type("n\nn\nn\n")
    try laptop.reader.touch("alice")
    for change in ["in ~/.config/sway/config, run that script", "make the key “ssh”", "git-passwords.conf"] {
      try setup.expect(change).expect("[Y/n]").type("\n")
    }
    try setup.expect("passkeys").expect("[y/N]").type("\n")
    #expect(try setup.expect("All set").finish().status == 0 && setup.output.contains("ecdsa-sha2-nistp256"))
    let script = "~/.config/sway/whorl-swaylock"
    let config = sandbox.text("/home/alice/.config/sway/config")
    #expect(config.components(separatedBy: script).count == 4 && config.contains("pidof swaylock || " + script))

    let commit = try laptop.terminal(
      Self.session
        + "git init -q notes; cd notes; git commit --allow-empty -m x; git cat-file -p HEAD | cat; cd; rm -rf notes")
    try commit.expect("Sign a commit in notes").expect(invitation)
    try laptop.reader.touch("alice")
    try commit.expect("BEGIN SSH SIGNATURE").finish()

    let again = try laptop.terminal(Self.session + "whorl setup --yes --json 2>&1").expect("Swipe")
    try laptop.reader.touch("alice")
    try again.expect(#"{"changes": []}"#)

    try sandbox.must("whorl setup --undo --yes", as: "alice")
    #expect(
      try sandbox.must(files, as: "alice") == before && sandbox.must("whorl key list", as: "alice").hasPrefix("ssh"))
  }

  @Test func `after an uninstall the screen still locks, git still commits and the shell still starts`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.openVault()
    try sandbox.write("#!/bin/sh\necho locked $*", to: "/usr/local/bin/swaylock", mode: 0o755)
    try sandbox.must("mkdir -p ~/.config/sway; echo 'bindsym l exec swaylock -f' >~/.config/sway/config", as: "alice")
    let setup = try sandbox.start("whorl setup --yes", as: "alice")
    try sandbox.must("whorl sim match")
    try setup.expect("All set")

    try sandbox.must("rm -r /usr/bin/whorl /usr/share/whorl")
    let day = """
      set -e; cd; . ./.profile; eval "$(cut -d ' ' -f 4- .config/sway/config)"
      git init -q notes; git -C notes -c user.name=A -c user.email=a@b commit -q --allow-empty -m x
      """
    #expect(try sandbox.must("git config --global init.defaultBranch main; " + day, as: "alice") == "locked -f\n")
  }

  @Test func `it overwrites no link and no script of the user's, and says what it has left`() throws {
    let laptop = try Laptop(nil)
    let sandbox = laptop.sandbox
    try sandbox.openVault()
    try sandbox.must(
      """
      cd; whorl use keys off; ln -sf dotfiles/profile .profile; mkdir -p .config/sway; cd .config/sway
      echo 'bindsym l exec swaylock' >config; echo mine >whorl-swaylock
      """, as: "alice")
    let files = "cd; readlink .profile; cat .config/sway/*"
    let before = try sandbox.must(files, as: "alice")
    let setup = try sandbox.start("whorl setup --yes 2>&1", as: "alice")
    try sandbox.must("whorl sim match")
    try setup.expect("whorl use keys on").expect("~/.config/sway/config is left as it is").expect("leads nowhere")
    #expect(try setup.finish().status != 0 && sandbox.must(files, as: "alice") == before)
  }
}
