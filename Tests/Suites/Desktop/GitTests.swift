import Foundation
import Rig
import Testing

/// Debian 13's git, which knows of OAuth tokens as Debian 12's does not.
@Suite(.needsDesktops) struct GitTests {
  @Test func `an expired token goes to the next helper with its refresh token, and the new one is kept`() throws {
    let desktop = try Desktop()
    let system = desktop.system
    try system.openVault()
    try system.write(
      "#!/bin/sh\n[ $1 = get ] && grep -qx oauth_refresh_token=refresh && printf 'password=new\\npassword_expiry_utc=4000000000\\n'",
      to: "/usr/local/bin/git-credential-refresh", mode: 0o755)
    let site = "protocol=https\nhost=example.org\nusername=ann\n"
    try system.must(
      "git credential-whorl store", as: "alice",
      input: site + "password=old\npassword_expiry_utc=1\noauth_refresh_token=refresh\n")
    try system.write(site, to: "/run/site")
    func fill(with helpers: String) throws -> String {
      let git = try system.start(
        "cd; script -qc 'git \(helpers) credential fill </run/site >filled' /dev/null", as: "alice")
      try git.expect("Password:").type("alice-secret\n")
      try git.finish()
      return system.text("/home/alice/filled")
    }
    let refreshed = try fill(with: "-c credential.helper=whorl -c credential.helper=refresh")
    #expect(
      ["password=new", "password_expiry_utc=4000000000", "oauth_refresh_token=refresh"].allSatisfy(refreshed.contains))
    try system.must("git -c credential.helper=whorl credential approve <~/filled", as: "alice")
    #expect(try fill(with: "-c credential.helper=whorl") == refreshed)
    try system.must("git -c credential.helper=whorl credential reject <~/filled", as: "alice")
    #expect(try system.must("whorl secret list", as: "alice") == "")
  }
}
