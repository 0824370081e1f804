import Testing
import WhorlAgent
import WhorlSystem

struct CTAPTests {
  private var transport = HIDTransport()

  /// Opens the channels 1 and 2.
  init() { for _ in 0..<2 { _ = transport.receive(Self.report([255, 255, 255, 255], [0x86, 0, 8])) } }

  private static func report(_ channel: [UInt8], _ rest: [UInt8]) -> [UInt8] {
    channel + rest + [UInt8](repeating: 0, count: 60 - rest.count)
  }

  private mutating func receive(on channel: UInt8, _ rest: UInt8...) -> [HIDTransport.Action] {
    transport.receive(Self.report([0, 0, 0, channel], rest))
  }

  private func sent(on channel: UInt8, _ rest: UInt8...) -> [HIDTransport.Action] {
    [.send(Self.report([0, 0, 0, channel], rest))]
  }
  private func error(_ status: CTAPStatus, on channel: UInt8) -> [HIDTransport.Action] {
    sent(on: channel, 0xBF, 0, 1, status.rawValue)
  }

  @Test mutating func `a second client is told that the device is busy, and cannot cancel the first`() {
    #expect(receive(on: 1, 0x90, 0, 1, 4) == [.start([4], channel: 1)])
    #expect(receive(on: 2, 0x90, 0, 1, 4) == error(.channelBusy, on: 2))
    #expect(receive(on: 2, 0x91) == [])
    #expect(transport.tick() == sent(on: 1, 0xBB, 0, 1, 2))
    #expect(receive(on: 1, 0x91) == [.cancel])
    #expect(transport.finish(with: [0x2D]) == sent(on: 1, 0x90, 0, 1, 0x2D))
    #expect(receive(on: 2, 0x81, 0, 1, 9) == sent(on: 2, 0x81, 0, 1, 9))
  }

  @Test mutating func `a client that starts afresh or goes away gets no late answer`() {
    for ending in [Self.report([0, 0, 0, 1], [0x86, 0, 8]), [UInt8](repeating: 0, count: 64)] {
      _ = receive(on: 1, 0x90, 0, 1, 4)
      #expect(transport.receive(ending).first == .cancel)
      #expect(transport.finish(with: [0]) == [])
    }
  }

  @Test mutating func `packets that are oversized, out of order or left unfinished get the transport's errors`() {
    #expect(receive(on: 3, 0x81) == error(.invalidChannel, on: 3))
    #expect(receive(on: 1, 0x90, 0x1D, 0xBA) == error(.invalidLength, on: 1))
    #expect(receive(on: 1, 0x90) == error(.invalidLength, on: 1))
    #expect(receive(on: 1, 0x83) == error(.invalidCommand, on: 1))
    #expect(receive(on: 1, 0) == [])
    for next: UInt8 in [1, 0x90] {
      #expect(receive(on: 1, 0x90, 0, 200) == [])
      #expect(receive(on: 2, 0) == [])
      #expect(receive(on: 1, next) == error(.invalidSequence, on: 1))
    }
    _ = receive(on: 1, 0x90, 0, 200)
    var actions: [HIDTransport.Action] = []
    for _ in 0..<20 { actions += transport.tick() }
    #expect(actions == error(.timeout, on: 1))
  }

  @Test(arguments: [
    ("09", CTAPStatus.invalidCommand), ("01", .missingParameter), ("01a0", .missingParameter),
    ("0101", .unexpectedType),
    ("02a10101", .unexpectedType), ("02a1", .invalidCBOR), ("02a000", .invalidCBOR), ("02a201010101", .invalidCBOR),
    ("02bf", .invalidCBOR), ("029b7fffffffffffffff", .invalidCBOR), ("025bffffffffffffffff", .invalidCBOR),
    ("02818181818181818181818100", .invalidCBOR), ("06a201010203", .invalidSubcommand),
  ])
  func `a malformed command gets its status`(bytes: String, status: CTAPStatus) throws {
    let message = try #require([UInt8](hexadecimal: bytes))
    #expect(throws: status) { try CTAPRequest(message) }
  }

  @Test func `maps are written in CTAP's canonical order`() {
    let map = CBOR.map(["aa": 0, "b": 0, -1: 0, 24: 0, 3: -25])
    #expect(map.encoded.hexadecimal == "a5033818181800200061620062616100")
  }
}
