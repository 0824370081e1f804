import WhorlCore
import WhorlFeatures
import WhorlPassphrase
import WhorlRecords
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlWire

/// A vault's key, encrypted under a key that Argon2id makes from its password. Every call blocks.
package struct WrappedKey: Sendable {
  private static let mebibytes = 64
  private static let allowedPasses = 3...1000
  private static let context = Array("whorl vault key".utf8)

  let credential: VaultCredential
  let stamp: String
  private let derivation: KeyDerivation
  private let sealed: [UInt8]

  init(_ key: SecretBytes, under protection: VaultProtection) throws(Refusal) {
    var derivation = KeyDerivation(passes: Self.allowedPasses.lowerBound, mebibytes: Self.mebibytes)
    var derived: SecretBytes?
    let cost = processorTime { derived = derivation.key(from: protection.secret.composed) }
    if cost < protection.leastCost {
      // Raise the number of passes until a derivation takes at least `leastCost`. Part of the measured time goes into
      // allocating memory and does not grow with the passes, so double the factor to make up for it.
      let factor = 2 * protection.leastCost.seconds / max(cost.seconds, 0.001)
      derivation.passes = Int(min(Double(derivation.passes) * factor, Double(Self.allowedPasses.upperBound)))
      derived = derivation.key(from: protection.secret.composed)
    }
    guard let derived else { throw Self.outOfMemory }
    credential = protection.credential
    stamp = protection.stamp
    self.derivation = derivation
    sealed = Cipher(masterKey: derived).seal(key, context: Self.context)
  }

  /// Returns the vault's key, or nil if `secret` is the wrong password or passphrase.
  func unwrap(with secret: SecretBytes) throws(Refusal) -> SecretBytes? {
    guard let derived = derivation.key(from: secret.composed) else { throw Self.outOfMemory }
    return Cipher(masterKey: derived).open(sealed[...], context: Self.context)
  }

  private static var outOfMemory: Refusal {
    Refusal(.vaultKeyUnavailable, tr("there is not enough memory to unwrap it"))
  }

  // MARK: The key file and its copy

  /// Reads the wrapped key from the first of its two files that is undamaged.
  init?(in folder: VaultLayout.Folder) {
    let records = folder.wrappedKeys.lazy.compactMap { StateRecord(kind: "wrapped-key", at: $0) }
    guard let record = records.first else { return nil }
    self.init(record)
  }

  package init?(_ record: StateRecord) {
    guard let salt = record.bytes("salt"), salt.count == KeyDerivation.saltSize,
      let passes = record["passes"].flatMap({ Int($0) }), Self.allowedPasses.contains(passes),
      let mebibytes = record["mebibytes"].flatMap({ Int($0) }), (Self.mebibytes...1024).contains(mebibytes),
      let sealed = record.bytes("sealed"), let stamp = record["stamp"]
    else { return nil }
    credential = record["opens-with"] == "passphrase" ? .passphrase : .password
    self.stamp = stamp
    derivation = KeyDerivation(salt: salt, passes: passes, mebibytes: mebibytes)
    self.sealed = sealed
  }

  package var record: StateRecord {
    StateRecord(
      kind: "wrapped-key",
      [
        "opens-with": "\(credential)", "stamp": stamp, "salt": derivation.salt.hexadecimal,
        "passes": String(derivation.passes), "mebibytes": String(derivation.mebibytes), "sealed": sealed.hexadecimal,
      ])
  }

  /// Writes each of the two key files whose content differs. The file that is read first is written last, so a change
  /// of password takes effect only when no file is left that the previous password opens.
  func write(to folder: VaultLayout.Folder) throws(FileError) {
    let bytes = record.bytes
    for path in folder.wrappedKeys.reversed() where (try? Files.read(path)) != bytes {
      try Files.write(bytes, to: path)
    }
  }
}
