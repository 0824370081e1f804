import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var report: Command {
    Command(
      name: "report", summary: tr("Print what a bug report needs."),
      details: tr("It holds no name, serial number, print or secret."),
      options: [
        Option("trial", tr("try the reader step by step, and print a row for the table of readers")), .user, .json,
      ]
    ) { call in
      let results = try call.arguments.has("trial") ? ReaderTrial(call).run() : nil
      let report = Report(asking: Result { () throws(Refusal) in try DaemonClient(as: Origin(user: call.user)) })
      guard let results else { return call.report(report.json, report.text) }
      let row = report.row(for: results, on: try call.connect().status().reader)
      printError("\n" + tr("Please send this row, in an issue or as a change to docs/reference/readers.md:"))
      call.report(.object(["row": .string(row)]), row)
    }
  }
}

/// The output of `whorl report`. Its labels are not translated, since they are for whoever reads the bug report.
private struct Report {
  private let doctor: Doctor
  private let readers: [ReaderReport]
  private let problems: [String]
  private let kernel = Files.text("/proc/sys/kernel/osrelease")?.trimmed ?? "?"
  private let libfprint = Self.libfprintVersion
  private let desktop = ["XDG_CURRENT_DESKTOP", "XDG_SESSION_TYPE"].compactMap(environmentValue).joined(separator: ", ")
  private let usbIDs = USBReader.plugged.map(\.id)
  private let hasTPM = Files.exists("/dev/tpmrm0")

  init(asking daemon: Result<DaemonClient, Refusal>) {
    doctor = Doctor(asking: daemon)
    readers = (try? daemon.get().readers(lookingInside: false)) ?? []
    if case .problems(let lines)? = try? daemon.get().run(Request(.listProblems)) {
      problems = lines
    } else {
      problems = []
    }
  }

  /// The doctor's findings, each cut off at its first quotation mark. What a finding quotes is the user's own text,
  /// such as a setting with a reader's serial number, and must stay out of a bug report.
  private var findings: [String] {
    doctor.findings.map { finding in
      let start = finding.problem.prefix { $0 != "“" }
      return finding.id + ": " + start + (start == finding.problem ? "" : "…")
    }
  }

  var text: String {
    var rows = [
      ("whorl", version), ("system", Doctor.systemName), ("kernel", kernel), ("libfprint", libfprint ?? "?"),
      ("desktop", desktop.isEmpty ? "none" : desktop), ("tpm", hasTPM ? "yes" : "no"),
    ]
    rows += usbIDs.map { ("usb", $0) }
    rows += readers.map {
      ("reader", "\($0.name), driver \($0.driver), prints on the \($0.hasStorage ? "sensor" : "disk")")
    }
    rows += findings.map { ("finding", $0) }
    rows += problems.map { ("error", $0) }
    return table(rows.map { ($0, $1.printable()) })
  }

  /// A row of the manual's table of tried readers.
  func row(for results: [(step: String, result: String)], on name: String?) -> String {
    let driver = readers.first { $0.name == name }?.driver ?? "?"
    let setting = [name ?? "?"] + usbIDs + ["libfprint " + (libfprint ?? "?"), Doctor.systemName, "Whorl " + version]
    let run =
      setting.joined(separator: ", ") + ". " + results.map { "\($0.step): \($0.result)" }.joined(separator: "; ")
    return "| " + [driver, run].map { $0.printable().filter { $0 != "|" } }.joined(separator: " | ") + " |"
  }

  var json: JSON {
    let readers = readers.map {
      JSON.object(["name": .string($0.name), "driver": .string($0.driver), "hasStorage": .bool($0.hasStorage)])
    }
    return .object([
      "whorl": .string(version), "system": .string(Doctor.systemName), "kernel": .string(kernel),
      "libfprint": .optional(libfprint),
      "desktop": .string(desktop), "usb": .strings(usbIDs), "tpm": .bool(hasTPM),
      "readers": .array(readers), "findings": .strings(findings), "errors": .strings(problems),
    ])
  }

  /// The version of libfprint's package, from the package manager. The library cannot be asked for its version, and
  /// forks of it differ only in their packages' versions.
  private static var libfprintVersion: String? {
    let queries = [
      ["dpkg-query", "-W", "-f", "${Version}", "libfprint-2-2"], ["rpm", "-q", "libfprint"],
      ["pacman", "-Q", "libfprint"],
    ]
    return queries.lazy.map { Subprocess.run($0) }.first { $0.status == 0 }?.output.trimmed
  }
}

extension ReaderReport {
  /// The driver's name, which is the first part of the reader's id. The rest is left out, as it can be a serial number.
  fileprivate var driver: String { String(id.prefix { $0 != "/" }) }
}
