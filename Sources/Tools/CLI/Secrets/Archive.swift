import WhorlCVault
import WhorlPassphrase
import WhorlSystem
import WhorlWire

/// What the two formats of `whorl secret export` share. docs/reference/secrets.md describes them.
package enum Archive {
  package enum Problem: Error, Equatable {
    case notAnExport, newerVersion, damaged, wrongPassphrase, outOfMemory, tooLarge
  }

  /// The largest export in bytes. It has room for as many items as a user can have, each of the largest size.
  static let byteLimit = 1 << 30
  static let nonceSize = 24
  static let checksumSize = 32
  /// The size of the header, which holds the first line, the salt and the nonce.
  static let headerSize = firstLine(version: 1).count + KeyDerivation.saltSize + nonceSize
  /// The bytes that libsodium's secretstream adds to each chunk.
  static let chunkOverhead = 17

  static func firstLine(version: Int) -> [UInt8] { Array("whorl export \(version)\n".utf8) }

  static func key(from passphrase: SecretBytes, salt: [UInt8]) throws(Problem) -> SecretBytes {
    guard let key = KeyDerivation(salt: salt, passes: 3, mebibytes: 256).key(from: passphrase) else {
      throw .outOfMemory
    }
    return key
  }

  package static func encode(_ item: WholeItem) -> SecretBytes {
    let info = item.info
    let writer = WireWriter().put(info.name.service).put(info.name.account).put(info.name.variant ?? "")
    writer.put(info.rule.fingers).put(info.rule.passcode).put(info.rule.needsBoth)
    return writer.put(info.created).put(info.modified).put(info.sequence).put(info.attributes).put(item.value).bytes
  }

  /// Decodes one item. Throws for an item that the daemon would refuse, so that an import does not stop halfway.
  package static func decodeItem(from reader: inout WireReader) throws(Problem) -> WholeItem {
    do {
      let name = ItemName(service: try reader.next(), account: try reader.next(), variant: try reader.next() as String)
      let rule = AccessRule(fingers: try reader.next(), passcode: try reader.next(), needsBoth: try reader.next())
      var info = ItemInfo(name: name, rule: rule)
      info.created = try reader.next()
      info.modified = try reader.next()
      info.sequence = try reader.next()
      info.attributes = try reader.next()
      let item = WholeItem(info, value: try reader.next())
      try info.checkSizes(with: item.value)
      guard info.mayBeExported else { throw Problem.damaged }
      return item
    } catch {
      throw .damaged
    }
  }
}

extension Archive.Problem {
  func failure(about path: String) -> Failure {
    let problem =
      switch self {
      case .notAnExport: tr("%1 is not an export of Whorl's.", path)
      case .newerVersion: tr("%1 was written by a newer Whorl.", path)
      case .damaged: tr("%1 is damaged or cut short.", path)
      case .wrongPassphrase: tr("The passphrase is wrong.")
      case .outOfMemory: tr("There is not enough memory to use the passphrase.")
      case .tooLarge: tr("%1 is too large to be an export: the limit is 1 GiB.", path)
      }
    return Failure(problem + " " + tr("Nothing was changed."))
  }
}

/// BLAKE2b, over bytes that come a piece at a time.
package final class Checksum {
  private let state = UnsafeMutableRawPointer.allocate(byteCount: crypto_generichash_statebytes(), alignment: 64)

  package init() {
    _ = sodium_init()
    crypto_generichash_init(OpaquePointer(state), nil, 0, Archive.checksumSize)
  }

  deinit { state.deallocate() }

  package func add(_ bytes: [UInt8]) { crypto_generichash_update(OpaquePointer(state), bytes, UInt64(bytes.count)) }

  package func finish() -> [UInt8] {
    var sum = [UInt8](repeating: 0, count: Archive.checksumSize)
    crypto_generichash_final(OpaquePointer(state), &sum, Archive.checksumSize)
    return sum
  }
}
