package enum Limits {
  package static let messageBytes = 128 * 1024
  package static let connectionsPerUser = 64
  package static let passwordBytes = 4096
  package static let itemBytes = 64 * 1024
  package static let itemAttributeBytes = 16 * 1024
  package static let itemNameBytes = 1024
  /// A batch of items ends once it is this large. The largest item then still fits in the message.
  package static let batchBytes = 32 * 1024
  package static let itemsPerUser = 10_000
  /// Deleted secrets count too, for as long as they can be restored.
  package static let itemsPerFlatpak = 100
  /// For how many days deleted and replaced secrets are kept, and how many bytes of disk they may take for each user.
  package static let deletedItemDays = 30
  package static let deletedBytesPerUser = 256 << 20
  package static let keysPerUser = 1000
  package static let passkeysPerUser = 10_000
  package static let keyNameBytes = 100
  package static let keyReuseSeconds = 600
  /// How long a client waits for any answer from the daemon, in milliseconds. With a frozen daemon, the password prompt
  /// still appears within half a second.
  package static let answerTime = 400
}

package let protocolVersion: UInt8 = 2

/// What a frame carries. A frame is a 32-bit length, then that many bytes: the protocol's version, and one message.
package protocol OutgoingMessage {
  var version: UInt8 { get }
  func write(to writer: WireWriter)
}

package protocol IncomingMessage {
  /// A longer frame is refused as soon as its length has arrived.
  static var byteLimit: Int { get }
  init(version: UInt8, from reader: inout WireReader) throws(WireError)
}

extension IncomingMessage {
  package static var byteLimit: Int { Limits.messageBytes }
}

/// A message of the current version.
package protocol Message: IncomingMessage, OutgoingMessage, WireValue {}

extension Message {
  package var version: UInt8 { protocolVersion }

  package init(version: UInt8, from reader: inout WireReader) throws(WireError) {
    guard version == protocolVersion else { throw .unsupportedVersion(version) }
    try self.init(from: &reader)
  }
}

/// The message with which the daemon turns a connection away. It can be sent before the client has shown which version
/// of the protocol it speaks, so its bytes are the same in every version.
package struct ConnectionRefusal: IncomingMessage, OutgoingMessage {
  private static let tag: UInt8 = 7

  package let refusal: Refusal
  package var version: UInt8 { 1 }

  package init(_ refusal: Refusal) { self.refusal = refusal }

  package init(version: UInt8, from reader: inout WireReader) throws(WireError) {
    guard version == 1, try reader.tag() == Self.tag else { throw .unsupportedVersion(version) }
    refusal = try Refusal(fields: &reader)
  }

  package func write(to writer: WireWriter) { refusal.writeFields(to: writer.tag(Self.tag)) }
}

extension SecretBytes {
  package func appendFrame(_ message: some OutgoingMessage) {
    let writer = WireWriter(self)
    writer.withLength { message.write(to: writer.tag(message.version)) }
  }

  /// Takes the first frame off the front. Returns nil until the whole of it has arrived.
  package func popFrame<Content: IncomingMessage>() throws(WireError) -> Content? {
    guard count >= 4 else { return nil }
    var header = WireReader(self)
    let length: UInt32 = try header.next()
    guard length <= Content.byteLimit else { throw .tooLarge }
    let end = 4 + Int(length)
    guard count >= end else { return nil }
    defer { discard(first: end) }
    var body = WireReader(self, 4..<end)
    let version = try body.tag()
    return try Content(version: version, from: &body)
  }
}
