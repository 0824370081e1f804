import WhorlCVault
import WhorlPassphrase
import WhorlSystem
import WhorlWire

/// Writes an export of format 2, an item at a time, with libsodium's secretstream.
final class ArchiveWriter {
  private var stream = crypto_secretstream_xchacha20poly1305_state()
  private let checksum = Checksum()
  private let output: ([UInt8]) throws -> Void

  init(passphrase: SecretBytes, output: @escaping ([UInt8]) throws -> Void) throws {
    self.output = output
    let salt = randomBytes(KeyDerivation.saltSize)
    var nonce = [UInt8](repeating: 0, count: Archive.nonceSize)
    _ = try Archive.key(from: passphrase.composed, salt: salt).withBytes {
      crypto_secretstream_xchacha20poly1305_init_push(&stream, &nonce, $0)
    }
    try write(Archive.firstLine(version: 2) + salt + nonce)
  }

  deinit { sodium_memzero(&stream, MemoryLayout<crypto_secretstream_xchacha20poly1305_state>.size) }

  func add(_ item: WholeItem) throws { try push(Archive.encode(item), tag: 0) }

  func finish() throws {
    try push(SecretBytes(), tag: crypto_secretstream_xchacha20poly1305_tag_final())
    try output(checksum.finish())
  }

  private func push(_ plain: SecretBytes, tag: UInt8) throws {
    var chunk = [UInt8](repeating: 0, count: plain.count + Archive.chunkOverhead)
    _ = plain.withBytes {
      crypto_secretstream_xchacha20poly1305_push(&stream, &chunk, nil, $0, UInt64(plain.count), nil, 0, tag)
    }
    try write(Array(WireWriter(SecretBytes(locked: false)).put(UInt32(chunk.count)).bytes) + chunk)
  }

  private func write(_ bytes: [UInt8]) throws {
    checksum.add(bytes)
    try output(bytes)
  }
}
