import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var setup: Command {
    Command(
      name: "setup", summary: tr("Get from the installed package to a working finger, and pick what it is for."),
      details: tr("It shows each change first, and is safe to run again. Run it as yourself, without sudo."),
      options: [
        Option("undo", tr("take your own changes back, and delete no finger, key, passkey or secret")),
        Option("yes", tr("ask nothing, and take each offer's default")), .json,
      ]
    ) { call in
      let firstRun = try FirstRun(call)
      if call.arguments.has("undo") { try firstRun.undo() } else { try firstRun.run() }
    }
  }

  static var enable: Command {
    Command(
      name: "enable", summary: tr("Switch Whorl on, in place of fprintd (root only)."),
      options: [Option("brief", tr("do not say what to do next")), .yes, .json]
    ) {
      try Switch(call: $0).enable()
    }
  }

  static var disable: Command {
    Command(
      name: "disable", summary: tr("Switch Whorl off, and put everything back (root only)."), options: [.yes, .json]
    ) {
      try Switch(call: $0).disable()
    }
  }

  static var doctor: Command {
    Command(
      name: "doctor", summary: tr("Find out why the reader does not work."),
      details: tr("The exit code is 1 if there are findings. For a bug report, run: whorl report"),
      options: [.user, .json]
    ) { call in
      let doctor = Doctor(asking: Result { () throws(Refusal) in try DaemonClient(as: Origin(user: call.user)) })
      let findings = doctor.findings.map {
        ([Colour.yellow.paint($0.problem)] + $0.names + [tr("See: %1", $0.link), tr("Fix: %1", $0.fix)]).joined(
          separator: "\n  ")
      }
      call.report(
        .object(["findings": doctor.findingsAsJSON]),
        ([table(doctor.facts)] + (findings.isEmpty ? [Colour.green.paint(tr("Nothing is wrong."))] : findings)).joined(
          separator: "\n\n"))
      if !findings.isEmpty { throw Failure("") }
    }
  }
}
