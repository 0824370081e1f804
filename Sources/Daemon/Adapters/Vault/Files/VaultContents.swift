import WhorlCore
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The files of one vault, with the key that opens them. Every call blocks.
struct VaultContents: Sendable {
  let parts: VaultLayout.Parts
  let cipher: Cipher
  let secrets: ItemFolder
  /// The deleted versions of secrets. Nil for unmigrated files under the machine's key, since the releases that wrote
  /// those kept no deleted versions.
  let deleted: ItemFolder?
  private let placeOfCodes: String

  init(_ folder: VaultLayout.Folder, cipher: Cipher) {
    parts = folder.parts
    self.cipher = cipher
    secrets = ItemFolder(path: parts.items, place: "items", cipher: cipher)
    deleted = ItemFolder(path: folder.deleted, place: "deleted", cipher: cipher)
    placeOfCodes = "codes"
  }

  init(unmigrated parts: VaultLayout.Parts, machineKey cipher: Cipher) {
    let owner = parts.formerOwner ?? ""
    self.parts = parts
    self.cipher = cipher
    secrets = ItemFolder(path: parts.items, place: "items/" + owner, cipher: cipher)
    deleted = nil
    placeOfCodes = "codes/" + owner
  }

  func codeRecord() throws(Refusal) -> CodeRecord? {
    let bytes: [UInt8]?
    do { bytes = try Files.read(parts.codes) } catch { throw error.refusal }
    guard let bytes else { return nil }
    guard let record = codeRecord(in: bytes) else { throw Refusal(.itemDamaged, "whorl otp") }
    return record
  }

  func codeRecord(in bytes: [UInt8]) -> CodeRecord? {
    guard let file = SealedFile(opening: bytes, at: placeOfCodes, with: cipher), let key = file.value else {
      return nil
    }
    return try? CodeRecord(fileDescription: file.description, key: key)
  }

  func setCodeRecord(_ record: CodeRecord?) throws(FileError) {
    guard let record else { return try Files.remove(parts.codes) }
    let file = SealedFile(description: record.fileDescription, value: record.key)
    try Files.write(file.bytes(at: placeOfCodes, with: cipher), to: parts.codes)
  }
}
