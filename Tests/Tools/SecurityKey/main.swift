import WhorlAgent
import WhorlCSystem
import WhorlCrypto
import WhorlSystem
import WhorlWire

// Another maker's security key, for the tests of browsers. It is plugged in for as long as this program runs. It has one
// credential, which it gives to every registration.
//
// The file /run/key-blinks exists while the key waits for a touch. To touch the key, delete that file.

let blinkPath = "/run/key-blinks"
let keyPath = "/run/key-secret"
let credentialID = Array("the other key's only credential".utf8)

func loadKey() throws -> P256Key {
  if !Files.exists(keyPath) { try Files.write(Array(P256Key.generate().privatePart()), to: keyPath) }
  return try P256Key(privatePart: SecretBytes(Files.read(keyPath) ?? []))
}

/// WebAuthn's authenticator data, and the signature over that and the client's hash.
func attest(site: String, clientDataHash: [UInt8], flags: UInt8, credential: [UInt8] = []) throws -> (CBOR, CBOR) {
  let data = try Hash.sha256.digest(of: Array(site.utf8)) + [flags, 0, 0, 0, 0] + credential
  let signature = try loadKey().perform(.sign(digest: Hash.sha256.digest(of: data + clientDataHash)))
  return (.bytes(data), .bytes(Signature(raw: signature).der))
}

func needsTouch(_ request: CTAPRequest) -> Bool {
  switch request {
  case .makeCredential, .select: true
  case .getAssertion(let signIn): !signIn.isSilent
  default: false
  }
}

func response(to request: CTAPRequest) throws -> CBOR {
  let (presentAndVerified, hasCredential): (UInt8, UInt8) = (0x05, 0x40)
  let modelID = [UInt8](repeating: 7, count: 16)
  switch request {
  case .getInfo:
    let options = CBOR.map(["rk": .bool(true), "up": .bool(true), "uv": .bool(true)])
    return .map([1: .array(["FIDO_2_0"]), 3: .bytes(modelID), 4: options])
  case .makeCredential(let registration):
    let point = try loadKey().publicKey()
    let coseKey = CBOR.map([1: 2, 3: -7, -1: 1, -2: .bytes(Array(point[1...32])), -3: .bytes(Array(point[33...]))])
    let (data, signature) = try attest(
      site: registration.site, clientDataHash: registration.clientDataHash, flags: presentAndVerified | hasCredential,
      credential: modelID + [0, UInt8(credentialID.count)] + credentialID + coseKey.encoded)
    return .map([1: "packed", 2: data, 3: .map(["alg": -7, "sig": signature])])
  case .getAssertion(let signIn):
    guard signIn.allowed.contains(credentialID) else { throw CTAPStatus.noCredentials }
    let (data, signature) = try attest(
      site: signIn.site, clientDataHash: signIn.clientDataHash, flags: signIn.isSilent ? 0 : presentAndVerified)
    return .map([1: .map(["id": .bytes(credentialID), "type": "public-key"]), 2: data, 3: signature])
  case .select: throw CTAPStatus.pinNotSet
  default: throw CTAPStatus.invalidCommand
  }
}

/// The status byte, followed by the response in CBOR.
func answer(_ message: [UInt8]) -> [UInt8] {
  do { return try [0] + response(to: CTAPRequest(message)).encoded } catch {
    return [(error as? CTAPStatus ?? .other).rawValue]
  }
}

let device = try HIDDevice()
var transport = HIDTransport()
var waitingForTouch: [UInt8]?

@MainActor func perform(_ actions: [HIDTransport.Action]) throws {
  for action in actions {
    switch action {
    case .send(let report): device.send(report)
    case .start(let message, _) where (try? CTAPRequest(message)).map(needsTouch) == true:
      waitingForTouch = message
      try Files.write([], to: blinkPath)
    case .start(let message, _): try perform(transport.finish(with: answer(message)))
    case .cancel:
      waitingForTouch = nil
      unlink(blinkPath)
      try perform(transport.finish(with: [CTAPStatus.cancelledByClient.rawValue]))
    }
  }
}

while true {
  if waitForInput(on: [device.descriptor], until: Deadline(in: 80)).isEmpty {
    try perform(transport.tick())
  } else if let report = device.receive() {
    try perform(transport.receive(report))
  }
  if !Files.exists(blinkPath), let message = waitingForTouch.take() {
    try perform(transport.finish(with: answer(message)))
  }
}
