import Foundation
import LaptopRig
import Rig
import WhorlSystem
import WhorlWire

/// `make bench-laptop`: measures the floor (bare libfprint), Debian's fprintd, the latest release and Whorl in turns,
/// on one emulated laptop and with one print.
struct LaptopBench {
  private enum Contender: CaseIterable { case floor, fprintd, latestRelease, whorl }

  private enum Wait: String, CaseIterable {
    case closed = "Request to listening, the reader closed"
    case again = "The same, 2 s after a match"
    case miss = "A miss to listening again"
    case touch = "Touch to success"
    case wake = "Waking to listening"
  }

  private typealias Span = (milliseconds: Double, transfers: Int)

  private static let printPath = "/var/lib/fprint/alice/*/*/7"

  private let laptop: EmulatedLaptop
  private var spans: [Wait: [Contender: [Span]]] = [:]

  init() throws {
    let tools = executablePath.parentFolder
    laptop = try EmulatedLaptop(packages: [
      "floor": tools + "/whorl-test-floor", "host": tools + "/whorl-test-host",
      "released.deb": (Sandbox.latestRelease ?? "") + "/whorl.deb",
    ])
    try laptop.must(
      "modprobe usbmon; echo 'auth required pam_fprintd.so' >/etc/pam.d/gdm-fingerprint; systemd-run -q fprintd-enroll alice"
    )
    try laptop.giveEnrolmentTouches()
    try laptop.must("sleep 2")
    let delays = try recordedDelays()
    laptop.reader.change { $0.goodix.delays = delays }
  }

  mutating func run() throws {
    defer { printTable() }
    for contender in Contender.allCases {
      printError("Measuring \(contender)…")
      switch contender {
      case .floor, .fprintd: try laptop.must("systemctl stop fprintd")
      case .latestRelease: try laptop.must("dpkg -i /root/released.deb && whorl enable --yes", within: 300)
      case .whorl: try laptop.install()
      }
      for _ in 0..<5 { try measureRequests(of: contender) }
      for _ in 0..<3 { try measureWaking(of: contender) }
    }
  }

  private func printTable() {
    printOutput(
      "\n| Median milliseconds (USB transfers) | Floor | fprintd | Whorl 0.2 | Whorl | ÷ floor | ÷ fprintd | ÷ 0.2 |\n|---|---|---|---|---|---|---|---|"
    )
    for wait in Wait.allCases {
      let medians = Contender.allCases.map {
        spans[wait]?[$0].map { $0.sorted { $0.milliseconds < $1.milliseconds }[$0.count / 2] }
      }
      let cells = medians.map { $0.map { "\(format($0.milliseconds)) (\($0.transfers))" } ?? "" }
      let ratios = medians.dropLast().map {
        $0.map { format((medians[3]?.milliseconds ?? .nan) / $0.milliseconds) } ?? ""
      }
      printOutput("| " + ([wait.rawValue] + cells + ratios).joined(separator: " | ") + " |")
    }
  }

  /// Measures a request with a miss and a match, and then a second request with a match.
  private mutating func measureRequests(of contender: Contender) throws {
    // Start with the reader closed. fprintd is stopped, because as shipped it exits after 30 s of rest.
    try laptop.must(contender == .fprintd ? "systemctl stop fprintd; sleep 4" : "sleep 10")
    // The floor program wakes the reader as it finds it, so hold its input open until the reader is suspended again.
    try startTracing(
      contender == .floor ? "sleep 5 | /root/floor 2 \(Self.printPath)" : "setsid -w /root/host requests alice 2")
    for finger in ["stranger", "alice", "alice"] { try tap(with: finger) }
    let (trace, requests, matches) = try finishTracing()

    let miss = try trace.first(.verdict, after: requests[0])
    note(.closed, of: contender, from: requests[0], to: try trace.first(.listening, after: requests[0]), in: trace)
    note(.again, of: contender, from: requests[1], to: try trace.first(.listening, after: requests[1]), in: trace)
    note(.miss, of: contender, from: miss, to: try trace.first(.listening, after: miss), in: trace)
    for match in matches {
      note(.touch, of: contender, from: try trace.last(.touch, before: match), to: match, in: trace)
    }
  }

  /// Measures the time from waking until the reader listens. Waking is the moment at which the journal got the kernel's
  /// "suspend exit" message.
  private mutating func measureWaking(of contender: Contender) throws {
    let signal = "busctl wait /org/freedesktop/login1 org.freedesktop.login1.Manager PrepareForSleep >&2"
    let untilAwake = "(\(signal); \(signal))"
    switch contender {
    case .floor:
      try startTracing("\(untilAwake) | /root/floor 1 \(Self.printPath)")
      try laptop.must("sleep 3")
    case .fprintd:
      // fprintd's scans do not survive a sleep, so measure its best case: it is running already, and is asked
      // upon waking.
      try startTracing("\(untilAwake); setsid -w /root/host requests alice 1")
      try laptop.must("fprintd-list alice; sleep 3")
    case .latestRelease, .whorl:
      try startTracing("setsid -w /root/host requests alice 1")
      try laptop.reader.waitUntilListening()
    }
    try laptop.suspend()
    try tap(with: "alice")
    let trace = try finishTracing().trace
    let entry = try laptop.must("journalctl -k -g 'PM: suspend exit' -n 1 -o export").lines
    let woke = (entry.value(of: "__MONOTONIC_TIMESTAMP").flatMap { Int($0) } ?? 0) % USBTrace.period
    note(.wake, of: contender, from: woke, to: try trace.first(.listening, after: woke), in: trace)
  }

  private mutating func note(_ wait: Wait, of contender: Contender, from start: Int, to end: Int, in trace: USBTrace) {
    spans[wait, default: [:]][contender, default: []].append(
      (Double(end - start) / 1000, trace.transfers(from: start, to: end)))
  }

  /// Touches the reader, and lifts the finger as soon as it has been read.
  private func tap(with finger: String) throws {
    do {
      try laptop.reader.touch(finger, for: 0)
    } catch {
      throw RigError(
        "\(error)\n" + (try laptop.must("cat /run/moments /run/errors; tail /run/trace; journalctl -n 10")))
    }
  }

  /// Starts a USB trace, and runs `command` in the background. A PAM host in `command` must leave the serial line with
  /// `setsid`, since a login on a serial line gets no reader.
  private func startTracing(_ command: String) throws {
    try laptop.must(
      """
      cat /sys/kernel/debug/usb/usbmon/1u >/run/trace & echo $! >/run/tracer
      rm -f /run/done; (sleep 1; \(command) >/run/moments; touch /run/done) >/run/errors 2>&1 &
      """)
  }

  private func finishTracing() throws -> (trace: USBTrace, requests: [Int], matches: [Int]) {
    // Wait before sending a command, since that would take the laptop's one processor from the contender.
    sleep(2)
    let moments = try laptop.must("until [ -e /run/done ]; do sleep 1; done; kill $(cat /run/tracer); cat /run/moments")
      .lines.map(\.words)
    func times(of event: String) -> [Int] {
      moments.filter { $0.first == event }.compactMap { Int($0[1]) }.map { $0 % USBTrace.period }
    }
    return (USBTrace(try laptop.must("cut -c 1-80 /run/trace")), times(of: "request"), times(of: "match"))
  }
}
