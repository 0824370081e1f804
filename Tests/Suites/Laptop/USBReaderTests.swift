import Foundation
import LaptopRig
import Rig
import Testing

/// What a USB reader and its driver do that the virtual ones do not.
@Suite(.needsLaptop) struct USBReaderTests {
  @Test func `one press is one result, however long it lasts and whichever request comes next`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    let reader = laptop.reader
    try console.start("sudo id").expect(invitation)
    try reader.waitUntilListening()
    let captures = reader.sensor.captures
    reader.press("stranger")
    try console.expect("Lift your finger")
    #expect(try laptop.missesLeft == 4 && reader.sensor.captures > captures + 3)

    // With no lift in between, the right finger is still the same press. It must not count as a match, since it could
    // not have counted as a miss.
    reader.press("alice")
    sleep(2)
    #expect(try !console.text.contains("uid=0"))
    reader.lift()
    try reader.waitUntilListening()

    // The press that opens one sudo does not open the next, at once or after the reader has been closed.
    reader.press("alice")
    try console.expect("uid=0(root)")
    for pause in [0, 12] {
      sleep(UInt32(pause))
      try console.start("sudo id").expect("Lift your finger")
      #expect(try !console.text.contains("uid=0"))
      try console.press("ctrl-c")
    }
    reader.lift()
    try laptop.sudoWithFinger()

    // Once the reader has seen that finger lift, a finger that is down before the prompt appears does count.
    try console.waitForShell()
    sleep(2)
    reader.press("alice")
    try console.start("sudo id").expect("uid=0(root)")
    reader.lift()
    #expect(try laptop.crashes == 0)
  }

  @Test func `the reader comes back by itself after a failed open, a failed probe and unplugging`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    let reader = laptop.reader
    try laptop.waitUntilReaderIsSuspended()
    reader.change { $0.goodix.opensToFail = 1 }
    try laptop.sudoWithFinger()
    #expect(reader.device.goodix.opensToFail == 0)

    try console.start("sudo id").expect(invitation)
    try reader.waitUntilListening()
    reader.unplug()
    try console.expect("No fingerprint reader")
    try reader.plugIn()
    try reader.touch("alice")
    try console.expect("uid=0(root)")

    try console.start("sudo id").expect(invitation)
    reader.unplug()
    try console.type("alice-secret\n")
    try console.expect("uid=0(root)")
    #expect(try laptop.crashes == 0)

    reader.change { $0.hidesSerialNumber = true }
    try reader.plugIn()
    try laptop.reboot()
    try laptop.wait(for: "the probe failing") {
      try laptop.must("journalctl -b -u whorld").contains("could not start a reader")
    }
    reader.change { $0.hidesSerialNumber = false }
    try laptop.waitUntilReaderIsFound()
    try console.startLogin().expect(invitation)
    try reader.touch("alice")
    try console.waitForShell()
    #expect(try laptop.crashes == 0)
  }

  @Test func `a scan goes on after sleep, also when the reader wakes as a new device`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    let reader = laptop.reader
    try laptop.must("printf sealed-value | whorl secret set token --user alice")
    for wakesAsNewDevice in [false, true] {
      try console.logOut()
      try console.startLogin().expect(invitation)
      try laptop.suspend {
        #expect(reader.sensor.listeningSince == nil)
        guard wakesAsNewDevice else { return }
        reader.unplug()
        sleep(1)
        try reader.plugIn()
      }
      try reader.touch("alice")
      try console.waitForShell()
    }

    // After a sleep, sudo gives up the reader until Enter is pressed, since a lock screen may have come up meanwhile.
    try console.start("sudo id").expect(invitation)
    try laptop.suspend()
    try console.expect("press Enter").type("\n")
    try reader.touch("alice")
    try console.expect("uid=0(root)")
    #expect(try laptop.crashes == 0)

    try laptop.must("systemctl restart whorld")
    try console.start("whorl secret get token")
    try reader.touch("alice")
    try console.expect("sealed-value")
  }

  @Test func `the reader's trial passes each step, with a finger that stays and a real sleep`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    let console = laptop.console
    try console.start("whorl report --trial").expect("have enrolled")
    try laptop.touch("alice")
    try console.expect("not enrolled")
    try laptop.touch("stranger")
    try console.expect("Hold that")
    try laptop.touch("stranger", for: 5)
    try laptop.touch("alice")
    try console.expect("press Enter here:")
    try laptop.suspend()
    try console.type("\n")
    try laptop.touch("alice")
    try console.expect("sleep: ")
    let row = try console.text.filter { !$0.isWhitespace }
    #expect(row.contains("amatch:ok;amiss:ok;aheldfinger:ok;sleep:ok|"), "\(row)")
  }

  @Test func `a second prompt finds the reader open, and ten seconds later it is suspended`() throws {
    let laptop = try EmulatedLaptop.withWhorl()
    try laptop.waitUntilReaderIsSuspended()
    let opens = laptop.reader.sensor.opens
    try laptop.console.start("sudo true; sleep 2; sudo id")
    for _ in 0..<2 { try laptop.touch("alice") }
    try laptop.console.expect("uid=0(root)")
    #expect(laptop.reader.sensor.opens == opens + 1)

    // The reader is suspended even if the finger stays on it.
    try laptop.console.start("sudo id")
    try laptop.reader.waitUntilListening()
    laptop.reader.press("alice")
    try laptop.console.expect("uid=0(root)")
    #expect(try laptop.must("sleep 10; cat /sys/bus/usb/devices/1-1/power/runtime_status") == "suspended\n")
  }
}
