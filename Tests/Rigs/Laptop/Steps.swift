import Foundation
import Rig
import WhorlSystem

/// Steps that many of the laptop's tests share.
extension EmulatedLaptop {
  package var console: Console { Console(laptop: self) }

  /// A laptop on which Whorl is on, alice has a finger, and she is logged in at the first console.
  package static func withWhorl(sensor: SensorModel = .goodixmoc, packages: [String: String] = [:]) throws
    -> EmulatedLaptop
  {
    try resuming("enrolled-\(sensor)", sensor: sensor, packages: packages) {
      let laptop = try withWhorlAndNoFinger(sensor: sensor)
      try laptop.must("systemd-run -q whorl enroll --user alice")
      try laptop.giveEnrolmentTouches()
      try laptop.wait(for: "the print being saved") { try laptop.status["fingers"] as? [String] != [] }
      try laptop.console.logInWithPassword()
      return laptop
    }
  }

  package static func withWhorlAndNoFinger(sensor: SensorModel) throws -> EmulatedLaptop {
    try resuming("enabled", sensor: sensor, packages: [:]) {
      let laptop = try EmulatedLaptop(sensor: sensor)
      try laptop.install()
      try laptop.must("whorl enable --yes")
      return laptop
    }
  }

  /// The same with stock fprintd, whose PAM module is in sudo's stack. Whorl is not installed.
  package static func withFprintd(sensor: SensorModel) throws -> EmulatedLaptop {
    try resuming("fprintd-\(sensor)", hasWhorl: false, sensor: sensor, packages: [:]) {
      let laptop = try EmulatedLaptop(sensor: sensor)
      try laptop.console.logInWithPassword()
      try laptop.must("sed -i '1a auth sufficient pam_fprintd.so' /etc/pam.d/sudo")
      try laptop.startJob("fprintd-enroll alice")
      try laptop.finishJob(touchingWith: "alice")
      try laptop.must("systemctl stop fprintd")
      return laptop
    }
  }

  package func install() throws { try must("dpkg -i /root/whorl.deb", within: 300) }

  /// Touches until the sensor has stored the finger.
  package func giveEnrolmentTouches(with finger: String = "alice", for seconds: Double = 0.2) throws {
    try wait(for: "the enrolment's end", within: 180) {
      // Touch only a sensor that invites it now. Waiting for that could give the touch to the request after the enrolment.
      guard !reader.sensor.storedFingers.contains(finger) else { return true }
      if reader.isInviting { try touch(finger, for: seconds) }
      return false
    }
  }

  /// The parsed output of `whorl status --json` for alice.
  package var status: [String: Any] {
    get throws {
      let output = try must("whorl status --json --user alice")
      return try JSONSerialization.jsonObject(with: Data(output.utf8)) as? [String: Any] ?? [:]
    }
  }

  package var missesLeft: Int? { get throws { try status["missesLeft"] as? Int } }

  /// How often systemd has had to start the daemon again in this boot.
  package var crashes: Int? { get throws { try Int(must("systemctl show -P NRestarts whorld").trimmed) } }

  /// Call this after starting whorld. The emulator is slow enough then for a prompt to give up on the daemon, and ask
  /// for the password.
  package func waitUntilReaderIsFound(within seconds: Int = 60) throws {
    try wait(for: "whorld finding the reader", within: seconds) { try status["reader"] is String }
  }

  /// Waits until the reader is closed and suspended. Call this before a step that needs a closed reader, since the
  /// reader stays open for a few seconds after each prompt, including a login's.
  package func waitUntilReaderIsSuspended() throws {
    try must("until grep -q suspended /sys/bus/usb/devices/1-1/power/runtime_status; do sleep 1; done")
  }

  package func sudoWithFinger(_ command: String = "sudo id") throws {
    try console.start(command).expect(invitation)
    try touch("alice")
    try console.expect("uid=0(root)")
  }

  package func sudoWithPassword() throws {
    try console.start("sudo id").expect("password for alice").type("alice-secret\n")
    try console.expect("uid=0(root)")
  }

  /// Runs a script as a user, outside any login, and touches the reader whenever it listens. Throws if the script
  /// fails. `touches` counts the touches that approved something.
  @discardableResult package func runWithTouches(_ script: String, as user: String = "alice", within seconds: Int = 240)
    throws
    -> (output: String, touches: Int)
  {
    try write(script, to: "/run/script")
    try startJob("runuser -l \(user) -c 'sh -e /run/script'")
    let proofs = { [self] in
      try Int(run("journalctl --sync; journalctl -u whorld -o cat | grep -c '^finger: success'").output.trimmed) ?? 0
    }
    let before = try proofs()
    let output = try finishJob(touchingWith: user, within: seconds)
    guard try must("cat /run/job.status").trimmed == "0" else {
      throw RigError("“\(script)” failed:\n\(output)\n" + (try must("journalctl -n 20")))
    }
    return (output, try proofs() - before)
  }

  package func write(_ text: String, to path: String) throws {
    try must("echo \(Data(text.utf8).base64EncodedString()) | base64 -d >\(path)")
  }

  /// Copies a file from Tests/Suites/Laptop to the laptop's /opt.
  package func copyScript(_ name: String) throws {
    try write(Files.text(checkout + "/Tests/Suites/Laptop/" + name) ?? "", to: "/opt/" + name)
  }

  package func waitForSecurityKey(of user: String = "alice") throws {
    try wait(for: "\(user)'s security key") { try run("runuser -u \(user) -- fido2-token -I /dev/hidraw*").status == 0 }
  }

  package func checksumsOfSetup() throws -> String {
    try must("find /etc/pam.d /var/lib/pam /etc/systemd /usr/local -type f | sort | xargs sha256sum")
  }
}
