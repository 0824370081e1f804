import WhorlCVault
import WhorlPassphrase
import WhorlSystem
import WhorlWire

/// Reads an export. For format 2 it holds one item in memory at a time; for format 1 it holds the whole file.
package struct ArchiveReader {
  /// A function that calls its argument with each item in the export. It can be called more than once.
  package typealias Items = ((WholeItem) throws -> Void) throws -> Void

  private let read: (Range<Int>) throws -> [UInt8]
  private let header: [UInt8]
  /// The range of the file's bytes between the header and the checksum.
  private let body: Range<Int>

  /// Checks the file's header and checksum. That needs no passphrase, so damage is not mistaken for a wrong passphrase.
  /// `read` returns the file's bytes in the given range.
  package init(size: Int, read: @escaping (Range<Int>) throws -> [UInt8]) throws {
    self.read = read
    header = try read(0..<min(size, Archive.headerSize))
    let firstLine = Archive.firstLine(version: 1)
    guard header.starts(with: firstLine.dropLast(2)) else {
      throw firstLine.starts(with: header) ? Archive.Problem.damaged : .notAnExport
    }
    guard size <= Archive.byteLimit else { throw Archive.Problem.tooLarge }
    guard size >= Archive.headerSize + 16 + Archive.checksumSize else { throw Archive.Problem.damaged }
    body = Archive.headerSize..<size - Archive.checksumSize

    let checksum = Checksum()
    for start in stride(from: 0, to: body.upperBound, by: 1 << 20) {
      checksum.add(try read(start..<min(start + 1 << 20, body.upperBound)))
    }
    guard try checksum.finish() == read(body.upperBound..<size) else { throw Archive.Problem.damaged }
    guard isVersion(1) || isVersion(2) else { throw Archive.Problem.newerVersion }
  }

  package func open(with passphrase: SecretBytes) throws -> Items {
    guard isVersion(1) else { return items(under: try Archive.key(from: passphrase.composed, salt: salt)) }
    // Format 1 did not normalise the passphrase's Unicode, so try it as typed, composed and decomposed.
    var tried: [SecretBytes] = []
    let sealed = try read(body)
    for form in [passphrase, passphrase.composed, passphrase.decomposed]
    where !tried.contains(where: form.elementsEqual) {
      tried.append(form)
      if let plain = decrypt(sealed, with: try Archive.key(from: form, salt: salt)) {
        return Self.items(inFormat1: plain)
      }
    }
    throw Archive.Problem.wrongPassphrase
  }

  private func isVersion(_ version: Int) -> Bool { header.starts(with: Archive.firstLine(version: version)) }
  private var salt: [UInt8] { Array(header.dropLast(Archive.nonceSize).suffix(KeyDerivation.saltSize)) }
  private var nonce: [UInt8] { Array(header.suffix(Archive.nonceSize)) }

  // MARK: Format 2

  package func items(under key: SecretBytes) -> Items {
    { handle in
      var stream = crypto_secretstream_xchacha20poly1305_state()
      defer { sodium_memzero(&stream, MemoryLayout<crypto_secretstream_xchacha20poly1305_state>.size) }
      _ = key.withBytes { crypto_secretstream_xchacha20poly1305_init_pull(&stream, nonce, $0) }
      var rest = body
      for count in 0...Limits.itemsPerUser * 2 {
        guard let (plain, isLast) = Self.pull(try takeChunk(from: &rest), from: &stream) else {
          throw count == 0 ? Archive.Problem.wrongPassphrase : .damaged
        }
        if isLast, rest.isEmpty { return }
        var reader = WireReader(plain)
        try handle(Archive.decodeItem(from: &reader))
      }
      throw Archive.Problem.damaged
    }
  }

  private func takeChunk(from rest: inout Range<Int>) throws -> [UInt8] {
    let length = try read(rest.prefix(4)).reduce(0) { $0 << 8 | Int($1) }
    guard (Archive.chunkOverhead...Limits.messageBytes).contains(length), 4 + length <= rest.count else {
      throw Archive.Problem.damaged
    }
    defer { rest = rest.dropFirst(4 + length) }
    return try read(rest.dropFirst(4).prefix(length))
  }

  private static func pull(_ chunk: [UInt8], from stream: inout crypto_secretstream_xchacha20poly1305_state) -> (
    plain: SecretBytes, isLast: Bool
  )? {
    let plain = SecretBytes()
    let size = chunk.count - Archive.chunkOverhead
    var tag: UInt8 = 0
    let opened = plain.append(upTo: size) { output in
      let status = crypto_secretstream_xchacha20poly1305_pull(
        &stream, output.assumingMemoryBound(to: UInt8.self), nil, &tag, chunk, UInt64(chunk.count), nil, 0)
      return status == 0 ? size : -1
    }
    return opened < 0 ? nil : (plain, tag == crypto_secretstream_xchacha20poly1305_tag_final())
  }

  // MARK: Format 1

  private func decrypt(_ sealed: [UInt8], with key: SecretBytes) -> SecretBytes? {
    let plain = SecretBytes()
    let size = sealed.count - 16
    let opened = plain.append(upTo: size) { output in
      let status = key.withBytes {
        crypto_aead_xchacha20poly1305_ietf_decrypt(
          output.assumingMemoryBound(to: UInt8.self), nil, nil, sealed, UInt64(sealed.count), header,
          UInt64(header.count), nonce, $0)
      }
      return status == 0 ? size : -1
    }
    return opened < 0 ? nil : plain
  }

  package static func items(inFormat1 plain: SecretBytes) -> Items {
    { handle in
      var reader = WireReader(plain)
      guard let count = try? Int(from: &reader), count <= Limits.itemsPerUser else { throw Archive.Problem.damaged }
      for _ in 0..<count { try handle(Archive.decodeItem(from: &reader)) }
      guard reader.isAtEnd else { throw Archive.Problem.damaged }
    }
  }
}
