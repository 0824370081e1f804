import Foundation
import Synchronization
import WhorlStateFiles
import WhorlSystem
import WhorlWire

/// The top of the checkout.
package let checkout = #filePath.parentFolder.parentFolder.parentFolder.parentFolder

/// The recorded readers and the fingerprint images, which are not part of the project.
package let testData = environmentValue("WHORL_TEST_DATA")

/// A machine of its own for one test: private namespaces in which Whorl is installed, and alice and bob have accounts.
/// Nothing that happens inside reaches the real machine, except for keys in the kernel's keyring, and every process
/// inside ends with the sandbox.
package final class Sandbox: Sendable {
  /// Where `make test` has installed the build.
  package static let stage = environmentValue("WHORL_TEST_STAGE")
  package static var isPossible: Bool { stage != nil && geteuid() == 0 }

  /// The common-auth that pam-auth-update generates with Whorl's profile.
  package static let debianStack = """
    auth [success=2 conv_err=die default=ignore] pam_whorl.so
    auth [success=1 default=ignore] pam_unix.so nullok try_first_pass
    auth requisite pam_deny.so
    auth required pam_permit.so
    """

  private let holder: Program
  private let first: pid_t
  private let running = Mutex<[Program]>([])
  private let scratch = "/tmp/whorl-sandbox." + randomBytes(6).hexadecimal

  /// Where `make` has built the latest release, with `whorl.deb` and a `stage` in it.
  package static let latestRelease = environmentValue("WHORL_TEST_LATEST_RELEASE")

  package init(stage: String? = Sandbox.stage) throws {
    guard let stage else { throw RigError("WHORL_TEST_STAGE is not set; run make test") }
    try Files.makeFolder(scratch, synced: false)
    holder = try Program(
      ["unshare", "--mount", "--pid", "--net", "--ipc", "--fork", "--kill-child", "--mount-proc"]
        + [checkout + "/Tests/Rigs/Sandbox/sandbox", scratch, stage, checkout + "/.build/unpacked"])
    try holder.expect("ready")
    first = try holder.process(named: "sandbox")
    try write(Self.debianStack, to: "/etc/pam.d/common-auth")
  }

  /// Boots a whole system instead, on a throw-away layer over `root`.
  package init(booting root: String) throws {
    // Debian 13's systemd needs the unified cgroup hierarchy, GDM's keyring needs the right to lock memory, and whorld
    // needs the kernel's keyring calls.
    holder = try Program([
      "env", "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1", "systemd-nspawn", "--quiet", "--private-network", "--register=no",
      "--keep-unit", "--volatile=overlay", "--console=pipe", "--capability=CAP_IPC_LOCK",
      "--system-call-filter=@keyring", "--directory", root, "--boot",
      "systemd.unit=multi-user.target",
    ])
    first = try holder.process(named: "systemd")
    try eventually("the end of the boot", within: 60) { try run("systemctl is-active multi-user.target").status == 0 }
  }

  deinit {
    if holder.status == nil {
      closeVaults()
      kill(first, SIGKILL)
    }
    // Continue every program: nsenter stops when its child does, and the namespace lasts until nsenter has reaped
    // that child.
    for program in running.withLock({ $0 }) { try? program.signal(SIGCONT) }
    _ = try? holder.finish()
    rmdir(scratch)
  }

  /// Closes the open vaults as a reboot would, by removing their keys from the kernel's keyring. That keyring is the
  /// one thing that sandboxes share with the real machine.
  package func closeVaults() { KernelKeyring.removeAllKeys(in: VaultLayout(state: outside("/var/lib/whorl"))) }

  /// Returns the path by which the test process, outside the sandbox, reaches a file inside it.
  package func outside(_ path: String) -> String { "/proc/\(first)/root" + path }

  package func write(_ text: String, to path: String, mode: mode_t = 0o644) throws {
    try write(Array((text + "\n").utf8), to: path, mode: mode)
  }

  package func write(_ bytes: [UInt8], to path: String, mode: mode_t = 0o644) throws {
    try Files.makeFolder(outside(path.parentFolder), mode: 0o755, synced: false)
    try Files.write(bytes, to: outside(path), mode: mode, synced: false)
  }

  package func read(_ path: String) -> [UInt8]? { try? Files.read(outside(path), limit: 1 << 26) }
  package func text(_ path: String) -> String { Files.text(outside(path)) ?? "" }

  /// Starts a shell script in a session of its own, with a clean environment.
  @discardableResult package func start(_ script: String, as user: String = "root", onTerminal: Bool = false) throws
    -> Program
  {
    let program = try Program(
      ["nsenter", "--target", String(first), "--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup", "setsid"]
        + (onTerminal ? ["--ctty"] : [])
        + ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "sh", "-c", script],
      environment: [
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TERM=xterm", "LANG=C.UTF-8", "NO_COLOR=1",
        "SHELL=/bin/sh",
        "HOME=" + (user == "root" ? "/run" : "/home/" + user), "ASAN_OPTIONS=detect_leaks=0",
      ], onTerminal: onTerminal)
    running.withLock { $0 = $0.filter { $0.status == nil } + [program] }
    return program
  }

  @discardableResult package func run(
    _ script: String, as user: String = "root", input: String = "", within seconds: Int = 90
  ) throws
    -> (status: Int32, output: String)
  {
    let program = try start(script, as: user)
    program.type(input)
    program.closeInput()
    return try program.finish(within: seconds)
  }

  /// Runs a script that has to succeed, and returns its output.
  @discardableResult package func must(
    _ script: String, as user: String = "root", input: String = "", within seconds: Int = 90
  ) throws -> String {
    let (status, output) = try run(script, as: user, input: input, within: seconds)
    guard status == 0 else { throw RigError("“\(script)” ended with \(status):\n\(output)") }
    return output
  }

  /// The names of the live processes inside.
  package func processes() throws -> [String] {
    try Files.list(outside("/proc")).compactMap { name -> String? in
      let fields = Int(name) == nil ? [] : text("/proc/\(name)/stat").words
      return fields.count > 2 && fields[2] != "Z" ? String(fields[1].dropFirst().dropLast()) : nil
    }
  }
}
