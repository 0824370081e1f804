import Foundation
import WhorlSystem
import WhorlWire

// `make audit-surface`: prints how much code each of Whorl's processes runs, and with which privileges. It takes the
// folder of the release build, and runs in the checkout.

/// The part of `swift package describe` that is needed here.
struct Manifest: Decodable {
  struct Target: Decodable {
    let name: String
    let path: String
    let sources: [String]
    /// Package.swift names the indirect dependencies too.
    let targetDependencies: [String]?

    var lines: Int { sources.map { Files.text(path + "/" + $0)?.utf8.count { $0 == 0x0A } ?? 0 }.reduce(0, +) }
  }

  let targets: [Target]

  /// The lines of a target and of all that it links, with comments and blank lines.
  func lines(linkedInto name: String) -> Int {
    let names = [name] + (targets.first { $0.name == name }?.targetDependencies ?? [])
    return targets.filter { names.contains($0.name) }.map(\.lines).reduce(0, +)
  }
}

/// A systemd unit in packaging/.
struct Unit {
  private let lines: [String]

  init(_ name: String) throws {
    guard let text = Files.text("packaging/\(name).service") else { throw CocoaError(.fileNoSuchFile) }
    lines = text.lines
  }

  /// Nil if the unit does not have the setting.
  private func words(of setting: String) -> [String]? {
    let values = lines.filter { $0.hasPrefix(setting + "=") }.map { String($0.dropFirst(setting.count + 1)) }
    return values.isEmpty ? nil : values.flatMap(\.words)
  }

  private func list(_ words: [String]?) -> String {
    words.map { $0.isEmpty ? "none" : $0.joined(separator: ", ") } ?? "all"
  }

  /// The user, the capabilities, the devices and the kinds of socket that the service may use.
  var privileges: [String] {
    let limitsDevices = words(of: "DevicePolicy") != nil || words(of: "PrivateDevices") != nil
    let devices = limitsDevices ? (words(of: "DeviceAllow") ?? []).filter { $0 != "rw" } : nil
    let families = words(of: "RestrictAddressFamilies")
    return [
      words(of: "User")?.first ?? "root", list(words(of: "CapabilityBoundingSet")), list(devices), list(families),
    ]
  }
}

func output(of command: [String]) throws -> String {
  let process = Process()
  let pipe = Pipe()
  process.executableURL = URL(filePath: "/usr/bin/env")
  process.arguments = command
  process.standardOutput = pipe
  try process.run()
  let bytes = try pipe.fileHandleForReading.readToEnd() ?? Data()
  process.waitUntilExit()
  guard process.terminationStatus == 0 else { throw CocoaError(.executableLoad) }
  return String(decoding: bytes, as: UTF8.self)
}

func printTables(forBuildIn build: String) throws {
  let decoder = JSONDecoder()
  decoder.keyDecodingStrategy = .convertFromSnakeCase
  let description = try output(of: ["swift", "package", "describe", "--type", "json"])
  let manifest = try decoder.decode(Manifest.self, from: Data(description.utf8))

  func printRow(_ name: String, target: String? = nil, file: String? = nil, _ privileges: [String]) throws {
    let libraries = try output(of: ["ldd", build + "/" + (file ?? name)]).lines.count { $0.contains("=>") }
    let cells = ["`\(name)`", String(manifest.lines(linkedInto: target ?? name)), String(libraries)] + privileges
    printOutput("| " + cells.joined(separator: " | ") + " |")
  }

  printOutput("| Process | Lines | Libraries | User | Capabilities | Devices | New sockets |")
  printOutput("|---|---|---|---|---|---|---|")
  // whorld starts whorl-tpm itself, so the two share a unit.
  let units = [
    ("whorld", "whorld"), ("whorl-tpm", "whorld"), ("whorl-reader", "whorl-reader@"),
    ("whorl-inspect", "whorl-inspect@"), ("whorl-passcode", "whorl-passcode@"), ("whorl-relay", "whorl-relay"),
  ]
  for (name, unit) in units { try printRow(name, try Unit(unit).privileges) }
  try printRow("pam_whorl.so", target: "PAMModule", file: "libpam_whorl.so", ["its host's", "", "", ""])
  try printRow("whorl-agent", ["the user", "", "", ""])
  try printRow("whorl", target: "whorl-main", ["its caller", "", "", ""])

  let core = manifest.targets.first { $0.name == "WhorlCore" }?.lines ?? 0
  let below = manifest.lines(linkedInto: "WhorlCore") - core
  printOutput("\nThe trusted core has \(core) lines, and the modules that it imports have \(below).")
}

try printTables(forBuildIn: CommandLine.arguments.dropFirst().first ?? ".build/release")
