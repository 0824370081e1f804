import Foundation
import Rig
import WhorlSystem
import WhorlWire

// `make bench`: Debian's fprintd, Whorl's latest release and this one in turns, through real libpam, each on a virtual
// reader of the same kind.

let rounds = 200

func percentile(_ values: [Double], _ share: Double) -> Double {
  values.sorted()[min(Int(Double(values.count) * share), values.count - 1)]
}

func format(_ value: Double) -> String { String(format: value < 100 ? "%.2f" : "%.0f", value) }

func summary(of times: [Double]) -> String { "\(format(percentile(times, 0.5))) (\(format(percentile(times, 0.95))))" }

func printHeader(baseline: String, measured: String) {
  printOutput(
    "\n| Milliseconds: median (95th percentile) | \(baseline) | Whorl 0.2 | \(measured) | ÷ \(baseline) | ÷ 0.2 |")
  printOutput("|---|---|---|---|---|---|")
}

/// Prints each column's summary, and then the last column's median divided by that of each other column.
func printRow(_ name: String, _ columns: [[Double]]) {
  let medians = columns.map { percentile($0, 0.5) }
  let ratios = medians.dropLast().map { format((medians.last ?? .nan) / $0) }
  printOutput("| " + ([name] + columns.map(summary) + ratios).joined(separator: " | ") + " |")
}

/// Measures the contenders in turns, in a random order each round, and returns a column of results for each. Two
/// warm-up rounds are dropped.
func inTurns<Value>(_ contenders: [Contender], count: Int = rounds, _ measure: (Contender) throws -> Value) throws
  -> [[Value]]
{
  var columns = contenders.map { _ in [Value]() }
  for _ in 0..<count + 2 {
    for index in contenders.indices.shuffled() { columns[index].append(try measure(contenders[index])) }
  }
  return columns.map { Array($0.dropFirst(2)) }
}

func allDaemons(withLogind: Bool) throws -> [Contender] {
  try Contender.Daemon.allCases.map { daemon in
    let contender = try Contender(daemon, withLogind: withLogind)
    try contender.enroll()
    try contender.start()
    return contender
  }
}

func compareWithFprintd() throws {
  printHeader(baseline: "fprintd", measured: "Whorl")
  let withLogind = try inTurns(allDaemons(withLogind: true)) { try $0.measure().whole }
  printRow("A whole transaction with a match, with logind", withLogind)

  let contenders = try allDaemons(withLogind: false)
  let samples = try inTurns(contenders) { try $0.measure() }
  printRow("A whole transaction with a match", samples.map { $0.map(\.whole) })
  printRow("Touch to success", samples.map { $0.map(\.toSuccess) })
  printRow("A user with no prints", try inTurns(contenders) { try $0.measure(user: "bob").whole })

  // Add 400 processes, because for sudo the daemon searches all processes for a locker.
  for contender in contenders {
    try contender.sandbox.start("for n in $(seq 400); do sleep 3600 & done; echo up; wait").expect("up")
  }
  printRow(
    "Match to success in sudo among 400 processes, with a sensor that compares for 30 ms",
    try inTurns(contenders) { try $0.measure(service: "sudo", comparing: "30").toSuccess })
  printRow(
    "The same, with a sensor that reports nothing before the match",
    try inTurns(contenders) { try $0.measure(service: "sudo").toSuccess })

  func usage() throws -> [(memory: Int, descriptors: Int, wakeUps: Int)] {
    try contenders.map { try $0.sandbox.usage(of: $0.isWhorl ? "whorld" : "fprintd") }
  }
  sleep(20)
  let before = try usage()
  sleep(10)
  let after = try usage()
  let helpers = try ["whorl-reader", "whorl-inspect"].map { name in
    "\(name) \(try contenders.last?.sandbox.usage(of: name).memory ?? 0) KB"
  }
  let isOpen = contenders.contains { $0.reader.isOpen }

  let starts = try inTurns(contenders, count: rounds / 4) { contender in
    try contender.awaitActivation()
    return try contender.measure().toPrompt
  }
  printRow("Start to prompt, daemon not yet running", starts)
  let idle = zip(before, after).map { "\($1.memory) KB and \($1.wakeUps - $0.wakeUps) wake-ups" }
  printOutput(
    "\nIdle for 10 s, in that order: \(idle.joined(separator: "; ")). The readers are \(isOpen ? "open" : "closed").")
  printOutput("Beside this build's whorld: \(helpers.joined(separator: "; ")).")
}

/// Returns three contenders: this build with one of something, and the latest release and this build with many.
func oneAndMany(_ kind: VirtualReader.Kind, setUp: (Contender, _ hasMany: Bool) throws -> Void) throws -> [Contender] {
  try [(Contender.Daemon.whorl, false), (.latestRelease, true), (.whorl, true)].map { daemon, hasMany in
    let contender = try Contender(daemon, kind)
    try setUp(contender, hasMany)
    return contender
  }
}

func compareManyWithOne() throws {
  printHeader(baseline: "One", measured: "Many")
  if testData != nil {
    let imageReaders = try oneAndMany(.image) { contender, hasMany in
      try contender.sandbox.write(try VirtualReader.imageMessage("whorl"), to: "/run/touch")
      try contender.enroll("right-ring-finger", with: "whorl")
      guard hasMany else { return }
      try contender.enroll("left-thumb", with: "arch")
      try contender.sandbox.must("cd /var/lib/fprint/alice/*/0; for n in 2 3 4 5 6 7 8 a; do cp 1 $n; done")
    }
    let times = try inTurns(imageReaders, count: 15) { try $0.measure().toSuccess }
    printRow("Ten fingers on the image reader, touching the usual one", times)
  }

  let contenders = try oneAndMany(.verifying) { contender, hasMany in
    try contender.enroll()
    try contender.sandbox.must("whorl unlock", as: "alice", input: "alice-secret\n")
    try contender.sandbox.must("whorl-test-host fill \(hasMany ? 1000 : 1)", as: "alice")
    guard hasMany else { return }
    try contender.sandbox.must(
      "cd /var/lib/fprint; for n in $(seq 99); do cp -a alice user$n; echo \"user$n:x:$((5000+n)):100::/:\" >>/etc/passwd; done"
    )
  }
  printRow("A transaction among 100 enrolled users", try inTurns(contenders) { try $0.measure().whole })
  let lookups = try inTurns(contenders) {
    Double(try $0.sandbox.must("whorl-test-host look-up", as: "alice").trimmed) ?? .nan
  }
  printRow("A lookup among 1,000 secrets", lookups)
  try soak(contenders[0])
}

func soak(_ contender: Contender) throws {
  let host = try contender.sandbox.start("exec whorl-test-host soak alice \(contender.reader.kind.socket) /run/touch 0")
  printOutput("\n| Transactions | whorld: KB, descriptors | The host: KB, descriptors |\n|---|---|---|")
  for (count, total) in [(1000, 1000), (4000, 5000), (5000, 10_000)] {
    host.type("\(count)\n")
    try host.expect("\(count) matched", within: 600)
    let usages = try ["whorld", "whorl-test-host"].map { try contender.sandbox.usage(of: $0) }
    printOutput("| \(total) | " + usages.map { "\($0.memory), \($0.descriptors)" }.joined(separator: " | ") + " |")
  }
}

do {
  if CommandLine.arguments.contains("laptop") {
    var bench = try LaptopBench()
    try bench.run()
  }
  let parts = [
    ("unlock", compareWithFprintd), ("many", compareManyWithOne), ("keys", measureSigning),
    ("passkeys", measurePasskeys), ("logins", measureLogins), ("growth", measureGrowth), ("sheet", measureSheet),
    ("programs", measurePrograms),
  ]
  for (name, run) in parts where CommandLine.arguments.count == 1 || CommandLine.arguments.contains(name) { try run() }
} catch {
  printError("\(error)")
  exit(1)
}
