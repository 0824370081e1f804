import Foundation
import Rig
import Testing
import WhorlSystem

/// The recordings in libfprint's own tests, replayed by umockdev through whorl-reader and Debian 13's libfprint.
@Suite(.sandboxed) struct RecordedReaderTests {
  private static let libfprint = checkout + "/.build/libfprint-13"
  private static let recordings = libfprint + "/usr/share/installed-tests/libfprint-2"

  /// The start of a command line that runs a program beside the recorded device.
  private static func replay(_ recording: String) throws -> String {
    let folder = recordings + "/" + recording
    let files = try Files.list(folder).sorted()
    let firstLine = { (file: String) in Subprocess.run(["head", "-n", "1", folder + "/" + file]).output.words }
    let devices = files.filter { $0.hasPrefix("device") }.map { "-d \(folder)/\($0)" }
    let traffic =
      files.first { $0.hasSuffix(".pcapng") }.map { "-p /sys\(firstLine("device")[1])=\(folder)/\($0)" }
      ?? "-i \(firstLine("capture.ioctl")[1])=\(folder)/capture.ioctl"
    let driver = recording.prefix { $0 != "-" }
    return
      "FP_DEVICE_EMULATION=1 FP_DRIVERS_ALLOWLIST=\(driver) umockdev-run \(devices.joined(separator: " ")) \(traffic) --"
  }

  /// Runs the steps that `expected` names, and checks their results.
  private func drive(_ recording: String, expecting expected: [String]) throws {
    let steps = expected.map { $0.prefix { $0 != ":" } }.joined(separator: " ")
    let settings = "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0 WHORL_TEST_LAUNCHER=\(Self.libfprint)/run"
    let script =
      "exec env \(settings) \(try Self.replay(recording)) \(executablePath.parentFolder)/whorl-test-reader \(steps)"
    let (status, output) = try Program([
      "timeout", "--signal=KILL", "90", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c",
      script,
    ]).finish(within: 100)
    #expect(status == 0 && output.lines.filter(expected.contains) == expected, "\(output)")
  }

  private static let afterEnrolment = ["list: ours", "verify: match", "identify: match"]

  /// `held` is how many prints of another system's the sensor has at first.
  private static func egismoc(held: Int, stages: Int, hints: (Int, Int)) -> [String] {
    ["list: " + repeatElement("other", count: held).joined(separator: " "), "clear: ok", "list: none"]
      + ["left-index: \(stages) stages, \(hints.0) hints"] + afterEnrolment + ["right-index: duplicate", "list: ours"]
      + [
        "right-index: \(stages) stages, \(hints.1) hints", "list: ours other", "delete: ok", "list: other", "clear: ok",
      ]
      + ["list: none"]
  }

  private static let onChip: [(String, [String])] = [
    ("synaptics", ["clear: ok", "enroll: 8 stages, 1 hints", "verify: match", "delete: ok"]),
    ("elanmoc", ["enroll: 9 stages, 2 hints"] + afterEnrolment + ["delete: ok"]),
    ("focaltech_moc", ["enroll: 10 stages, 1 hints"] + afterEnrolment + ["delete: ok"]),
    ("goodixmoc", ["clear: ok", "enroll: 12 stages, 0 hints"] + afterEnrolment + ["delete: ok"]),
    ("fpcmoc", ["clear: ok", "enroll: 12 stages, 3 hints"] + afterEnrolment + ["delete: ok"]),
    ("realtek", ["clear: ok", "enroll: 8 stages, 0 hints"] + afterEnrolment + ["delete: ok"]),
    ("realtek-5816", ["clear: ok", "enroll: 8 stages, 0 hints"] + afterEnrolment + ["delete: ok"]),
    ("egismoc", egismoc(held: 7, stages: 10, hints: (5, 6))),
    ("egismoc-0586", egismoc(held: 1, stages: 20, hints: (2, 2))),
    ("egismoc-0587", egismoc(held: 1, stages: 20, hints: (2, 2))),
    ("egismoc-05a1", egismoc(held: 3, stages: 10, hints: (1, 3))),
  ]

  /// These hold one image each, which is enough for one scan. aes3500's can be replayed without end.
  private static let imageReaders = [
    "aes2501", "aes3500", "egis0570", "elan", "elan-cobo", "elanspi", "nb1010", "upektc_img", "upektc_img-tcs1s",
    "uru4000-4500", "uru4000-msv2", "vfs0050", "vfs301", "vfs5011", "vfs7552",
  ]

  @Test(arguments: onChip) func `a recorded match-on-chip reader enrols, matches and deletes`(
    recording: String, expected: [String]
  ) throws {
    try drive(recording, expecting: expected)
  }

  @Test(arguments: imageReaders) func `a recorded image reader reads a finger`(recording: String) throws {
    let matching = ["enroll: 5 stages, 0 hints", "verify: match", "identify: match"]
    try drive(recording, expecting: recording == "aes3500" ? matching : ["scan: miss"])
  }

  @Test func `no recording is left out`() throws {
    let all = try Files.list(Self.recordings).filter { $0 != "prints" && Files.isFolder(Self.recordings + "/" + $0) }
    #expect(Set(all) == Set(Self.onChip.map(\.0) + Self.imageReaders))
  }

  @Test func `an SPI reader that appears after the start is found`() throws {
    let sandbox = try Sandbox()
    let helper = "/usr/libexec/whorl-reader"
    try sandbox.must(
      "mount -t tmpfs tmpfs /mnt; cp -a /dev/null /dev/urandom /mnt; mount --move /mnt /dev; mv \(helper) \(helper).real"
    )
    try FileManager.default.copyItem(atPath: Self.recordings + "/elanspi", toPath: sandbox.outside("/run/elanspi"))
    let withReader = try Self.replay("elanspi").replacingOccurrences(of: Self.recordings, with: "/run")
    let script =
      "#!/bin/sh\n[ -e /dev/spidev0.0 ] || exec \(helper).real \"$@\"\nexec env \(withReader) \(helper).real \"$@\""
    try sandbox.write(script, to: helper, mode: 0o755)
    try sandbox.must(
      "mkdir /dev/pts; mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts; ln -s pts/ptmx /dev/ptmx")
    try sandbox.start("exec /usr/libexec/whorld --allow-virtual-readers --tpm none")
    try eventually("the first search") { try sandbox.run("whorl status --json").output.contains("noReader") }
    try sandbox.must("touch /dev/spidev0.0")
    try eventually("the reader") { try sandbox.run("whorl reader").output.contains("elanspi") }
  }

  /// 1c7a:05a1 is newer than the libfprint and the systemd of Debian 12, and is known only from Debian 13's libfprint.
  @Test(arguments: [("06cb:00bd", true), ("04e8:730b", true), ("1c7a:05a1", true), ("046d:c31c", false)])
  func `udev keeps from users each reader that the installed libfprint lists, and no keyboard`(
    ids: String, isReader: Bool
  ) throws {
    let sandbox = try Sandbox()
    let metainfo = "/usr/share/metainfo/org.freedesktop.libfprint.metainfo.xml"
    try sandbox.write(try #require(Files.text(Self.libfprint + metainfo)), to: metainfo)
    let device = try #require(Files.text(Self.recordings + "/elanmoc/device"))
      .replacingOccurrences(of: "04f3", with: ids.prefix(4)).replacingOccurrences(of: "0c88", with: ids.suffix(4))
    try sandbox.write(device, to: "/run/device")
    try sandbox.write("SUBSYSTEM==\"usb\", TAG+=\"uaccess\", MODE=\"0666\"", to: "/etc/udev/rules.d/70-careless.rules")
    let path = device.lines[0].words[1]
    let output = try sandbox.must(
      "systemd-hwdb update --strict && umockdev-run -d /run/device -- udevadm test /sys\(path) 2>&1")
    #expect(output.lines.contains { $0.contains("72-whorl.rules") && $0.contains("MODE 0660") } == isReader)
    #expect(output.lines.contains { $0.hasPrefix("CURRENT_TAGS=") && $0.contains("uaccess") } != isReader)
  }
}
