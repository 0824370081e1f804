import WhorlCSystem
import WhorlSystem
import WhorlWire

/// A locker that Whorl can unlock with a signal, and the executable file that it is run from.
struct KnownLocker {
  /// For each locker, the signal that shows it to be ready, and the signal that unlocks it. A locker starts to catch
  /// its `ready` signal once it has taken the screen, and its helper processes never do. In i3lock, libev's event loop
  /// installs that handler. Whorl must wait for this: any earlier, SIGUSR1 would kill swaylock, and leave the
  /// compositor locked with no locker.
  private static let signals: [String: (ready: Int32, opening: Int32)] = [
    "swaylock": (SIGUSR1, SIGUSR1), "hyprlock": (SIGUSR1, SIGUSR1),
    "i3lock": (SIGCHLD, SIGTERM), "xsecurelock": (SIGTERM, SIGTERM),
  ]

  static var names: [String] { signals.keys.sorted() }

  let name: String
  let openingSignal: Int32
  private let readySignal: Int32
  private var file = stat()

  /// Returns nil if `program` is not one of the known lockers, or is only a script with a locker's name.
  init?(program: String) {
    guard let found = program.contains("/") ? program : Subprocess.find(program), let path = realpath(found, nil) else {
      return nil
    }
    defer { free(path) }
    name = String(cString: path).lastPathComponent
    guard let signals = Self.signals[name], Self.isBinary(found) else { return nil }
    readySignal = signals.ready
    openingSignal = signals.opening
    stat(path, &file)
  }

  private static func isBinary(_ path: String) -> Bool {
    var start = [UInt8](repeating: 0, count: 4)
    guard let file = try? Descriptor(open: path, O_RDONLY | O_NONBLOCK) else { return false }
    return withExtendedLifetime(file) { read(file.number, &start, 4) == 4 && start.elementsEqual("\u{7F}ELF".utf8) }
  }

  func isRun(by pid: pid_t) -> Bool {
    var running = stat()
    return stat("/proc/\(pid)/exe", &running) == 0 && running.st_dev == file.st_dev && running.st_ino == file.st_ino
  }

  func canBeOpened(in pid: pid_t) -> Bool {
    let line = Files.text("/proc/\(pid)/status")?.lines.first { $0.hasPrefix("SigCgt:") }
    guard isRun(by: pid), let caught = line?.words.last.flatMap({ UInt64($0, radix: 16) }) else { return false }
    return caught & 1 << (readySignal - 1) != 0
  }
}
