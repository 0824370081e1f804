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

  /// Boots the laptop with the user alice. `packages` maps names in the laptop's /root to the files to copy there.
  package init(packages: [String: String] = [:]) throws {
    let system = environmentValue("WHORL_TEST_LAPTOP") ?? ""
    let packages = packages.merging(["whorl.deb": environmentValue("WHORL_TEST_PACKAGE") ?? ""]) { given, _ in given }
    try Files.makeFolder(folder)
    for (name, path) in packages { try FileManager.default.copyItem(atPath: path, toPath: "\(folder)/\(name)") }
    try Program(["tar", "-C", folder, "-cf", folder + "/packages.tar"] + packages.keys).finish()

    tpm = try Program([
      "swtpm", "socket", "--tpm2", "--terminate", "--tpmstate", "dir=" + folder, "--ctrl",
      "type=unixio,path=\(folder)/tpm",
    ])
    try eventually("swtpm") { [folder] in Files.exists(folder + "/tpm") }
    qemu = try Program(Self.command(system: system, folder: folder))
    monitor = try connect(to: folder + "/monitor")
    remoteControl = try connect(to: folder + "/control")
    reader = USBReader(port: folder + "/usb")
    _ = try monitor.read(through: "(qemu) ", within: 30)
    try reader.plugIn()
    try waitForBoot()
    try must(
      """
      set -e; tar -C /root -xf /dev/vdb; useradd -m -s /bin/bash -G sudo -u 4001 alice; echo alice:alice-secret | chpasswd
      echo 'Defaults timestamp_timeout=0' >/etc/sudoers.d/test; echo "PS1='ready> '" >>/home/alice/.profile
      """)
    // Wait for the reader: an fprintd that starts before the kernel has loaded its USB modules can never open it.
    try wait(for: "the reader showing up") { try run("test -e /sys/bus/usb/devices/1-1").status == 0 }
  }

  deinit {
    reader.unplug()
    for program in [qemu, tpm] {
      try? program.signal(SIGKILL)
      _ = try? program.finish()
    }
    try? FileManager.default.removeItem(atPath: folder)
  }

  private static func command(system: String, folder: String) -> [String] {
    func socket(_ name: String) -> String { "socket,id=\(name),path=\(folder)/\(name),server=on,wait=off" }
    let options = [
      // Make the guest's clock count its instructions, so that a slow emulator does not set off Whorl's time-outs.
      ["-accel", "tcg", "-icount", "shift=0,sleep=on"],
      ["-m", "1024", "-nodefaults", "-vga", "std", "-display", "none"],
      ["-kernel", system + "/vmlinuz", "-initrd", system + "/initrd.img"],
      ["-append", "root=/dev/vda rw quiet mitigations=off mem_sleep_default=deep"],
      ["-drive", "file=\(system)/disk,format=raw,if=virtio,snapshot=on"],
      ["-drive", "file=\(folder)/packages.tar,format=raw,if=virtio,readonly=on"],
      ["-chardev", socket("monitor"), "-mon", "monitor"],
      ["-serial", "null", "-chardev", socket("control"), "-serial", "chardev:control"],
      ["-device", "qemu-xhci", "-chardev", socket("usb"), "-device", "usb-redir,chardev=usb"],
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
