import WhorlCSystem
import WhorlSystem
import WhorlWire

extension Command {
  static var lockScreen: Command {
    Command(
      name: "lock-screen", operands: "-- LOCKER [ARG…]", summary: tr("Run a screen locker, and open it at a touch."),
      details: tr("It can open these: %1. Any other locker is only run.", KnownLocker.names.joined(separator: ", ")),
      options: [Option("desktop", tr("run no locker, and open every lock of this GNOME or KDE session"))],
      words: KnownLocker.names
    ) { call in
      guard call.arguments.has("desktop") else {
        throw UsageError(tr("A locker is needed, as in: whorl lock-screen -- swaylock -f"))
      }
      DesktopUnlocker.run()
    }
  }

  /// Runs the locker and exits, if `words`, the whole command line, is `lock-screen` with a locker. Otherwise returns.
  /// That command bypasses the usual parser, because the words after the locker's name are the locker's own, and
  /// because a usage error must never leave the screen unlocked.
  static func runLockerIfNamed(in words: [String]) {
    guard let command = CommandLineTool.positionOfCommand(in: words), words[command] == "lock-screen" else { return }
    let rest = words[(command + 1)...]
    let separator = rest.first?.hasPrefix("-") == true ? rest.firstIndex(of: "--") : nil
    guard let start = separator.map({ $0 + 1 }) ?? rest.firstIndex(where: { !$0.hasPrefix("-") }), start < words.count
    else { return }
    let ignored = (words[..<command] + rest[..<start]).filter { $0 != "--" }
    let warnings = ignored.map { tr("%1 is ignored before a locker.", $0) }
    exit(LockerLaunch(program: words[start], arguments: Array(words[(start + 1)...]), warnings: warnings).run())
  }
}
