import WhorlAgent

/// The security key's two parsers.
extension Parser {
  static func feedCTAP(_ bytes: [UInt8]) -> Bool {
    _ = try? CTAPRequest(bytes)
    guard let value = try? CBOR(decoding: Array(bytes.dropFirst())) else { return true }
    return (try? CBOR(decoding: value.encoded)) == value
  }

  /// Drives the HID transport. Each 12 bytes of input are one step: a byte that picks the event, and the start of a
  /// report. Checks that at most one command is running at any time.
  static func feedHID(_ bytes: [UInt8]) -> Bool {
    var transport = HIDTransport()
    var isRunning = false
    for start in stride(from: 0, to: bytes.count - 11, by: 12) {
      let actions: [HIDTransport.Action]
      switch bytes[start] % 8 {
      case 0: actions = transport.tick()
      case 1 where isRunning:
        isRunning = false
        actions = transport.finish(with: bytes)
      default: actions = transport.receive(bytes[start + 1..<start + 12] + [UInt8](repeating: 0, count: 53))
      }
      for action in actions {
        if case .send(let report) = action, report.count != HIDTransport.reportSize { return false }
        guard case .start(let message, _) = action else { continue }
        guard !isRunning, (1...7609).contains(message.count) else { return false }
        isRunning = true
      }
    }
    return true
  }

  static var ctapSamples: [[UInt8]] {
    let hash = CBOR.bytes(Array(0..<32))
    let list = CBOR.array([.map(["id": hash, "alg": -7, "type": "public-key"])])
    let make = CBOR.map([
      1: hash, 2: .map(["id": "a"]), 3: .map(["id": hash, "name": "b"]), 4: list, 5: list,
      6: .map(["credProtect": 2, "hmac-secret": .bool(true)]), 7: .map(["rk": .bool(true)]),
    ])
    let salts = CBOR.map([1: .map([-2: hash, -3: hash]), 2: hash, 3: hash])
    let get = CBOR.map([1: "a", 2: hash, 3: list, 4: .map(["hmac-secret": salts]), 5: .map(["up": .bool(false)])])
    return [[1] + make.encoded, [2] + get.encoded, [6] + CBOR.map([1: 1, 2: 2]).encoded]
  }

  static var hidSamples: [[UInt8]] {
    let steps: [[UInt8]] = [
      [2, 255, 255, 255, 255, 0x86, 0, 8], [2, 0, 0, 0, 1, 0x90, 0, 70], [0], [2, 0, 0, 0, 1, 0], [0],
      [2, 0, 0, 0, 1, 0x91], [1],
    ]
    return [steps.flatMap { $0 + [UInt8](repeating: 0, count: 12 - $0.count) }]
  }
}
