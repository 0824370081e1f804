import WhorlCSystem
import WhorlSystem

/// A USB device that libfprint's list or its own name marks as a fingerprint reader, whether or not it has a driver.
struct USBReader {
  /// The USB id, as `VENDOR:PRODUCT`.
  let id: String
  let isSupported: Bool
  /// True if the device exists and udev has not given it to whorl-reader's group.
  let isWithheld: Bool

  static var plugged: [USBReader] {
    let list = Files.text("/usr/lib/udev/hwdb.d/60-whorl.hwdb")?.lines ?? []
    return ((try? Files.list("/sys/bus/usb/devices")) ?? []).compactMap { name in
      let read = { (file: String) in Files.text("/sys/bus/usb/devices/\(name)/\(file)")?.trimmed ?? "" }
      let vendor = read("idVendor")
      let product = read("idProduct")
      let mark = list.drop { $0 != "usb:v\(vendor.uppercased())p\(product.uppercased())*" }.dropFirst().first
      guard mark != nil || read("product").lowercased().words.contains(where: { $0.hasPrefix("finger") }) else {
        return nil
      }
      let device = Files.text("/sys/bus/usb/devices/\(name)/uevent")?.lines.value(of: "DEVNAME")
      return USBReader(
        id: vendor + ":" + product, isSupported: mark?.hasSuffix("=supported") == true,
        isWithheld: device.map { isWithheld("/dev/" + $0) } ?? false)
    }
  }

  private static func isWithheld(_ device: String) -> Bool {
    var status = stat()
    guard stat(device, &status) == 0 else { return false }
    return status.st_gid != getgrnam("whorl-reader")?.pointee.gr_gid
  }
}
