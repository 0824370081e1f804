import Foundation
import WhorlSystem
import WhorlWire

/// A sandbox in which whorld runs on a virtual reader.
package final class Laptop {
  package static let socket = "/run/whorl/socket"

  package let sandbox: Sandbox
  package let reader: VirtualReader
  package private(set) var daemon: Program
  private let command: String

  /// Starts whorld on a virtual reader, or on the simulator if `kind` is nil. With `enrolled`, alice gets a finger,
  /// which is named `alice`.
  package init(
    _ kind: VirtualReader.Kind? = .identifying, in sandbox: Sandbox? = nil, enrolled: Bool = true, prefix: String = "",
    flags: String = "--tpm none"
  ) throws {
    self.sandbox = try sandbox ?? Sandbox()
    reader = VirtualReader(kind ?? .identifying, at: self.sandbox.outside((kind ?? .identifying).socket))
    let source = kind == nil ? "--simulator" : "--allow-virtual-readers"
    command = "exec env \(kind?.variable ?? "") \(prefix) /usr/libexec/whorld \(source) \(flags)"
    daemon = try Self.start(command, in: self.sandbox)
    guard enrolled else { return }
    if kind == nil { try self.sandbox.must("whorl sim enrolled on --user alice") } else { try enroll("alice") }
  }

  /// Returns a laptop whose simulator serves any caller. Tests of login need that, as a sandbox has no virtual console.
  package static func ignoringPresence() throws -> Laptop { try Laptop(nil, flags: "--tpm none --ignore-presence") }

  private static func start(_ command: String, in sandbox: Sandbox) throws -> Program {
    let daemon = try sandbox.start(command)
    try eventually("whorld's socket; it said:\n\(daemon.output)") {
      (try? Descriptor(connectingTo: sandbox.outside(socket))) != nil
    }
    return daemon
  }

  package func stop(with signal: Int32 = SIGTERM) throws {
    if daemon.status == nil { try daemon.signal(signal, to: "whorld") }
    try daemon.finish()
  }

  package func restart(with signal: Int32 = SIGTERM) throws {
    try stop(with: signal)
    daemon = try Self.start(command, in: sandbox)
  }

  /// Restarts the daemon with its date moved by an offset in libfaketime's form, such as `-365d`.
  package func restartDaemon(withDateMovedBy offset: String) throws {
    try stop()
    let library = "$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)"
    // Keep AddressSanitizer's allocator from reading the clock, which would deadlock libfaketime as it starts.
    let sanitizer = "ASAN_OPTIONS=$ASAN_OPTIONS:allocator_release_to_os_interval_ms=-1"
    daemon = try Self.start(
      "export LD_PRELOAD=\(library) FAKETIME=\(offset) DONT_FAKE_MONOTONIC=1 \(sanitizer); " + command, in: sandbox)
  }

  /// Restarts the daemon with every vault closed, as after a boot.
  package func reboot() throws {
    try stop()
    sandbox.closeVaults()
    try restart()
  }

  package func configure(_ text: String) throws {
    try sandbox.write(text, to: "/etc/whorl.conf")
    try daemon.signal(SIGHUP, to: "whorld")
    try daemon.expect("read /etc/whorl.conf again")
  }

  package func enroll(_ user: String, finger: String = "right-index-finger", as name: String? = nil) throws {
    try sandbox.enroll(user, finger, with: name ?? user, at: reader)
  }

  /// Returns the parsed output of `whorl status --json`.
  package func status(of user: String = "alice") throws -> [String: Any] {
    let output = try sandbox.must("whorl status --json --user \(user)")
    return try JSONSerialization.jsonObject(with: Data(output.utf8)) as? [String: Any] ?? [:]
  }

  package func missesLeft(of user: String = "alice") throws -> Int? { try status(of: user)["missesLeft"] as? Int }

  /// Why the user's finger would not work, or nil.
  package func obstacle(of user: String = "alice") throws -> String? {
    (try status(of: user)["unavailable"] as? [String: Any])?["cause"] as? String
  }

  /// Starts `whorl verify`, and returns when it invites a touch.
  package func startVerify(as user: String = "alice") throws -> Program {
    try sandbox.start("exec whorl verify", as: user).expect("reader")
  }

  /// The exit code of `whorl verify` after one touch.
  package func verify(_ finger: String, as user: String = "alice") throws -> Int32 {
    let verify = try startVerify(as: user)
    try reader.touch(finger)
    return try verify.finish().status
  }

  package func lockOut(_ user: String = "alice") throws {
    while let left = try missesLeft(of: user), left > 0 { _ = try verify("stranger", as: user) }
  }

  /// Runs the test host, which prints each PAM message and then `result: NAME`. It answers prompts from its input.
  package func pam(_ service: String, user: String = "alice", as caller: String? = nil, _ flags: String = "") throws
    -> Program
  {
    try sandbox.start("exec whorl-test-host pam \(service) \(user) \(flags)", as: caller ?? user)
  }

  /// Real sudo on a terminal. It prints `uid=0` if it lets the user in.
  package func sudo(_ options: String = "", as user: String = "alice") throws -> Program {
    try sandbox.start("exec sudo \(options) id", as: user, onTerminal: true)
  }
}
