import Foundation
import Rig
import WhorlSystem
import WhorlWire

/// Debian 13 under QEMU, with a TPM and a USB reader. What it writes to its disk lasts until the test ends.
package final class EmulatedLaptop {
  package let reader: USBReader
  private let folder = "/tmp/whorl-laptop." + randomBytes(6).hexadecimal
  private let tpm: Program
  private let qemu: Program
  private let monitor: Descriptor
  private let remoteControl: Descriptor

  /// Boots the laptop, or resumes a saved one. Its reader is not plugged in yet.
  private init(resuming saved: SavedLaptop?, sensor: SensorModel, packages: [String: String]) throws {
    try Files.makeFolder(folder)
    try Self.makeDisks(in: folder, over: saved, packages: packages)
    tpm = try Program([
      "swtpm", "socket", "--tpm2", "--terminate", "--tpmstate", "dir=" + folder, "--ctrl",
      "type=unixio,path=\(folder)/tpm",
    ])
    try eventually("swtpm") { [folder] in Files.exists(folder + "/tpm") }
    qemu = try Program(
      Self.command(in: folder) + (saved.map { ["-incoming", "exec:cat " + $0.memory.shellWord] } ?? []))
    monitor = try connect(to: folder + "/monitor")
    remoteControl = try connect(to: folder + "/control")
    reader = USBReader(sensor, in: folder)
    _ = try monitor.read(through: "(qemu) ", within: 30)
    if let templates = try saved?.templates {
      reader.change { $0.sensor.templates = templates }
      try eventually("the laptop resuming", within: 120) { try control("info status").contains("running") }
    } else {
      try waitForBoot()
    }
    try must("tar -C /root -xf /dev/vdb")
  }

  /// A booted laptop with the user alice. `packages` maps names in the laptop's /root to the files to copy there.
  package convenience init(sensor: SensorModel = .goodixmoc, packages: [String: String] = [:]) throws {
    let saved = try SavedLaptop("booted", hasWhorl: false)
    try saved.makeIfMissing {
      let laptop = try EmulatedLaptop(resuming: nil, sensor: sensor, packages: [:])
      try laptop.must(
        """
        set -e; useradd -m -s /bin/bash -G sudo -u 4001 alice; echo alice:alice-secret | chpasswd
        echo 'Defaults timestamp_timeout=0' >/etc/sudoers.d/test; echo "PS1='ready> '" >>/home/alice/.profile
        """)
      try laptop.save(as: saved)
    }
    try self.init(resuming: saved, sensor: sensor, packages: packages)
    try plugInReader()
  }

  /// Resumes the laptop that was saved under `name`. The first time, `prepare` makes that laptop.
  static func resuming(
    _ name: String, hasWhorl: Bool = true, sensor: SensorModel, packages: [String: String],
    prepare: () throws -> EmulatedLaptop
  ) throws -> EmulatedLaptop {
    let saved = try SavedLaptop(name, hasWhorl: hasWhorl)
    try saved.makeIfMissing { try prepare().save(as: saved) }
    let laptop = try EmulatedLaptop(resuming: saved, sensor: sensor, packages: packages)
    try laptop.plugInReader()
    if hasWhorl { try laptop.waitUntilReaderIsFound() }
    return laptop
  }

  /// QEMU cannot save a connected USB device, so the reader is unplugged first.
  private func save(as saved: SavedLaptop) throws {
    reader.unplug()
    try must("while [ -e /sys/bus/usb/devices/1-1 ]; do sleep 1; done; sync; echo 1 >/proc/sys/vm/drop_caches")
    try control("migrate_set_parameter max-bandwidth 10G")
    try control("migrate \"exec:cat >\(folder)/memory\"")
    try eventually("the laptop being saved", within: 120) { try control("info migrate").contains("status: completed") }
    try Descriptor.write(Array("quit\n".utf8), to: monitor.number)
    try qemu.finish()
    try saved.take(from: folder, templates: reader.sensor.templates)
  }

  /// Waits for udev too: an fprintd that starts before the kernel has set the reader up can never open it.
  private func plugInReader() throws {
    try reader.plugIn()
    try must("until [ -e /sys/bus/usb/devices/1-1 ]; do sleep 0.2; done; udevadm settle")
  }

  /// Another reader, which is not plugged in yet.
  package func makeReader(_ model: SensorModel) -> USBReader { USBReader(model, in: folder) }

  deinit {
    reader.unplug()
    for program in [qemu, tpm] {
      try? program.signal(SIGKILL)
      _ = try? program.finish()
    }
    try? FileManager.default.removeItem(atPath: folder)
  }

  /// Makes a disk that holds only the changes to the one below it, and another with the packages.
  private static func makeDisks(in folder: String, over saved: SavedLaptop?, packages: [String: String]) throws {
    let base = saved.map { ["-F", "qcow2", "-b", $0.disk] } ?? ["-F", "raw", "-b", SavedLaptop.system + "/disk"]
    try Program(["qemu-img", "create", "-f", "qcow2"] + base + [folder + "/disk"]).finish()
    let packages = packages.merging(["whorl.deb": SavedLaptop.package]) { given, _ in given }
    for (name, path) in packages { try FileManager.default.copyItem(atPath: path, toPath: "\(folder)/\(name)") }
    try Program(["tar", "-C", folder, "-cf", folder + "/packages.tar"] + packages.keys).finish()
    // A saved laptop remembers the size of this disk.
    truncate(folder + "/packages.tar", 1 << 30)
  }

  private static func command(in folder: String) -> [String] {
    func socket(_ name: String) -> String { "socket,id=\(name),path=\(folder)/\(name),server=on,wait=off" }
    let system = SavedLaptop.system
    let ports = USBPort.allCases.map(\.rawValue).flatMap {
      ["-chardev", socket("usb\($0)"), "-device", "usb-redir,chardev=usb\($0),port=\($0)"]
    }
    let options = [
      // Make the guest's clock count its instructions, so that a slow emulator does not set off Whorl's time-outs.
      ["-accel", "tcg", "-icount", "shift=0,sleep=on"],
      ["-m", "1024", "-nodefaults", "-vga", "std", "-display", "none"],
      ["-kernel", system + "/vmlinuz", "-initrd", system + "/initrd.img"],
      [
        "-append",
        // Keep the kernel's messages off the console, whose text the tests read. They are still in the journal.
        "root=/dev/vda rw quiet loglevel=1 mitigations=off mem_sleep_default=deep "
          + (Files.text(system + "/options")?.trimmed ?? ""),
      ],
      ["-drive", "file=\(folder)/disk,format=qcow2,if=virtio,cache=unsafe"],
      ["-drive", "file=\(folder)/packages.tar,format=raw,if=virtio,readonly=on"],
      ["-chardev", socket("monitor"), "-mon", "monitor"],
      ["-serial", "null", "-chardev", socket("control"), "-serial", "chardev:control"],
      ["-device", "qemu-xhci,addr=5", "-acpitable", "file=\(system)/ports.aml"] + ports,
      ["-chardev", "socket,id=swtpm,path=\(folder)/tpm", "-tpmdev", "emulator,id=tpm,chardev=swtpm"],
      ["-device", "tpm-tis,tpmdev=tpm"],
    ]
    return ["qemu-system-x86_64"] + options.joined()
  }

  // MARK: As root, outside any login

  @discardableResult package func run(_ script: String, within seconds: Int = 120) throws -> (
    status: Int32, output: String
  ) {
    try Descriptor.write(Array((Data(script.utf8).base64EncodedString() + "\n").utf8), to: remoteControl.number)
    let words = try remoteControl.read(through: "\n", within: seconds).words
    let output = words.dropFirst().first.flatMap { Data(base64Encoded: $0) } ?? Data()
    return (words.first.flatMap { Int32($0) } ?? -1, String(decoding: output, as: UTF8.self))
  }

  /// Runs a script that has to succeed, and returns its output.
  @discardableResult package func must(_ script: String, within seconds: Int = 120) throws -> String {
    let (status, output) = try run(script, within: seconds)
    guard status == 0 else { throw RigError("“\(script)” ended with \(status):\n\(output)") }
    return output
  }

  package func wait(for what: String, within seconds: Int = 60, until condition: () throws -> Bool) throws {
    try explainingFailure {
      try eventually(what, within: seconds) {
        let holds = try condition()
        if !holds { usleep(200_000) }
        return holds
      }
    }
  }

  /// Waits until the sensor listens, and then presses a finger on it.
  package func touch(_ finger: String, for seconds: Double = 0.2) throws {
    try explainingFailure { try reader.touch(finger, for: seconds) }
  }

  /// Adds the screen and the end of the journal to an error.
  private func explainingFailure(_ work: () throws -> Void) throws {
    do { try work() } catch {
      throw RigError("\(error)\n" + (try run("fold -w 80 /dev/vcs | grep -a '[^ ]'; journalctl -n 30").output))
    }
  }

  // MARK: The machine

  /// Gives a command to QEMU's monitor, and returns the answer.
  @discardableResult package func control(_ command: String) throws -> String {
    try Descriptor.write(Array((command + "\n").utf8), to: monitor.number)
    return try monitor.read(through: "\r\n(qemu) ", within: 30)
  }

  package func reboot() throws {
    try must("systemd-run -q --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
    try waitForBoot()
  }

  /// Suspends to RAM through logind, runs `whileAsleep`, and wakes the laptop.
  package func suspend(whileAsleep: () throws -> Void = {}) throws {
    let resumes = "journalctl -u systemd-suspend -o cat | grep -c ^Finished"
    let before = try run(resumes).output
    try must("systemd-run -q --on-active=1 --timer-property=AccuracySec=1ms systemctl suspend")
    try eventually("the laptop falling asleep", within: 60) {
      usleep(200_000)
      return try control("info status").contains("suspended")
    }
    try whileAsleep()
    try control("system_wakeup")
    // Wait before sending a command: until the kernel has its serial port back, whatever is sent there is lost.
    sleep(5)
    try wait(for: "the end of the resume") { try run(resumes).output != before }
  }

  private func waitForBoot() throws { _ = try remoteControl.read(through: "ready\n", within: 300) }
}
