import Foundation
import LaptopRig
import Rig
import Testing
import WhorlSystem

/// A stand-in for Ubuntu's vendor drivers (TOD), whose modules can be loaded only once in a process.
@Suite(.needsLaptop) struct VendorDriverTests {
  private let folder: String
  private var modules: [String: String] {
    ["vendor-loader.so": folder + "/loader", "vendor-driver.so": folder + "/driver"]
  }

  init() throws {
    folder = checkout + "/.build/vendor-driver." + randomBytes(4).hexadecimal
    let build = """
      set -e; mkdir "$1"; for name in loader driver; do
        clang -shared -fPIC "$2/$name.c" $(pkg-config --cflags --libs gobject-2.0 gmodule-2.0) -o "$1/$name"; done
      """
    try #require(Subprocess.run(["sh", "-c", build, "sh", folder, checkout + "/Tests/Tools/VendorDriver"]).status == 0)
  }

  /// Has `unit` load the stand-in, and restarts whorld with a reader whose probe fails.
  private func failProbe(on laptop: EmulatedLaptop, in unit: String) throws {
    try Files.removeTree(folder)
    laptop.reader.change { $0.hidesSerialNumber = true }
    try laptop.must(
      """
      set -e; install -m 644 /root/vendor-*.so /opt; mkdir -p /run/systemd/system/\(unit).d
      printf '[Service]\\nEnvironment=LD_PRELOAD=/opt/vendor-loader.so\\n' >/run/systemd/system/\(unit).d/vendor.conf
      systemctl daemon-reload; systemctl restart whorld
      """)
  }

  private func count(_ verdict: String, on laptop: EmulatedLaptop) throws -> Int {
    try Int(laptop.run("journalctl -o cat | grep -c 'driver is \(verdict)'").output.trimmed) ?? 0
  }

  @Test func `the driver survives failed probes and a restart of the reader`() throws {
    let laptop = try EmulatedLaptop.withWhorl(packages: modules)
    try failProbe(on: laptop, in: "whorl-reader@.service")
    try laptop.wait(for: "three searches", within: 240) { try count("loaded", on: laptop) >= 3 }
    laptop.reader.change { $0.hidesSerialNumber = false }
    try laptop.waitUntilReaderIsFound(within: 240)
    try laptop.sudoWithFinger()
    let loads = try count("loaded", on: laptop)
    try laptop.must("kill -KILL $(pidof whorl-reader)")
    try laptop.sudoWithFinger()
    #expect(try count("loaded", on: laptop) > loads && count("lost", on: laptop) == 0)
  }

  @Test func `control: the latest release loses the driver at its second search`() throws {
    let released = try #require(Sandbox.latestRelease) + "/whorl.deb"
    let laptop = try EmulatedLaptop(packages: modules.merging(["released.deb": released]) { $1 })
    try laptop.must("dpkg -i /root/released.deb", within: 300)
    try failProbe(on: laptop, in: "whorld.service")
    try laptop.wait(for: "the driver being lost", within: 240) { try count("lost", on: laptop) > 0 }
  }
}
