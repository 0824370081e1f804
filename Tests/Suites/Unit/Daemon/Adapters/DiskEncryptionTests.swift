import Testing
import WhorlStateFiles
import WhorlStorage
import WhorlSystem

struct DiskEncryptionTests {
  @Test func `a file system is encrypted only if every device under it is`() throws {
    let sysfs = "/tmp/whorl-sysfs." + randomBytes(6).hexadecimal
    defer { try? Files.removeTree(sysfs) }
    let files = [
      "class/block/dm-0/dm/uuid": "CRYPT-LUKS2-0123-root", "class/block/dm-0/slaves/sda2": "",
      "class/block/dm-1/dm/uuid": "LVM-abc", "class/block/dm-1/slaves/dm-0": "",
      "class/block/dm-2/slaves/dm-0": "", "class/block/dm-2/slaves/sdb1": "",
      "class/block/dm-3/dm/uuid": "CRYPT-VERITY-0123-usr", "class/block/dm-3/slaves/sda3": "",
      "class/block/dm-4/dm/uuid": "CRYPT-LUKS2-4567-pool", "fs/btrfs/0123/devices/dm-4": "",
      "fs/btrfs/0123/devices/sdc": "",
    ]
    for (path, text) in files { try Files.write(Array(text.utf8), to: sysfs + "/" + path, synced: false) }
    let devices = ["sda2", "dm-0", "dm-1", "dm-2", "dm-3", "dm-4"]
    #expect(devices.filter(DiskEncryption(sysfs: sysfs).covers(fileSystemOn:)) == ["dm-0", "dm-1"])

    func exposes(_ device: String) -> Bool {
      DiskEncryption(sysfs: sysfs).canHibernate(toUnencrypted: "Filename Type Size\n/dev/\(device) partition 100\n")
    }
    #expect(!exposes("sda2"))
    try Files.write(Array("freeze mem disk\n".utf8), to: sysfs + "/power/state", synced: false)
    #expect(["sda2", "dm-1", "zram0"].filter(exposes) == ["sda2"])
  }
}
