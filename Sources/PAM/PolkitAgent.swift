import WhorlCSystem

/// The kind of polkit authentication agent that polkit's helper is working for. The kind decides who draws the prompt.
enum PolkitAgent {
  /// A desktop's dialog, which can notice a match while its prompt is open.
  case dialog
  /// The text agent of pkexec, run0 and systemctl. Once it has been asked for a password, it reads nothing from the
  /// helper until the user presses Enter. So the module asks on the terminal itself.
  case text(Terminal)
  /// A text agent on a terminal that the helper cannot use, as when the helper runs as a service. The user has to press
  /// Enter before a scan starts.
  case textOutOfReach

  /// Tells the kinds apart by whether the agent has /dev/tty open. A text agent keeps it open, and a dialog has no
  /// reason to, even if it was started from a terminal.
  init(helperFor peer: Peer?) {
    let agent = peer?.pid ?? getppid()
    if terminalsOpen(in: String(agent)) == 0 {
      self = .dialog
    } else if peer == nil, let terminal = Terminal(), terminal.echoes {
      self = .text(terminal)
    } else {
      self = .textOutOfReach
    }
  }
}

extension Terminal {
  /// Asks for a password, with the kernel's own line editing. Returns nil after Ctrl-D. The caller must restore the
  /// terminal's settings.
  func askForPassword(prompt: String) -> SecretBytes? {
    var settings = termios()
    guard tcgetattr(descriptor.number, &settings) == 0 else { return nil }
    settings.c_lflag = settings.c_lflag & ~tcflag_t(ECHO) | tcflag_t(ICANON | ECHONL)
    guard tcsetattr(descriptor.number, TCSAFLUSH, &settings) == 0 else { return nil }
    write(prompt)
    let password = SecretBytes()
    while let key = readKey() {
      if key == UInt8(ascii: "\n") { return password }
      password.append(key)
    }
    return nil
  }
}
