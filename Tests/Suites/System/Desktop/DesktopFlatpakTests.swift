import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// Real Flatpaks, whose runtime is this machine's shell and gdbus, and the guide's program in C.
@Suite(.sandboxed) struct DesktopFlatpakTests {
  private static let build = """
    set -e; cd; arch=$(flatpak --default-arch); mkdir -p runtime/usr/bin runtime/files
    cp /bin/sh /usr/bin/gdbus runtime/usr/bin; cc example.c -lwhorl -o runtime/usr/bin/example
    ldd runtime/usr/bin/* | grep -o ' /lib[^ ]*\\|/lib64[^ ]*' | sort -u | while read -r file; do install -D "$file" "runtime/usr${file#/usr}"; done
    printf '[Runtime]\\nname=org.example.Runtime\\n' >runtime/metadata
    flatpak build-export --runtime repo runtime
    for name in Notes Other; do
      mkdir -p $name/files/bin $name/export/share/applications
      printf '#!/bin/sh\\nexec sh "$@"\\n' | install /dev/stdin $name/files/bin/app
      printf '[Desktop Entry]\\nType=Application\\nName=Flat %s\\nExec=app\\n' $name >$name/export/share/applications/org.example.$name.desktop
      printf '[Application]\\nname=org.example.%s\\nruntime=org.example.Runtime/%s/master\\ncommand=app\\n' $name $arch >$name/metadata
      printf '[System Bus Policy]\\norg.whorl.Whorl1=talk\\n' >>$name/metadata
      flatpak build-export repo $name
    done
    mv Other/export/share/applications/org.example.Other.desktop Other/export/share/applications/org.example.Other.Main.desktop
    flatpak build-export repo Other
    flatpak --user remote-add --no-gpg-verify local repo
    flatpak --user install -y --noninteractive local org.example.Runtime org.example.Notes org.example.Other
    """

  @Test func `a Flatpak is shown by its own name, and reaches only its own secrets`() throws {
    let laptop = try Laptop.withBus()
    let sandbox = laptop.sandbox
    let session = try XSession(in: sandbox)
    _ = try sandbox.startAgent(XSession.variables)
    try laptop.store("backup-key", "none")
    try sandbox.write(manualExamples(in: "guides/apps.md", language: "c")[0], to: "/home/alice/example.c")
    let built = try session.start(Self.build).finish(within: 120)
    try #require(built.status == 0, "\(built.output)")
    func start(_ app: String, _ script: String) throws -> Program {
      try session.start("flatpak run --no-a11y-bus --no-documents-portal org.example.\(app) -c " + script.shellWord)
    }

    #expect(try start("Notes", programCall("StoreSecret", "vault", "key", "b'mine'", "{}")).callResult() == "()")
    let release = try start("Notes", programCall("ReleaseSecret", "vault", "key", "Open your notes", "{}"))
    try session.sheet.expect(
      "Flat Notes: Use the secret vault/key", "Flatpak org.example.Notes", "It says: “Open your notes”", "is waiting")
    try session.saveScreenshot("x-flatpak")
    try sandbox.must("whorl sim match")
    #expect(try release.callResult() == "(b'mine',)")
    try laptop.daemon.expect("program=flatpak:org.example.Notes")

    for (service, account) in [
      ("vault", "key"), ("flatpak:org.example.Notes/vault", "key"), ("../org.example.Notes/vault", "key"),
      ("whorl", "backup-key"),
    ] {
      #expect(try start("Other", programCall("DeleteSecret", service, account, "{}")).callResult() == "NotFound")
    }
    let posing =
      "echo x >/.flatpak-info; FLATPAK_ID=org.example.Notes "
      + programCall("Authenticate", "biometrics-or-passcode", "x", "{}")
    let other = try start("Other", posing)
    try session.sheet.expect("Flat Other: Confirm that it is you", "is waiting")
    try session.sheet.press("Cancel")
    #expect(try other.callResult() == "UserCancel")

    // A runtime can be run with no app. libwhorl has to get through this machine's xdg-dbus-proxy.
    let example = try session.start(
      "flatpak run --no-a11y-bus --no-documents-portal --system-talk-name=org.whorl.Whorl1 --command=example org.example.Runtime"
    )
    try session.sheet.expect("org.example.Runtime: Confirm that it is you", "is waiting")
    try sandbox.must("whorl sim match")
    try example.expect("Unlocked.")

    let fprintd =
      "gdbus call --system -d org.whorl.Whorl1 -o /net/reactivated/Fprint/Manager -m net.reactivated.Fprint.Manager.GetDevices"
    #expect(try start("Other", fprintd).callResult() == "AccessDenied")
    let filling =
      "n=0; while \(programCall("StoreSecret", "a")) k$n [1] {} >/dev/null; do n=$((n + 1)); done; echo stored $n"
    #expect(try start("Other", filling).finish(within: 120).output.contains("stored 100\n"))
    #expect(try start("Notes", programCall("StoreSecret", "vault", "second", "[1]", "{}")).callResult() == "()")
  }
}
