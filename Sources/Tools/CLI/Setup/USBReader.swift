import WhorlSystem

/// A USB device that libfprint's list or its own name marks as a fingerprint reader, whether or not it has a driver.
struct USBReader {
  /// The USB id, as `VENDOR:PRODUCT`.
  let id: String
  let isSupported: Bool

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
      return USBReader(id: vendor + ":" + product, isSupported: mark?.hasSuffix("=supported") == true)
    }
  }
}
