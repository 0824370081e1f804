import Foundation
import Rig
import WhorlSystem
import WhorlWire

/// The times of one PAM transaction, in milliseconds. They leave out the pause that simulates the user's reaction.
struct Sample {
  let toPrompt: Double
  let toSuccess: Double
  var whole: Double { toPrompt + toSuccess }
}

/// One daemon, with a bus and the real polkitd, in a sandbox of its own.
final class Contender {
  enum Daemon: CaseIterable { case fprintd, latestRelease, whorl }

  let isWhorl: Bool
  let sandbox: Sandbox
  let reader: VirtualReader
  private var daemon: Program?

  init(_ daemon: Daemon, _ kind: VirtualReader.Kind = .verifying, withLogind: Bool = false) throws {
    isWhorl = daemon != .fprintd
    sandbox = try Sandbox.withPolkit(
      stage: daemon == .latestRelease ? Sandbox.latestRelease.map { $0 + "/stage" } : Sandbox.stage)
    reader = VirtualReader(kind, at: sandbox.outside(kind.socket))
    try sandbox.write("", to: "/etc/pam.d/other")
    for service in ["gdm-fingerprint", "sudo"] {
      try sandbox.write("auth required \(isWhorl ? "pam_whorl.so" : "pam_fprintd.so")", to: "/etc/pam.d/" + service)
    }
    // Every contender gets this build's host, so that only the daemon and its module differ.
    let host = try Files.read((Sandbox.stage ?? "") + "/usr/local/bin/whorl-test-host", limit: 1 << 27)
    try sandbox.write(host ?? [], to: "/usr/local/bin/whorl-test-host", mode: 0o755)
    if withLogind {
      try sandbox.start("exec /lib/systemd/systemd-logind")
      try eventually("logind") { try sandbox.run("busctl status org.freedesktop.login1").status == 0 }
    }
    try sandbox.write(Array("SCAN alice".utf8), to: "/run/touch")
    try startWhorld()
  }

  private func startWhorld() throws {
    daemon = try sandbox.start(
      "exec env \(reader.kind.variable) /usr/libexec/whorld --allow-virtual-readers --tpm none 2>/run/log")
    try eventually("whorld") { try sandbox.run("whorl reader").status == 0 }
  }

  /// Enrols a finger for alice. This goes through whorld for every contender, since they all read the same print files.
  func enroll(_ finger: String = "right-index-finger", with name: String = "alice") throws {
    try sandbox.enroll("alice", finger, with: name, at: reader)
  }

  func stop() throws {
    try sandbox.run("kill $(pidof whorld fprintd); while pidof whorld fprintd; do sleep 0.01; done")
    try daemon.take()?.finish()
  }

  func start() throws {
    guard !isWhorl else { return }
    try stop()
    daemon = try sandbox.start("exec env \(reader.kind.variable) /usr/libexec/fprintd -t")
    try eventually("fprintd") { try sandbox.run("fprintd-list alice").status == 0 }
  }

  /// Leaves the daemon to be started by the first client: by the bus, or through its socket.
  func awaitActivation() throws {
    try stop()
    guard isWhorl else {
      let service =
        "[D-BUS Service]\nName=net.reactivated.Fprint\nUser=root\nExec=/usr/bin/env \(reader.kind.variable) /usr/libexec/fprintd"
      try sandbox.write(service, to: "/usr/share/dbus-1/system-services/net.reactivated.Fprint.service")
      try sandbox.must("busctl call org.freedesktop.DBus / org.freedesktop.DBus ReloadConfig")
      return
    }
    let activate = "systemd-socket-activate -l \(Laptop.socket) -E \(reader.kind.variable)"
    daemon = try sandbox.start("exec \(activate) /usr/libexec/whorld --allow-virtual-readers --tpm none").expect(
      "Listening")
  }

  /// Times one transaction. `comparing` is the milliseconds from the reader's report of a finger to its result, which
  /// are not counted.
  func measure(user: String = "alice", service: String = "gdm-fingerprint", comparing: String = "") throws -> Sample {
    let pause = reader.kind == .image ? 300 : 15
    let words = try sandbox.must(
      "whorl-test-host time \(user) \(reader.kind.socket) /run/touch \(pause) \(service) \(comparing)", within: 60
    )
    .words
    guard words.count == 3, let first = Double(words[1]), let second = Double(words[2]),
      (words[0] == "PAM_SUCCESS") == (user == "alice")
    else { throw RigError("an unexpected result: \(words)") }
    return Sample(toPrompt: first, toSuccess: second)
  }
}

extension Sandbox {
  /// Resident kilobytes, open descriptors, and context switches so far.
  func usage(of program: String) throws -> (memory: Int, descriptors: Int, wakeUps: Int) {
    let pid = try must("pidof " + program).trimmed
    func sum(_ label: String, _ files: [String]) -> Int {
      files.flatMap { text($0).lines }.filter { $0.hasPrefix(label) }.compactMap { Int($0.words[1]) }.reduce(
        0, +)
    }
    let threads = try Files.list(outside("/proc/\(pid)/task")).map { "/proc/\(pid)/task/\($0)/status" }
    return (
      sum("VmRSS", ["/proc/\(pid)/status"]), try Files.list(outside("/proc/\(pid)/fd")).count,
      sum("voluntary_ctxt", threads)
    )
  }
}
