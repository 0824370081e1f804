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
    let known = knownReaders
    return ((try? Files.list("/sys/bus/usb/devices")) ?? []).compactMap { name in
      let read = { (file: String) in Files.text("/sys/bus/usb/devices/\(name)/\(file)")?.trimmed ?? "" }
      let vendor = read("idVendor")
      let product = read("idProduct")
      let isSupported = known["usb:v\(vendor)p\(product)*"]
      guard isSupported != nil || read("product").lowercased().words.contains(where: { $0.hasPrefix("finger") }) else {
        return nil
      }
      let device = Files.text("/sys/bus/usb/devices/\(name)/uevent")?.lines.value(of: "DEVNAME")
      return USBReader(
        id: vendor + ":" + product, isSupported: isSupported == true,
        isWithheld: device.map { isWithheld("/dev/" + $0) } ?? false)
    }
  }

  /// Whether the installed libfprint supports each reader that it or systemd lists, by the modalias in lower case.
  private static var knownReaders: [String: Bool] {
    var known: [String: Bool] = [:]
    // Later files are the more exact: systemd's copy of the list, and then libfprint's own.
    for file in ["60-autosuspend-fingerprint-reader.hwdb", "60-autosuspend-libfprint-2.hwdb"] {
      var isSupported = true
      for line in Files.text("/usr/lib/udev/hwdb.d/" + file)?.lines ?? [] {
        if line.hasPrefix("# ") { isSupported = !line.hasPrefix("# Known unsupported") }
        if line.hasPrefix("usb:") { known[line.lowercased()] = isSupported }
      }
    }
    let metainfo = Files.text("/usr/share/metainfo/org.freedesktop.libfprint.metainfo.xml") ?? ""
    for text in metainfo.lowercased().split(whereSeparator: "<>".contains) where text.hasPrefix("usb:") {
      known[String(text)] = true
    }
    return known
  }

  private static func isWithheld(_ device: String) -> Bool {
    var status = stat()
    guard stat(device, &status) == 0 else { return false }
    return status.st_gid != getgrnam("whorl-reader")?.pointee.gr_gid
  }
}
