import WhorlCGUsb
import WhorlCSystem
import WhorlReaderProtocol
import WhorlSystem

extension USBAttachment {
  /// Reads from sysfs where a device is plugged in.
  init(of device: UnsafeMutablePointer<GUsbDevice>) {
    let ports = Self.portNumbers(of: device).map(String.init).joined(separator: ".")
    let path = Files.realPath("/sys/bus/usb/devices/\(g_usb_device_get_bus(device))-\(ports)")
    let rootHub = Files.realPath("/sys/bus/usb/devices/usb\(g_usb_device_get_bus(device))")
    // The kernel numbers the buses anew in each boot. A controller has one bus for each speed.
    let port = [rootHub.parentFolder, Files.text(rootHub + "/speed")?.trimmed ?? "", ports].joined(separator: ":")
    var status = stat()
    stat(path, &status)
    self.init(port: port, kind: Self.kind(ofPortAt: path, under: rootHub), plugging: Int64(clamping: status.st_ino))
  }

  private static func portNumbers(of device: UnsafeMutablePointer<GUsbDevice>) -> [UInt8] {
    guard let parent = g_usb_device_get_parent(device) else { return [] }
    defer { g_object_unref(parent) }
    return portNumbers(of: parent) + [g_usb_device_get_port_number(device)]
  }

  /// Every link on the way counts. A hub can say of its own ports that they are fixed, and a Thunderbolt dock brings a
  /// controller of its own.
  private static func kind(ofPortAt path: String, under rootHub: String) -> PortKind {
    let ancestors = sequence(first: path, next: \.parentFolder).prefix { $0.hasPrefix("/sys/devices/") }
    let verdict = { (folder: String) in Files.text(folder + "/removable")?.trimmed }
    guard !ancestors.contains(where: { verdict($0) == "removable" }) else { return .removable }
    let links = ancestors.prefix { $0 != rootHub }.map(verdict)
    if !links.isEmpty, links.allSatisfy({ $0 == "fixed" }) { return .fixed }
    return links.count == 1 || links.last == "fixed" ? .undescribed : .removable
  }
}
