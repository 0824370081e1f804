/// A process's controlling terminal.
package enum TerminalKind: Equatable, Sendable {
  case virtualConsole(Int)
  case pseudo
  /// A serial line, or a hypervisor's console.
  case line
}

package struct ProcessState: Sendable {
  package let pid: Int32
  /// The process's name. The process can set it to anything, so it proves nothing.
  package var name = ""
  package var parent: Int32 = 0
  package var group: Int32 = 0
  /// When the process started, in clock ticks since the boot.
  package var startTime = 0
  package var isStopped = false
  /// True if the process has exited, and its parent has not collected it yet.
  package var isZombie = false
  /// True if the process has a terminal, and another process group is in that terminal's foreground.
  package var isInBackground = false
  package var terminal: TerminalKind?
  /// The terminal's path in /dev. Nil unless it is a virtual console or a pseudo-terminal.
  package var terminalPath: String?

  package init(pid: Int32) { self.pid = pid }
}

extension ProcessState {
  /// Reads /proc/PID/stat: `PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND-GROUP`, 13 other fields, then the
  /// start time. NAME may hold anything.
  package init?(pid: Int32, stat line: ArraySlice<UInt8>) {
    guard let open = line.firstIndex(of: UInt8(ascii: "(")),
      let close = line.lastIndex(of: UInt8(ascii: ")")), open < close
    else { return nil }
    var rest = line[close...].dropFirst(2)
    func field() -> ArraySlice<UInt8> {
      let word = rest.prefix { $0 != 0x20 }
      rest = rest.dropFirst(word.count + 1)
      return word
    }
    func number() -> Int32? { Int32(String(decoding: field(), as: UTF8.self)) }
    guard let state = field().first, let parent = number(), let group = number(), number() != nil,
      let device = number(), let foreground = number()
    else { return nil }
    self.init(pid: pid)
    name = String(decoding: line[open + 1..<close], as: UTF8.self)
    self.parent = parent
    self.group = group
    isStopped = state == UInt8(ascii: "T")
    isZombie = state == UInt8(ascii: "Z")
    isInBackground = device != 0 && foreground != group
    setTerminal(device: device)
    for _ in 0..<13 { _ = field() }
    startTime = Int(String(decoding: field(), as: UTF8.self)) ?? 0
  }

  /// Sets the terminal from its device number. The major and minor numbers are those in the kernel's devices.txt.
  private mutating func setTerminal(device: Int32) {
    let major = device >> 8 & 0xFFF
    let minor = Int(device & 0xFF | device >> 12 & 0xFFF00)
    switch (major, minor) {
    case (0, _): break
    case (4, 1...63):
      terminal = .virtualConsole(minor)
      terminalPath = "/dev/tty\(minor)"
    case (136, _):
      terminal = .pseudo
      terminalPath = "/dev/pts/\(minor)"
    default: terminal = .line
    }
  }
}
