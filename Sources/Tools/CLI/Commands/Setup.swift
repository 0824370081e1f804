import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var enable: Command {
    Command(name: "enable", summary: tr("Switch Whorl on, in place of fprintd (root only)."), options: [.yes, .json]) {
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
        ([Colour.yellow.paint($0.problem)] + $0.names + [tr("Fix: %1", $0.fix)]).joined(separator: "\n  ")
      }
      call.report(
        .object(["findings": doctor.findingsAsJSON]),
        ([table(doctor.facts)] + (findings.isEmpty ? [Colour.green.paint(tr("Nothing is wrong."))] : findings)).joined(
          separator: "\n\n"))
      if !findings.isEmpty { throw Failure("") }
    }
  }
}
