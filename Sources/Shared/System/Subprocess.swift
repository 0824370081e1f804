import WhorlCSystem
import WhorlWire

/// A program that this one started, with default signal handling and no descriptor but those given.
package struct Subprocess: Sendable {
  package let pid: pid_t

  /// Wraps a child process that was started some other way.
  package init(pid: pid_t) { self.pid = pid }

  /// Starts `command`. `descriptors` maps the child's descriptor numbers to this process's. Standard input, output and
  /// error are inherited unless it names them.
  package init(_ command: [String], environment: [String]? = nil, descriptors: [Int32: Int32] = [:]) throws(Errno) {
    guard let program = command.first else { throw Errno(ENOENT) }
    var actions = posix_spawn_file_actions_t()
    var attributes = posix_spawnattr_t()
    var all = sigset_t()
    var none = sigset_t()
    var pid = pid_t()
    let arguments = command.map { strdup($0) } + [nil]
    let variables = (environment ?? Self.environment).map { strdup($0) } + [nil]
    posix_spawn_file_actions_init(&actions)
    posix_spawnattr_init(&attributes)
    defer {
      posix_spawn_file_actions_destroy(&actions)
      posix_spawnattr_destroy(&attributes)
      for pointer in arguments + variables { free(pointer) }
    }
    for (theirs, ours) in descriptors { posix_spawn_file_actions_adddup2(&actions, ours, theirs) }
    sigfillset(&all)
    posix_spawnattr_setsigdefault(&attributes, &all)
    posix_spawnattr_setsigmask(&attributes, &none)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK))
    let failure = posix_spawnp(&pid, program, &actions, &attributes, arguments, variables)
    guard failure == 0 else { throw Errno(failure) }
    self.pid = pid
  }

  /// Sends the child a signal. Call it only before `wait`, after which the pid may belong to another process.
  package func signal(_ number: Int32) { kill(pid, number) }

  /// Returns the exit status as a shell reports it.
  @discardableResult package func wait() -> Int32 {
    var status: Int32 = 0
    guard (try? Errno.check { waitpid(pid, &status, 0) }) != nil else { return 255 }
    return status & 0x7F == 0 ? status >> 8 & 0xFF : 128 + status & 0x7F
  }

  /// Runs a program to its end with no input, and returns all that it printed. Status 127 means it could not be run.
  package static func run(_ command: [String], adding variables: [String] = []) -> (status: Int32, output: String) {
    do {
      var ends: [Int32] = [-1, -1]
      try Errno.check { whorl_pipe(&ends) }
      let output = Descriptor(owning: ends[0])
      let child: Subprocess
      do {
        defer { close(ends[1]) }
        let nothing = try Descriptor(open: "/dev/null", O_RDONLY)
        child = try Subprocess(
          command, environment: variables + environment, descriptors: [0: nothing.number, 1: ends[1], 2: ends[1]])
      }
      let bytes = (try? output.readAll(limit: 1 << 24)) ?? []
      return (child.wait(), String(decoding: bytes, as: UTF8.self))
    } catch {
      return (127, "\(command.first ?? ""): \(error.text)")
    }
  }

  package static var environment: [String] {
    sequence(first: whorl_environ(), next: { $0 + 1 }).prefix { $0.pointee != nil }
      .compactMap { $0.pointee.map { String(cString: $0) } }
  }

  /// The path of the program's executable, found by searching `PATH`.
  package static func find(_ program: String) -> String? {
    (environmentValue("PATH") ?? "/usr/bin:/bin").split(separator: ":").map { "\($0)/\(program)" }
      .first { access($0, X_OK) == 0 }
  }
}

extension [String] {
  /// In a list of `NAME=value`, the first value of that name. An empty one counts as none.
  package func value(of name: String) -> String? {
    let start = [UInt8]((name + "=").utf8)
    guard let entry = first(where: { $0.utf8.starts(with: start) }), entry.utf8.count > start.count else { return nil }
    return String(decoding: entry.utf8.dropFirst(start.count), as: UTF8.self)
  }

  /// True if this environment names an X11 or a Wayland display.
  package var namesDisplay: Bool { value(of: "DISPLAY") ?? value(of: "WAYLAND_DISPLAY") != nil }
}
