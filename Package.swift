// swift-tools-version: 6.2
import PackageDescription

// Async functions stay on their caller's executor, so the daemon never starts Swift's thread pool.
let settings: [SwiftSetting] = [.enableUpcomingFeature("NonisolatedNonsendingByDefault")]
let isSanitized = Context.environment["WHORL_SANITIZER"] != nil

/// A system library. The name begins with WhorlC, because a consumer's build has one namespace for all targets.
func systemLibrary(_ name: String, pkgConfig: String? = nil) -> Target {
  .systemLibrary(name: name, path: "Sources/C/" + name, pkgConfig: pkgConfig)
}

func module(_ name: String, in folder: String, _ dependencies: [Target.Dependency]) -> Target {
  .target(name: name, dependencies: dependencies, path: "Sources/" + folder, swiftSettings: settings)
}

/// A program that carries Swift's runtime, so that it runs where there is no Swift.
func program(_ name: String, at path: String, _ dependencies: [Target.Dependency], linksLibcrypto: Bool = false)
  -> Target
{
  let flags = [
    "-static-stdlib", "-use-ld=lld", "-Xlinker", "-znow", "-Xlinker", "--as-needed", "-Xlinker", "--gc-sections",
    "-Xlinker", "-zpack-relative-relocs",
  ]
  // A static runtime would hide the sanitizer's malloc from shared libraries. The sanitizer also looks for crypt_r only
  // once, before pam_unix has loaded it.
  let sanitizedFlags = ["-use-ld=lld", "-lcrypt"]
  // No symbol of libcrypto is named at link time: see Libcrypto.swift.
  let libcrypto = ["-Xlinker", "--no-as-needed", "-Xlinker", "-lcrypto"]
  return .executableTarget(
    name: name, dependencies: dependencies, path: path, swiftSettings: settings,
    linkerSettings: [.unsafeFlags((linksLibcrypto ? libcrypto : []) + (isSanitized ? sanitizedFlags : flags))])
}

/// A suite in Tests/Suites. `scripts` are the files in its folder that are not Swift.
func suite(_ name: String, _ dependencies: [Target.Dependency], scripts: [String] = []) -> Target {
  .testTarget(
    name: name + "Tests", dependencies: dependencies, path: "Tests/Suites/" + name, exclude: scripts,
    swiftSettings: settings)
}

let shared: [Target] = [
  .target(name: "WhorlCSystem", path: "Sources/C/WhorlCSystem"),
  systemLibrary("WhorlCPAM"),
  systemLibrary("WhorlCGLib", pkgConfig: "glib-2.0"),
  systemLibrary("WhorlCFprint", pkgConfig: "libfprint-2"),
  systemLibrary("WhorlCGUsb", pkgConfig: "gusb"),
  systemLibrary("WhorlCAdwaita", pkgConfig: "libadwaita-1"),
  systemLibrary("WhorlCSystemd"),
  systemLibrary("WhorlCCrypt"),
  systemLibrary("WhorlCVault"),
  systemLibrary("WhorlCKeyutils"),
  systemLibrary("WhorlCTSS"),
  systemLibrary("WhorlCQRencode"),
  systemLibrary("WhorlCCBOR"),
  module("WhorlWire", in: "Shared/Wire", ["WhorlCSystem"]),
  module("WhorlSystem", in: "Shared/System", ["WhorlWire"]),
  module("WhorlPAMStacks", in: "Shared/PAMStacks", ["WhorlSystem"]),
  module("WhorlPAMEditing", in: "Shared/PAMEditing", ["WhorlPAMStacks"]),
  module("WhorlSettings", in: "Shared/Settings", ["WhorlPAMStacks"]),
  module("WhorlRecords", in: "Shared/Records", ["WhorlSystem"]),
  module("WhorlStateFiles", in: "Shared/StateFiles", ["WhorlRecords", "WhorlCKeyutils"]),
  module("WhorlPAMProbe", in: "Shared/PAMProbe", ["WhorlPAMStacks", "WhorlCPAM"]),
  module("WhorlCrypto", in: "Shared/Crypto", ["WhorlWire"]),
  module("WhorlPassphrase", in: "Shared/Passphrase", ["WhorlSystem", "WhorlCVault", "WhorlCGLib"]),
  module("WhorlBus", in: "Shared/Bus", ["WhorlSystem", "WhorlCSystemd"]),
  module("WhorlGLib", in: "Shared/GLib", ["WhorlSystem", "WhorlCGLib"]),
]

let daemon: [Target] = [
  module("WhorlReaderProtocol", in: "Daemon/ReaderProtocol", ["WhorlSystem"]),
  module("WhorlInspector", in: "Daemon/Inspector", ["WhorlSystem"]),
  // The trusted core. This list is all that it can import: no GLib, libfprint, PAM-file editing, WebAuthn or storage format.
  module("WhorlCore", in: "Daemon/Core", ["WhorlSystem", "WhorlPAMStacks", "WhorlSettings", "WhorlReaderProtocol"]),
  module("WhorlFeatures", in: "Daemon/Features", ["WhorlCore", "WhorlCrypto", "WhorlRecords"]),
  module("WhorlSocket", in: "Daemon/Doors/Socket", ["WhorlCore"]),
  module("WhorlFprintd", in: "Daemon/Doors/Fprintd", ["WhorlCore", "WhorlBus"]),
  module("WhorlPrograms", in: "Daemon/Doors/Programs", ["WhorlFeatures", "WhorlBus"]),
  module("WhorlHelpers", in: "Daemon/Adapters/Helpers", ["WhorlCore"]),
  module("WhorlReaders", in: "Daemon/Adapters/Readers", ["WhorlHelpers", "WhorlFeatures", "WhorlGLib"]),
  module(
    "WhorlPresence", in: "Daemon/Adapters/Presence",
    ["WhorlHelpers", "WhorlInspector", "WhorlBus", "WhorlCSystemd", "WhorlCCrypt"]),
  module("WhorlStorage", in: "Daemon/Adapters/Storage", ["WhorlFeatures", "WhorlStateFiles"]),
  module("WhorlVault", in: "Daemon/Adapters/Vault", ["WhorlFeatures", "WhorlStorage", "WhorlPassphrase"]),
  program(
    "whorld", at: "Sources/Daemon/whorld",
    [
      "WhorlSocket", "WhorlFprintd", "WhorlPrograms", "WhorlReaders", "WhorlPresence", "WhorlStorage",
      "WhorlVault", "WhorlCSystemd",
    ]),
  program(
    "whorl-reader", at: "Sources/Daemon/whorl-reader",
    ["WhorlReaderProtocol", "WhorlGLib", "WhorlCFprint", "WhorlCGUsb"]),
  program("whorl-inspect", at: "Sources/Daemon/whorl-inspect", ["WhorlInspector"]),
  program(
    "whorl-tpm", at: "Sources/Daemon/whorl-tpm", ["WhorlSystem", "WhorlCrypto", "WhorlCTSS"], linksLibcrypto: true),
  program("whorl-relay", at: "Sources/Daemon/whorl-relay", ["WhorlSystem", "WhorlCSystemd"]),
  program("whorl-passcode", at: "Sources/Daemon/whorl-passcode", ["WhorlPAMProbe"]),
]

#if arch(x86_64)
  // Debian's Swift calls this target x86_64-pc-linux-gnu, but has Embedded Swift's library only under its usual name.
  let embeddedTarget = ["-target", "x86_64-unknown-linux-gnu"]
#else
  let embeddedTarget: [String] = []
#endif

/// Embedded Swift, so that it brings no runtime into a setuid program.
let pamModule = Target.target(
  name: "PAMModule", dependencies: ["WhorlCSystem", "WhorlCPAM"], path: "Sources/PAM", exclude: ["exports.map"],
  swiftSettings: [
    .enableExperimentalFeature("Embedded"),
    .unsafeFlags(["-wmo", "-Osize", "-Xfrontend", "-function-sections"] + embeddedTarget),
  ],
  linkerSettings: [
    .unsafeFlags([
      "-use-ld=lld", "-Xlinker", "--version-script=\(Context.packageDirectory)/Sources/PAM/exports.map",
      "-Xlinker", "-znow", "-Xlinker", "--gc-sections", "-Xlinker", "--as-needed",
    ]),
    .linkedLibrary("pam"),
    .unsafeFlags(["-Xlinker", "--strip-all"], .when(configuration: .release)),
    // An undefined symbol would keep libpam from loading the module. A sanitizer leaves its own undefined.
    .unsafeFlags(isSanitized ? [] : ["-Xlinker", "-zdefs"]),
  ])

let libraries: [Target] = [
  module("WhorlClient", in: "Libraries/Client", ["WhorlSystem"]),
  module("Whorl", in: "Libraries/Whorl", ["WhorlClient", "WhorlCrypto", "WhorlRecords"]),
  module("WhorlLocalizedErrors", in: "Libraries/LocalizedErrors", ["Whorl"]),
  module("WhorlApple", in: "Libraries/Apple", ["WhorlLocalizedErrors"]),
  module("LocalAuthentication", in: "Libraries/LocalAuthentication", ["WhorlApple"]),
  module("Security", in: "Libraries/Security", ["WhorlApple"]),
  module("WhorlTesting", in: "Libraries/Testing", ["WhorlLocalizedErrors", "WhorlSocket", "WhorlFeatures"]),
]

let toolsAndExamples: [Target] = [
  module(
    "WhorlCLI", in: "Tools/CLI",
    [
      "Whorl", "WhorlSettings", "WhorlStateFiles", "WhorlPAMEditing", "WhorlPAMProbe", "WhorlCQRencode",
      "WhorlPassphrase",
    ]),
  program("whorl-main", at: "Sources/Tools/whorl", ["WhorlCLI"], linksLibcrypto: true),
  module("WhorlNotifications", in: "Tools/Notifications", ["WhorlBus", "WhorlGLib"]),
  module("WhorlAgent", in: "Tools/Agent", ["Whorl", "WhorlNotifications", "WhorlCCBOR"]),
  program("whorl-agent", at: "Sources/Tools/whorl-agent", ["WhorlAgent"], linksLibcrypto: true),
  program("vault-example", at: "Sources/Examples/Vault", ["Whorl"]),
  module("PAMApplication", in: "Examples/PAMApplication", ["WhorlWire", "WhorlCPAM"]),
  .executableTarget(
    name: "whorl-demo", dependencies: ["WhorlSystem", "PAMApplication"], path: "Sources/Examples/Demo",
    swiftSettings: settings),
]

/// The package whorl-desktop. No other target may import GTK.
let desktop: [Target] = [
  module("WhorlSheetModel", in: "Desktop/SheetModel", ["WhorlClient", "WhorlGLib"]),
  module("WhorlGTK", in: "Desktop/GTK", ["WhorlSheetModel", "WhorlCAdwaita"]),
  program("whorl-sheet", at: "Sources/Desktop/whorl-sheet", ["WhorlGTK", "WhorlNotifications"]),
  program("whorl-settings", at: "Sources/Desktop/whorl-settings", ["WhorlGTK", "WhorlCLI"]),
]

let testing: [Target] = [
  .target(
    name: "Rig", dependencies: ["WhorlAgent", "WhorlStateFiles"], path: "Tests/Rigs/Sandbox",
    exclude: ["sandbox"], swiftSettings: settings),
  .target(
    name: "LaptopRig", dependencies: ["Rig"], path: "Tests/Rigs/Laptop",
    exclude: ["make-disk", "ports.asl", "remote-control"],
    swiftSettings: settings),
  program("whorl-test-floor", at: "Tests/Tools/Floor", ["WhorlSystem", "WhorlCFprint"]),
  .executableTarget(name: "whorl-picture", dependencies: ["Rig"], path: "Tests/Tools/Picture", swiftSettings: settings),
  .executableTarget(
    name: "whorl-audit-surface", dependencies: ["WhorlSystem"], path: "Tests/Tools/AuditSurface",
    swiftSettings: settings),
  program("whorl-test-window", at: "Tests/Tools/Window", ["WhorlSystem", "WhorlCAdwaita"]),
  program("whorl-test-key", at: "Tests/Tools/SecurityKey", ["WhorlAgent"], linksLibcrypto: true),
  program("whorl-test-host", at: "Tests/Tools/Host", ["WhorlClient", "WhorlBus", "PAMApplication"]),
  .executableTarget(
    name: "whorl-test-reader", dependencies: ["WhorlReaders", "WhorlPresence"], path: "Tests/Tools/Reader",
    swiftSettings: settings),
  .target(
    name: "FuzzTargets",
    dependencies: [
      "WhorlAgent", "WhorlCLI", "WhorlReaders", "WhorlCFprint", "WhorlPresence", "WhorlSocket", "WhorlStorage",
      "WhorlVault", "WhorlPrograms",
    ],
    path: "Tests/Tools/Fuzz",
    exclude: ["run"], swiftSettings: settings),
  .executableTarget(
    name: "whorl-bench", dependencies: ["LaptopRig"], path: "Tests/Tools/Bench", swiftSettings: settings,
    linkerSettings: [.unsafeFlags(["-use-ld=lld"])]),
  suite(
    "Unit",
    ["FuzzTargets", "WhorlTesting", "LocalAuthentication", "Security", "Rig", "WhorlCPAM", "WhorlSheetModel"]),
  suite("System", ["Rig", "WhorlReaderProtocol"]),
  suite("Install", ["Rig"], scripts: ["make-root"]),
  suite("Laptop", ["LaptopRig"], scripts: ["ceremonies.py", "link-policy", "website.py"]),
  suite("Distributions", ["Rig"], scripts: ["build-packages", "make-root"]),
  suite("Desktop", ["Rig"], scripts: ["make-root"]),
]

/// SwiftPM recompiles a target only when a module that it names has changed, yet its code depends on the layout of the
/// types in all modules below it. Without this, an incremental build links stale code.
func namingIndirectDependencies(_ targets: [Target]) -> [Target] {
  func names(below target: Target) -> Set<String> {
    var all: Set<String> = []
    for case .byNameItem(let name, _) in target.dependencies {
      all.insert(name)
      for dependency in targets where dependency.name == name { all.formUnion(names(below: dependency)) }
    }
    return all
  }
  let complete = targets.map(names(below:))
  for (target, names) in zip(targets, complete) { target.dependencies = names.sorted().map { .byName(name: $0) } }
  return targets
}

let package = Package(
  name: "Whorl",
  products: [
    .library(name: "pam_whorl", type: .dynamic, targets: ["PAMModule"]),
    .executable(name: "whorl", targets: ["whorl-main"]),
    .library(name: "Whorl", targets: ["Whorl", "WhorlLocalizedErrors"]),
    .library(name: "LocalAuthentication", targets: ["LocalAuthentication"]),
    .library(name: "Security", targets: ["Security"]),
    .library(name: "WhorlTesting", targets: ["WhorlTesting"]),
  ],
  targets: namingIndirectDependencies(shared + daemon + [pamModule] + libraries + toolsAndExamples + desktop + testing)
)
