import WhorlCSystem

/// A terminal, with the settings that it had when it was opened.
package final class Terminal: Sendable {
  package let descriptor: Descriptor
  private let original: termios

  /// Opens the controlling terminal. Returns nil if there is none, and in a background job, which may neither read the
  /// terminal nor change it.
  package convenience init?() {
    self.init(path: "/dev/tty")
    guard tcgetpgrp(descriptor.number) == getpgrp() else { return nil }
  }

  /// Opens the terminal at `path`, which may be another process's.
  package init?(path: String) {
    var settings = termios()
    guard let descriptor = try? Descriptor(open: path, O_RDWR), tcgetattr(descriptor.number, &settings) == 0 else {
      return nil
    }
    self.descriptor = descriptor
    original = settings
  }

  package var echoes: Bool {
    var settings = termios()
    return tcgetattr(descriptor.number, &settings) != 0 || settings.c_lflag & tcflag_t(ECHO) != 0
  }

  package var understandsEscapes: Bool { !(environmentValue("TERM") ?? "").hasSameBytes(as: "dumb") }

  /// Cuts text to what fits on one line, reckoning two columns for each character of the wide scripts.
  package func fitting(_ text: String) -> String {
    let width = Int(whorl_terminal_width(descriptor.number))
    var room = (width > 1 ? width : 80) - 1
    var line = ""
    for scalar in text.unicodeScalars {
      room -= scalar.value >= 0x2E80 ? 2 : 1
      if room < 0 { break }
      line.unicodeScalars.append(scalar)
    }
    return line
  }

  package func write(_ text: String) { try? Descriptor.write(Array(text.utf8), to: descriptor.number) }

  /// Turns off the echo and line editing, so that each key can be read at once and does not show. With `keepingSignals`
  /// off, Ctrl-C, Ctrl-Z and Ctrl-\ are keys like any other.
  package func hideInput(keepingSignals: Bool) {
    var settings = original
    settings.c_lflag &= ~tcflag_t(ECHO | ECHONL | ICANON | (keepingSignals ? 0 : ISIG))
    withUnsafeMutableBytes(of: &settings.c_cc) {
      $0[Int(VMIN)] = 1
      $0[Int(VTIME)] = 0
    }
    tcsetattr(descriptor.number, TCSANOW, &settings)
  }

  /// Waits for one byte of input. Returns nil when the terminal has hung up.
  package func readKey() -> UInt8? {
    var key: UInt8 = 0
    return (try? Errno.check { read(descriptor.number, &key, 1) }) == 1 ? key : nil
  }

  /// True if typed keys are waiting to be read. Call `hideInput` first, or a line without its Enter does not count.
  package var hasInput: Bool { whorl_pending_input(descriptor.number) > 0 }

  /// Reads and discards keys, up to Enter or a pause. Someone who is in the middle of a password goes on typing after a
  /// finger has matched, and those keys must reach neither the command nor the shell.
  package func swallowRestOfLine() {
    let endings: [UInt8] = [0x03, 0x04, 0x0A, 0x0D]
    while !waitForInput(on: [descriptor.number], until: Deadline(in: 1500)).isEmpty {
      guard let key = readKey(), !endings.contains(key) else { return }
    }
  }

  package func restore(discardingInput: Bool) {
    var settings = original
    if discardingInput { tcflush(descriptor.number, TCIFLUSH) }
    tcsetattr(descriptor.number, TCSANOW, &settings)
  }
}

package func environmentValue(_ name: String) -> String? {
  guard let value = getenv(name), value.pointee != 0 else { return nil }
  return String(cString: value)
}

/// True if this process was started inside an SSH login. sudo scrubs its environment, so this also reads the original
/// one from /proc.
package func startedOverSSH() -> Bool {
  if environmentValue("SSH_CONNECTION")?.isEmpty == false { return true }
  // Read /proc only in a setuid program, since no other has a reason to scrub its environment.
  guard getauxval(UInt(AT_SECURE)) != 0,
    let bytes = try? Descriptor(open: "/proc/self/environ", O_RDONLY).readAll(limit: 1 << 20)
  else { return false }
  return bytes.split(separator: 0).contains { $0.count > 15 && $0.starts(with: "SSH_CONNECTION=".utf8) }
}
