import Foundation
import LaptopRig
import Rig
import Testing

/// whorl-reader and whorl-inspect, under the sandboxes that their units give them.
@Suite(.needsLaptop) struct HelperTests {
  private let laptop: EmulatedLaptop
  private var console: Console { laptop.console }

  init() throws { laptop = try EmulatedLaptop.withWhorl() }

  private func signalReaderProcess(_ signal: String) throws -> String {
    try laptop.must("pid=$(pidof whorl-reader); kill -\(signal) $pid; echo $pid").trimmed
  }

  /// Waits until the helper is gone. The emulated sensor goes on waiting for a finger until the next helper resets it.
  private func waitForNewScan(after pid: String, opens: Int) throws {
    try laptop.wait(for: "a new helper opening the reader") {
      try laptop.run("test -e /proc/\(pid)").status != 0 && laptop.reader.sensor.opens > opens
    }
  }

  private func replaceReaderProcess(with signal: String) throws {
    let opens = laptop.reader.sensor.opens
    try waitForNewScan(after: try signalReaderProcess(signal), opens: opens)
  }

  @Test(arguments: ["KILL", "STOP"])
  func `a prompt outlives its reader process in every state, and no miss is lost or invented`(signal: String) throws {
    try laptop.must("printf sealed-value | whorl secret set token --user alice")

    // With the reader closed.
    try laptop.waitUntilReaderIsSuspended()
    _ = try signalReaderProcess(signal)
    try laptop.sudoWithFinger()

    // While the reader stays open for the next prompt.
    let opens = laptop.reader.sensor.opens
    let pid = try signalReaderProcess(signal)
    try console.start("sudo id").expect(invitation)
    try waitForNewScan(after: pid, opens: opens)

    // While it listens.
    try laptop.reader.waitUntilListening()
    try replaceReaderProcess(with: signal)
    #expect(try laptop.missesLeft == 5)

    // While the finger of a miss stays down.
    try laptop.reader.waitUntilListening()
    laptop.reader.press("stranger")
    try console.expect("Lift your finger")
    try replaceReaderProcess(with: signal)
    sleep(2)
    try laptop.liftFinger()
    #expect(try laptop.missesLeft == 4)
    try laptop.touch("alice")
    try console.expect("uid=0(root)")

    // While the reader is being opened.
    try laptop.waitUntilReaderIsSuspended()
    laptop.reader.change { $0.goodix.opensToIgnore = 1 }
    try console.start("whorl secret get token")
    try laptop.wait(for: "the open") { laptop.reader.device.goodix.opensToIgnore == 0 }
    try replaceReaderProcess(with: signal)
    try laptop.touch("alice")
    try console.expect("sealed-value")

    // In the middle of an enrolment, which starts over.
    try console.start("whorl enroll left-thumb").expect("Password:").type("alice-secret\n")
    try laptop.touch("thumb")
    try laptop.reader.waitUntilListening()
    try replaceReaderProcess(with: signal)
    try laptop.giveEnrolmentTouches(with: "thumb")
    try console.expect("Enrolled")
    #expect(try laptop.crashes == 0 && laptop.missesLeft == 5)
  }

  @Test func `the reader process may open the reader and nothing else, and whorld may not open it`() throws {
    try laptop.must("install -D -m 644 /dev/null /var/lib/fprint/fw/firmware; systemctl restart whorld")
    try laptop.waitUntilReaderIsFound()
    try laptop.sudoWithFinger()
    let status = try laptop.must("cat /proc/$(pidof whorl-reader)/status").lines.map(\.words)
    let uid = try laptop.must("id -u whorl-reader").trimmed
    #expect(status.contains(["Uid:", uid, uid, uid, uid]) && status.contains(["CapBnd:", "0000000000000000"]))
    #expect(status.contains(["NoNewPrivs:", "1"]) && status.contains(["Seccomp:", "2"]))

    let inItsPlace =
      "nsenter -m -t $(pidof whorl-reader) setpriv --reuid whorl-reader --regid whorl-reader --clear-groups"
    let writable = try laptop.run("\(inItsPlace) find /dev/bus/usb -type c -writable").output
    #expect(try writable == laptop.must("udevadm info -r -q name /sys/bus/usb/devices/1-1"))
    for path in [
      "/var/lib/whorl", "/var/lib/fprint/alice", "/home/alice", "/run/whorl/socket", "/run/dbus/system_bus_socket",
    ] {
      #expect(try laptop.run("test -e \(path) && ! \(inItsPlace) test -r \(path)").status == 0, "\(path)")
    }

    try laptop.must("\(inItsPlace) cat /var/lib/fprint/fw/firmware")

    let daemon = try laptop.must("cd /proc/$(pidof whorld); cat status maps; ls -l fd")
    let killAndOverrideFileModes = "0000000000000022"
    #expect(daemon.lines.map(\.words).contains(["CapBnd:", killAndOverrideFileModes]))
    #expect(!daemon.contains("libfprint") && !daemon.contains("libusb") && !daemon.contains("/dev/bus/usb"))

    try laptop.must("chgrp root \(writable.trimmed)")
    #expect(try laptop.run("whorl doctor").output.contains("udev has not given the reader"))
  }

  @Test func `a stop closes the reader first, and no helper outlives whorld or misses a new reader`() throws {
    try console.start("sudo id").expect(invitation)
    try laptop.reader.waitUntilListening()
    try laptop.must("systemctl stop whorld.socket whorld.service; sleep 3")
    #expect(
      try laptop.run("pidof whorld whorl-reader whorl-inspect || journalctl -u whorld | grep crashed").status != 0)
    try console.type("alice-secret\n")
    try console.expect("uid=0(root)")

    try laptop.must("systemctl start whorld")
    try laptop.waitUntilReaderIsFound()
    try laptop.sudoWithFinger()
    let stopped = try signalReaderProcess("STOP")
    try laptop.must(
      "kill -KILL $(pidof whorld); while [ -e /proc/\(stopped) ]; do sleep 1; done; systemctl start whorld")
    try laptop.waitUntilReaderIsFound()
    try laptop.sudoWithFinger()

    laptop.reader.unplug()
    try laptop.wait(for: "the reader going") { try !(laptop.status["reader"] is String) }
    _ = try signalReaderProcess("STOP")
    try laptop.reader.plugIn()
    try laptop.waitUntilReaderIsFound()
  }

  @Test func `a finger opens sudo where /proc hides other users' processes`() throws {
    try laptop.must("mount -o remount,hidepid=invisible,gid=4 /proc; systemctl restart whorld")
    try laptop.waitUntilReaderIsFound()
    try laptop.sudoWithFinger()
    try laptop.must("journalctl -u whorld -o cat | grep 'finger: success user=alice program=/usr/bin/sudo '")
  }
}
