import Foundation
import Rig
import Testing
import WhorlSystem

/// The libraries, as a program's author meets them.
@Suite(.sandboxed) struct ConsumerTests {
  @Test func `a package that depends on Whorl by git URL builds with no C development package, and authenticates`()
    throws
  {
    let laptop = try Laptop(nil)
    let swift = try #require(Subprocess.find("swift")).parentFolder
    let manifest = """
      // swift-tools-version: 6.2
      import PackageDescription
      let uses: [Target.Dependency] = ["LocalAuthentication", "WhorlTesting"].map { .product(name: $0, package: "whorl") }
      let package = Package(
        name: "consumer", dependencies: [.package(url: "file:///run/whorl.git", from: "1.0.0")],
        targets: [
          .executableTarget(name: "five", dependencies: uses, swiftSettings: [.swiftLanguageMode(.v5)]),
          .executableTarget(name: "six", dependencies: uses),
        ])
      """
    try laptop.sandbox.write(manifest, to: "/run/consumer/Package.swift")
    try copyCheckout(to: "/run/whorl.git", in: laptop.sandbox)
    try laptop.sandbox.must(
      """
      set -e; export PATH=\(swift):$PATH; cd /run/whorl.git
      git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm test; git tag 1.0.0
      cd /usr/include; rm -rf glib-2.0 gio-unix-2.0 libfprint-2 gusb-1 security systemd sodium* tss2 liboath qrencode.h
      rm -rf /usr/lib/*/pkgconfig /usr/share/pkgconfig; cd /run/consumer
      for name in five six; do install -D /run/whorl.git/Tests/Data/Consumer/Forms.swift Sources/$name/Forms.swift; done
      swift build; chmod -R a+rX .
      """, within: 900)
    for name in ["five", "six"] {
      #expect(try laptop.sandbox.must("/run/consumer/.build/debug/" + name, as: "bob") == "all forms work\n")
      let program = try laptop.terminal("/run/consumer/.build/debug/\(name) daemon").expect(name + ": ")
      try laptop.sandbox.must("whorl sim match")
      try program.expect("open")
    }
    try laptop.sandbox.write(
      manualExamples(in: "reference/swift.md", language: "xml")[0], to: "/run/consumer/.build/debug/Info.plist")
    try laptop.sandbox.must("ln -s /run/consumer/.build/debug/six /usr/bin")
    try laptop.sandbox.must("IDENTIFIER=org.example.Notes six", as: "bob")
  }

  @Test func `the manual's first program builds and runs, exactly as it is printed`() throws {
    let laptop = try Laptop(nil)
    let swift = try #require(Subprocess.find("swift")).parentFolder
    let blocks = try manualExamples(in: "reference/swift.md", language: "swift")
    try laptop.sandbox.write(blocks[0], to: "/run/src/Notes/Package.swift")
    try laptop.sandbox.write(blocks[1], to: "/run/src/Notes/Sources/Notes/main.swift")
    try copyCheckout(to: "/run/origin", in: laptop.sandbox)
    try laptop.sandbox.must(
      """
      set -e; cd /run/origin; git init -q -b main; git add .; git -c user.name=a -c user.email=a@localhost commit -qm a
      git clone -q file:///run/origin /run/src/whorl
      """)
    try laptop.sandbox.must("cd /run/src/Notes && PATH=\(swift):$PATH swift build && chmod -R a+rX .", within: 900)
    let notes = try laptop.terminal("/run/src/Notes/.build/debug/Notes").expect("Open your notes")
    try laptop.sandbox.must("whorl sim match")
    try notes.expect("Unlocked.")
    let cancelled = try laptop.terminal("/run/src/Notes/.build/debug/Notes").expect(invitation)
    cancelled.type("\u{3}")
    try cancelled.expect("Cancelled.")
  }

  /// Copies the sources into the sandbox, which cannot see a checkout under /home.
  private func copyCheckout(to folder: String, in sandbox: Sandbox) throws {
    let archive = sandbox.outside("/run/whorl.tar")
    try #require(
      Subprocess.run([
        "tar", "-C", checkout, "-cf", archive, "Makefile", "Package.swift", "Sources", "Tests", "packaging",
      ]).status
        == 0)
    try sandbox.must("mkdir \(folder) && tar -C \(folder) -xf /run/whorl.tar")
  }

  @Test func `the example vault works, remembers the opt-in, and locks with the screen`() throws {
    let sandbox = try Sandbox()
    let logind = try MockLogind(on: sandbox.startBus())
    let laptop = try Laptop(nil, in: sandbox)
    try sandbox.openVault()
    var vault = try laptop.terminal("vault-example").expect("from now on?")
    try sandbox.must("whorl sim match")
    try vault.expect("quit").type("put pin 1234\n")
    try vault.expect("Unlock with fingerprint").expect("Open the vault")
    try sandbox.must("whorl sim match")
    try vault.expect("(open)").type("get pin\n")
    try vault.expect("1234").expect("(open)")
    try logind.change { $0.sessions[0].isLocked = true }
    try eventually("the vault locking") {
      vault.type("\n")
      return vault.output.contains("(locked)")
    }

    try sandbox.write("#!/bin/sh\necho \"settings $1\"", to: "/usr/local/bin/gnome-control-center", mode: 0o755)
    for (desktop, result) in [("ubuntu:GNOME", "settings user-accounts"), ("sway", "whorl enroll")] {
      vault = try laptop.terminal("XDG_CURRENT_DESKTOP=\(desktop) vault-example").expect("quit")
      vault.type("enrol\n")
      #expect(try !vault.expect(result).output.contains("from now on?"))
    }
  }

  /// Tests/Data/Consumer/api lists the released symbols. To add the new ones, run this test with WHORL_TEST_RECORD_API=1.
  @Test func `no released symbol has gone or changed, and each public one is documented`() throws {
    struct Graph: Decodable {
      struct Symbol: Decodable {
        struct Comment: Decodable {}
        let identifier: [String: String]
        let pathComponents: [String]
        let docComment: Comment?
        let location: Comment?
      }
      let symbols: [Symbol]
    }
    let build = executablePath.parentFolder
    let folder = "/tmp/whorl-api." + randomBytes(6).hexadecimal
    try Files.makeFolder(folder)
    defer { _ = Subprocess.run(["rm", "-rf", folder]) }
    let target = try #require(
      Subprocess.run(["swift", "--version"]).output.words.drop { $0 != "Target:" }.dropFirst().first)
    var current: Set<String> = []
    for module in ["WhorlWire", "Whorl", "WhorlApple", "WhorlTesting"] {
      let (status, output) = Subprocess.run(
        [
          "swift", "symbolgraph-extract", "-module-name", module, "-target", target, "-I", build + "/Modules",
          "-output-dir", folder,
        ]
          + [
            "-Xcc", "-fmodule-map-file=\(build)/WhorlCSystem.build/module.modulemap", "-skip-synthesized-members",
            "-module-cache-path", build + "/ModuleCache",
          ])
      try #require(status == 0, "\(output)")
      let graph = try JSONDecoder().decode(
        Graph.self, from: Data(contentsOf: URL(filePath: "\(folder)/\(module).symbols.json")))
      for symbol in graph.symbols where symbol.location != nil {
        let name = symbol.pathComponents.joined(separator: ".")
        current.insert(name + " " + (symbol.identifier["precise"] ?? ""))
        // Apple's constants need no comment, since Apple documents them.
        #expect(symbol.docComment != nil || name.hasPrefix("errSec") || name.hasPrefix("kSec"), "\(name)")
      }
    }
    let path = checkout + "/Tests/Data/Consumer/api"
    let released = Set(Files.text(path)?.lines.filter { !$0.isEmpty } ?? [])
    if ProcessInfo.processInfo.environment["WHORL_TEST_RECORD_API"] != nil {
      return try Files.write(
        Array((current.union(released).sorted().joined(separator: "\n") + "\n").utf8), to: path, mode: 0o644)
    }
    #expect(released.subtracting(current) == [], "a break of the public API")
    #expect(current.subtracting(released) == [], "new API that is not yet recorded")
  }
}
