import Foundation
import Rig
import WhorlRecords
import WhorlSystem
import WhorlWire

/// A job that is measured at a usual size, and at ten times that size.
private struct Job {
  let name: String
  let size: Int
  let fill: (Laptop, _ count: Int) throws -> Void
  /// The shell script to measure, which runs as alice.
  let script: String
  /// Runs before each round, and is not measured.
  var reset: (Laptop) throws -> Void = { _ in }
}

/// The processor time of a script and of the daemon and the agent that serve it, in milliseconds, and the script's peak
/// memory in kilobytes.
private func cost(of script: String, on laptop: Laptop, agent: Program) throws -> (time: Double, memory: Double) {
  let servers = [try laptop.daemon.process(named: "whorld"), try agent.process(named: "whorl-agent")]
  func serversTime() -> Double {
    servers.map { pid in
      var clock = clockid_t()
      var time = timespec()
      clock_getcpuclockid(pid, &clock)
      clock_gettime(clock, &time)
      return Double(time.tv_sec) * 1000 + Double(time.tv_nsec) / 1e6
    }.reduce(0, +)
  }
  let before = serversTime()
  let command = Sandbox.usingAgent + "whorl-test-host cost " + "(\(script)) >/dev/null 2>&1".shellWord
  let client = try laptop.sandbox.start(command, as: "alice")
  if script.contains("ssh-keygen") {
    try agent.expect("Touch the fingerprint reader")
    try laptop.sandbox.must("whorl sim match")
  }
  let figures = try client.finish(within: 300).output.words.compactMap { Double($0) }
  guard figures.count == 2 else { throw RigError("“\(script)” failed: \(client.output)") }
  return (figures[0] + serversTime() - before, figures[1])
}

private func fillWithSecrets(of bytes: Int) -> (Laptop, Int) throws -> Void {
  { try $0.sandbox.must("whorl-test-host fill \($1) \(bytes)", as: "alice", within: 600) }
}

private func fillWithKeys(_ laptop: Laptop, count: Int) throws {
  try laptop.sandbox.must("for n in $(seq \(count)); do whorl key create k$n >~/k.pub; done", as: "alice", within: 600)
}

/// Stores one real passkey, and copies its file under other names. Copies will do, as a listing reads no private part.
private func fillWithPasskeys(_ laptop: Laptop, count: Int) throws {
  let relay = try RelayStandIn(in: laptop.sandbox)
  try relay.accept()
  try relay.startRegistration(user: "ann")
  try laptop.sandbox.must("whorl sim match")
  _ = try relay.response()
  let path = laptop.sandbox.outside(try laptop.sandbox.must("ls /var/lib/whorl/vault/users/*/*/passkeys/*").trimmed)
  guard var record = StateRecord(kind: "key", at: path) else { throw RigError("no passkey was stored") }
  for _ in 1..<count {
    let name = randomBytes(16).hexadecimal
    record.fields["name"] = name
    try Files.write(record.bytes, to: path.parentFolder + "/" + name.utf8.hexadecimal, synced: false)
  }
}

func measureGrowth() throws {
  let export = #"printf 'p\nalice-secret\n' | whorl secret export ~/backup --yes"#
  let jobs = [
    Job(name: "`secret list`", size: 1000, fill: fillWithSecrets(of: 1), script: "whorl secret list"),
    Job(name: "`passkey list`", size: 1000, fill: fillWithPasskeys, script: "whorl passkey list"),
    Job(name: "`key list`", size: 100, fill: fillWithKeys, script: "whorl key list"),
    Job(name: "A signature through the agent, among keys", size: 100, fill: fillWithKeys, script: signingCommand("k")),
    Job(name: "`secret export`, 40 kB each", size: 300, fill: fillWithSecrets(of: 40_000), script: export),
    Job(
      name: "`secret import`, 40 kB each", size: 300,
      fill: { laptop, count in
        try fillWithSecrets(of: 40_000)(laptop, count)
        try laptop.sandbox.must(export, as: "alice", within: 300)
      }, script: "echo p | whorl secret import ~/backup",
      reset: { try $0.sandbox.must("rm -r /var/lib/whorl/vault/users/alice/*/items") }),
  ]
  printOutput(
    "\n| Processor time in milliseconds: median of 5 | Size | At that size | At ten times | ÷ | Peak MiB of the command |"
  )
  printOutput("|---|---|---|---|---|---|")
  for job in jobs {
    let columns = try [job.size, 10 * job.size].map { count in
      let laptop = try Laptop(nil)
      let agent = try laptop.sandbox.startAgent()
      try laptop.sandbox.openVault()
      try job.fill(laptop, count)
      return try (0..<5).map { _ in
        try job.reset(laptop)
        return try cost(of: job.script, on: laptop, agent: agent)
      }
    }
    let times = columns.map { percentile($0.map(\.time), 0.5) }
    let peaks = columns.map { String(Int(percentile($0.map(\.memory), 1) / 1024)) }.joined(separator: ", ")
    let cells = [job.name, String(job.size)] + (times + [times[1] / times[0]]).map(format) + [peaks]
    printOutput("| " + cells.joined(separator: " | ") + " |")
  }
}
