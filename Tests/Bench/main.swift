import Foundation
import Rig
import WhorlSystem
import WhorlWire

// `make bench`: Whorl and Debian's fprintd in turns, through real libpam, each on a virtual reader of the same kind.

let rounds = 100

/// One transaction, in milliseconds. The pause that stands for the person is in none of these.
struct Sample {
  let toPrompt: Double
  let toSuccess: Double
  var whole: Double { toPrompt + toSuccess }
}

func percentile(_ values: [Double], _ share: Double) -> Double {
  values.sorted()[min(Int(Double(values.count) * share), values.count - 1)]
}

/// One daemon, with a bus and the real polkitd, in a sandbox of its own.
final class Contender {
  let isWhorl: Bool
  let sandbox: Sandbox
  let reader: VirtualReader
  private var daemon: Program?

  init(isWhorl: Bool, _ kind: VirtualReader.Kind = .verifying, withLogind: Bool = false) throws {
    (self.isWhorl, sandbox) = (isWhorl, try Sandbox.withPolkit())
    reader = VirtualReader(kind, at: sandbox.outside(kind.socket))
    try sandbox.write("", to: "/etc/pam.d/other")
    try sandbox.write("auth required \(isWhorl ? "pam_whorl.so" : "pam_fprintd.so")", to: "/etc/pam.d/gdm-fingerprint")
    if withLogind {
      try sandbox.start("exec /lib/systemd/systemd-logind")
      try eventually("logind") { try sandbox.run("busctl status org.freedesktop.login1").status == 0 }
    }
    try sandbox.write(Array("SCAN alice".utf8), to: "/run/touch")
    try startWhorld()
  }

  private func startWhorld() throws {
    daemon = try sandbox.start(
      "exec env \(reader.kind.variable) /usr/libexec/whorld --allow-virtual-readers --tpm none 2>/run/log")
    try eventually("whorld") { try sandbox.run("whorl reader").status == 0 }
  }

  /// Both contenders' prints are enrolled through whorld, since the store is the same.
  func enroll(_ finger: String = "right-index-finger", with name: String = "alice") throws {
    try sandbox.enroll("alice", finger, with: name, at: reader)
  }

  func stop() throws {
    try sandbox.run("kill $(pidof whorld fprintd); while pidof whorld fprintd; do sleep 0.01; done")
    try daemon.take()?.finish()
  }

  func start() throws {
    guard !isWhorl else { return }
    try stop()
    daemon = try sandbox.start("exec env \(reader.kind.variable) /usr/libexec/fprintd -t")
    try eventually("fprintd") { try sandbox.run("fprintd-list alice").status == 0 }
  }

  /// Leaves the daemon to be started by the first client: by the bus, or through its socket.
  func awaitActivation() throws {
    try stop()
    guard isWhorl else {
      let service =
        "[D-BUS Service]\nName=net.reactivated.Fprint\nUser=root\nExec=/usr/bin/env \(reader.kind.variable) /usr/libexec/fprintd"
      try sandbox.write(service, to: "/usr/share/dbus-1/system-services/net.reactivated.Fprint.service")
      try sandbox.must("busctl call org.freedesktop.DBus / org.freedesktop.DBus ReloadConfig")
      return
    }
    let activate = "systemd-socket-activate -l \(Laptop.socket) -E \(reader.kind.variable)"
    daemon = try sandbox.start("exec \(activate) /usr/libexec/whorld --allow-virtual-readers --tpm none").expect(
      "Listening")
  }

  func measure(user: String = "alice") throws -> Sample {
    let pause = reader.kind == .image ? 300 : 15
    let words = try sandbox.must("whorl-test-host time \(user) \(reader.kind.socket) /run/touch \(pause)", within: 60)
      .words
    guard words.count == 3, let first = Double(words[1]), let second = Double(words[2]),
      (words[0] == "PAM_SUCCESS") == (user == "alice")
    else { throw RigError("an unexpected result: \(words)") }
    return Sample(toPrompt: first, toSuccess: second)
  }

  /// Resident kilobytes, open descriptors, and context switches so far.
  func usage(of program: String) throws -> (memory: Int, descriptors: Int, wakeUps: Int) {
    let pid = try sandbox.must("pidof " + program).trimmed
    func sum(_ label: String, _ files: [String]) -> Int {
      files.flatMap { sandbox.text($0).lines }.filter { $0.hasPrefix(label) }.compactMap { Int($0.words[1]) }.reduce(
        0, +)
    }
    let threads = try Files.list(sandbox.outside("/proc/\(pid)/task")).map { "/proc/\(pid)/task/\($0)/status" }
    return (
      sum("VmRSS", ["/proc/\(pid)/status"]), try Files.list(sandbox.outside("/proc/\(pid)/fd")).count,
      sum("voluntary_ctxt", threads)
    )
  }
}

func format(_ value: Double) -> String { String(format: value < 100 ? "%.2f" : "%.0f", value) }

func row(_ name: String, _ first: [Double], _ second: [Double]) {
  let cells = [first, second].map { "\(format(percentile($0, 0.5))) (\(format(percentile($0, 0.95))))" }
  printOutput("| \(name) | \(cells[0]) | \(cells[1]) | \(format(percentile(first, 0.5) / percentile(second, 0.5))) |")
}

func inTurns<Value>(_ count: Int, _ first: () throws -> Value, _ second: () throws -> Value) throws -> (
  [Value], [Value]
) {
  let pairs = try (0..<count + 2).map { _ in (try first(), try second()) }.dropFirst(2)
  return (pairs.map(\.0), pairs.map(\.1))
}

func pair(withLogind: Bool) throws -> (fprintd: Contender, whorl: Contender) {
  let both = try [false, true].map { isWhorl in
    let contender = try Contender(isWhorl: isWhorl, withLogind: withLogind)
    try contender.enroll()
    try contender.start()
    return contender
  }
  return (both[0], both[1])
}

func compareWithFprintd() throws {
  printOutput("| Milliseconds: median (95th percentile) | fprintd | Whorl | fprintd ÷ Whorl |\n|---|---|---|---|")
  for withLogind in [true, false] {
    let (fprintd, whorl) = try pair(withLogind: withLogind)
    let (theirs, ours) = try inTurns(rounds, { try fprintd.measure() }, { try whorl.measure() })
    row(
      "A whole transaction with a match" + (withLogind ? ", with logind" : ""), theirs.map(\.whole), ours.map(\.whole))
    guard !withLogind else { continue }
    row("Touch to success", theirs.map(\.toSuccess), ours.map(\.toSuccess))
    let nobody = try inTurns(
      rounds, { try fprintd.measure(user: "bob").whole }, { try whorl.measure(user: "bob").whole })
    row("A user with no prints", nobody.0, nobody.1)

    sleep(20)
    let before = (try fprintd.usage(of: "fprintd"), try whorl.usage(of: "whorld"))
    sleep(10)
    let after = (try fprintd.usage(of: "fprintd"), try whorl.usage(of: "whorld"))
    let isOpen = whorl.reader.isOpen
    func cold(_ contender: Contender) throws -> Double {
      try contender.awaitActivation()
      return try contender.measure().toPrompt
    }
    let starts = try inTurns(rounds / 4, { try cold(fprintd) }, { try cold(whorl) })
    row("Start to prompt, daemon not yet running", starts.0, starts.1)
    try whorl.sandbox.write("auth required pam_permit.so", to: "/etc/pam.d/gdm-fingerprint")
    let floor = try (0..<rounds).map { _ in try whorl.measure().whole }
    printOutput("\nA transaction with pam_permit alone: \(format(percentile(floor, 0.5))) ms.")
    printOutput(
      "\nIdle: fprintd \(after.0.memory) KB and \(after.0.wakeUps - before.0.wakeUps) wake-ups in 10 s;",
      terminator: " ")
    printOutput(
      "whorld \(after.1.memory) KB and \(after.1.wakeUps - before.1.wakeUps), with the reader \(isOpen ? "open" : "closed")."
    )
  }
}

func imageReader(isWhorl: Bool, fingers: Int) throws -> Contender {
  let contender = try Contender(isWhorl: isWhorl, .image)
  try contender.sandbox.write(try VirtualReader.imageMessage("whorl"), to: "/run/touch")
  try contender.enroll("right-ring-finger", with: "whorl")
  if fingers > 1 {
    try contender.enroll("left-thumb", with: "arch")
    try contender.sandbox.must("cd /var/lib/fprint/alice/*/0; for n in 2 3 4 5 6 7 8 a; do cp 1 $n; done")
  }
  return contender
}

func compareWithItself() throws {
  printOutput("\n| Whorl, milliseconds: median (95th percentile) | Many | One | Many ÷ one |\n|---|---|---|---|")
  if testData != nil {
    let (ten, one) = (try imageReader(isWhorl: true, fingers: 10), try imageReader(isWhorl: true, fingers: 1))
    let times = try inTurns(40, { try ten.measure().toSuccess }, { try one.measure().toSuccess })
    row("Ten fingers on the image reader, touching the usual one", times.0, times.1)
  }
  let (many, one) = (try Contender(isWhorl: true), try Contender(isWhorl: true))
  for contender in [many, one] { try contender.enroll() }
  try many.sandbox.must(
    "cd /var/lib/fprint; for n in $(seq 99); do cp -a alice user$n; echo \"user$n:x:$((5000+n)):100::/:\" >>/etc/passwd; done"
  )
  let users = try inTurns(rounds, { try many.measure().whole }, { try one.measure().whole })
  row("A transaction among 100 enrolled users", users.0, users.1)

  try many.sandbox.must("whorl-test-host fill 1000", as: "alice")
  try one.sandbox.must("whorl-test-host fill 1", as: "alice")
  func lookUp(_ contender: Contender) throws -> Double {
    Double(try contender.sandbox.must("whorl-test-host look-up", as: "alice").trimmed) ?? .nan
  }
  let secrets = try inTurns(rounds, { try lookUp(many) }, { try lookUp(one) })
  row("A lookup among 1,000 secrets", secrets.0, secrets.1)

  let host = try one.sandbox.start("exec whorl-test-host soak alice \(one.reader.kind.socket) /run/touch 0")
  printOutput("\n| Transactions | whorld: KB, descriptors | The host: KB, descriptors |\n|---|---|---|")
  for (count, total) in [(1000, 1000), (4000, 5000), (5000, 10_000)] {
    host.type("\(count)\n")
    try host.expect("\(count) matched", within: 600)
    let cells = try ["whorld", "whorl-test-host"].map { try one.usage(of: $0) }.map {
      "\($0.memory), \($0.descriptors)"
    }
    printOutput("| \(total) | \(cells[0]) | \(cells[1]) |")
  }
}

do {
  try compareWithFprintd()
  try compareWithItself()
} catch {
  printError("\(error)")
  exit(1)
}
