import WhorlCSystem
import WhorlSystem

/// Finds out whether dm-crypt lies under a folder. Encryption inside a file system is not recognised. Every call
/// blocks.
package struct DiskEncryption: Sendable {
  private let sysfs: String

  package init(sysfs: String = "/sys") { self.sysfs = sysfs }

  package func covers(folder: String) -> Bool {
    // Of several mounts on one folder, the last is the one that shows.
    let (status, sources) = Subprocess.run([
      "findmnt", "--noheadings", "--nofsroot", "--output=SOURCE", "--target", folder,
    ])
    guard status == 0, let source = sources.trimmed.lines.last, source.hasPrefix("/dev/"),
      let node = realpath(source, nil)
    else { return false }
    defer { free(node) }
    return covers(fileSystemOn: String(cString: node).lastPathComponent)
  }

  /// Whether the kernel can hibernate, and has swap on a disk that is not known to be encrypted.
  package var hibernatesUnencrypted: Bool {
    canHibernate(toUnencrypted: Files.text("/proc/swaps") ?? "")
  }

  /// `swaps` is the text of /proc/swaps.
  package func canHibernate(toUnencrypted swaps: String) -> Bool {
    guard Files.text(sysfs + "/power/state")?.words.contains("disk") == true else { return false }
    return swaps.lines.dropFirst().map(\.words).contains { fields in
      guard fields.count > 1, !fields[0].hasPrefix("/dev/zram") else { return false }
      let isFile = fields[1] == "file"
      return isFile ? !covers(folder: fields[0]) : !covers(fileSystemOn: Files.realPath(fields[0]).lastPathComponent)
    }
  }

  /// `device` is the kernel's name, such as `dm-1`. Btrfs may spread over further devices.
  package func covers(fileSystemOn device: String) -> Bool {
    let pools = list("fs/btrfs").map { list("fs/btrfs/\($0)/devices") }
    return (pools.first { $0.contains(device) } ?? [device]).allSatisfy(isEncrypted)
  }

  /// A volume of LVM or RAID is encrypted if all that it is made of is.
  private func isEncrypted(_ device: String) -> Bool {
    let identifier = Files.text("\(sysfs)/class/block/\(device)/dm/uuid") ?? ""
    if identifier.hasPrefix("CRYPT-LUKS") || identifier.hasPrefix("CRYPT-PLAIN") { return true }
    let parts = list("class/block/\(device)/slaves")
    return !parts.isEmpty && parts.allSatisfy(isEncrypted)
  }

  private func list(_ path: String) -> [String] { (try? Files.list(sysfs + "/" + path)) ?? [] }
}
