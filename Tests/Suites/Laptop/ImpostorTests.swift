import Foundation
import LaptopRig
import Rig
import Testing

/// A USB device that has the reader's ids, and calls a stranger's finger a match.
@Suite(.needsLaptop) struct ImpostorTests {
  private static let newReader = "plugged in while you were away"

  private func makeImpostor(of laptop: EmulatedLaptop) -> USBReader {
    let impostor = laptop.makeReader(laptop.reader.sensor.model)
    let records = laptop.reader.sensor.templates.map(\.record)
    impostor.change { $0.sensor.templates = records.map { Template(finger: "stranger", record: $0) } }
    return impostor
  }

  private func plugIn(_ reader: USBReader, at port: USBPort, of laptop: EmulatedLaptop) throws {
    let count = { try laptop.run("busctl tree --list net.reactivated.Fprint | grep -c Device/").output }
    let before = try count()
    try reader.plugIn(at: port)
    try laptop.wait(for: "the new reader") { try count() != before }
  }

  private func unplug(_ reader: USBReader, from port: USBPort, of laptop: EmulatedLaptop) throws {
    reader.unplug()
    try laptop.must("while [ -e /sys/bus/usb/devices/1-\(port.rawValue) ]; do sleep 1; done; sleep 2")
  }

  @Test func `a built-in reader's print is believed from no other port, even after the password`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    let impostor = makeImpostor(of: laptop)
    impostor.press("stranger")
    for port in [USBPort.removable, .undescribed] {
      try plugIn(impostor, at: port, of: laptop)
      try laptop.must("whorl unlock --user alice")
      try laptop.sudoWithFinger()
      #expect(impostor.sensor.captures == 0)
      try unplug(impostor, from: port, of: laptop)
    }

    try console.logOut()
    try unplug(laptop.reader, from: .fixed, of: laptop)
    try plugIn(impostor, at: .removable, of: laptop)
    try console.startLogin()
    sleep(3)
    #expect(try impostor.sensor.captures == 0 && console.text.hasSuffix("Password:"))
    try console.type("alice-secret\n")

    // The real reader comes back to its own port while nobody is logged in.
    try console.logOut()
    try plugIn(laptop.reader, at: .fixed, of: laptop)
    try console.startLogin()
    try laptop.touch("alice")
    try console.waitForShell()
  }

  @Test func `control: fprintd lets the impostor in`() throws {
    let laptop = try EmulatedLaptop.withFprintd(sensor: .goodixmoc)
    let impostor = makeImpostor(of: laptop)
    try unplug(laptop.reader, from: .fixed, of: laptop)
    try impostor.plugIn(at: .removable)
    try laptop.must("sleep 3; udevadm settle")
    try laptop.console.start("sudo id")
    try impostor.touch("stranger")
    try laptop.console.expect("uid=0(root)")
  }

  @Test func `a dock's reader works, and takes the password once if it came while nobody was there`() throws {
    let laptop = try EmulatedLaptop.withWhorlAndNoFinger(sensor: .synaptics)
    let (console, dock) = (laptop.console, laptop.reader)
    try unplug(dock, from: .fixed, of: laptop)
    try plugIn(dock, at: .removable, of: laptop)
    try laptop.startJob("whorl enroll --user alice")
    try laptop.finishJob(touchingWith: "alice")
    try console.startLogin().expect(invitation)
    try laptop.touch("alice")
    try console.waitForShell()

    // Plugged in again at an open screen. Neither a logout nor a restart of the daemon makes it new.
    try unplug(dock, from: .removable, of: laptop)
    try plugIn(dock, at: .undescribed, of: laptop)
    try console.logOut()
    try laptop.must("systemctl restart whorld; whorl status --user alice || true")
    try console.startLogin()
    try laptop.touch("alice")
    try console.waitForShell()

    // Plugged in behind a locked screen. Neither the unlock nor a restart of the daemon makes it known.
    let setHint =
      "busctl call org.freedesktop.login1 /org/freedesktop/login1/session/_3$(loginctl show-seat seat0 -P ActiveSession) org.freedesktop.login1.Session SetLockedHint b "
    try unplug(dock, from: .undescribed, of: laptop)
    try laptop.must(setHint + "true")
    try plugIn(dock, at: .removable, of: laptop)
    try laptop.must("sleep 1; " + setHint + "false; systemctl restart whorld; whorl status --user alice || true")
    try console.start("sudo id").expect(Self.newReader).type("alice-secret\n")
    try console.expect("uid=0(root)")
    try laptop.sudoWithFinger()

    // Plugged in at the login prompt.
    try console.logOut()
    try unplug(dock, from: .removable, of: laptop)
    try plugIn(dock, at: .removable, of: laptop)
    try console.startLogin().expect(Self.newReader).type("alice-secret\n")
    try laptop.sudoWithFinger()
  }

  @Test func `fprintd's print is bound to its port at its first match after a password`() throws {
    let laptop = try EmulatedLaptop.withFprintd(sensor: .goodixmoc)
    try laptop.install()
    try laptop.must("sed -i /pam_fprintd/d /etc/pam.d/sudo; whorl enable --yes")
    let isBound = { try laptop.run("grep ^fixed: /var/lib/whorl/reader-ports").status == 0 }
    try laptop.sudoWithFinger()
    #expect(try !isBound())
    try laptop.sudoWithPassword()
    try laptop.sudoWithFinger()
    try laptop.wait(for: "the binding", until: isBound)
  }
}
