import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Answers CTAP's commands, by asking whorld. Calls block, and must come from one thread at a time.
final class CTAPAuthenticator: @unchecked Sendable {
  /// A sign-in that has further accounts to offer.
  private struct Continuation {
    let channel: UInt32
    var responses: ArraySlice<PasskeyResponse>
    let deadline = Deadline(in: 30_000)
  }

  private static let info = CBOR.map([
    1: .array(["FIDO_2_0"]),
    2: .array(["credProtect", "hmac-secret"]),
    3: .bytes(passkeyModelID),
    4: .map(["rk": .bool(true), "up": .bool(true), "uv": .bool(true), "plat": .bool(false)]),
    // maxMsgSize. A message of this size fits in the 32 reports that the kernel queues for the relay.
    5: 1536,
    // The PIN protocols.
    6: .array([1]),
    // The most credentials in a list, and the greatest length of a credential's id.
    7: 16,
    8: 32,
  ])

  private static let chromiumsDummySite = ".dummy"

  private var continuation: Continuation?

  /// Answers one CTAP command. Returns the status byte, followed by the response in CBOR.
  func answer(_ message: [UInt8], on channel: UInt32, through request: PromptedRequest) -> [UInt8] {
    do { return [0] + (try response(to: CTAPRequest(message), on: channel, through: request)?.encoded ?? []) } catch {
      return [error.rawValue]
    }
  }

  private func response(to command: CTAPRequest, on channel: UInt32, through request: PromptedRequest)
    throws(CTAPStatus) -> CBOR?
  {
    // Take the continuation only on its own channel, so that another client's commands do not end a sign-in that has
    // further accounts.
    let earlier = continuation?.channel == channel ? continuation.take() : nil
    switch command {
    case .getInfo: return Self.info
    case .makeCredential(let registration):
      let made = try register(registration, through: request)
      return .map([
        1: "packed", 2: .bytes(made.signedData),
        3: .map(["alg": .integer(CTAPRequest.es256), "sig": .bytes(made.signature)]),
      ])
    case .select(let site):
      _ = try register(Self.selection(for: site), through: request)
      throw .pinNotSet
    case .getAssertion(let signIn):
      let signed = try passkeyResponse(to: .signInWithPasskey(signIn), through: request)
      guard !signed.others.isEmpty else { return .map(Self.assertion(signed, withNames: false)) }
      continuation = Continuation(channel: channel, responses: signed.others[...])
      return .map(Self.assertion(signed, withNames: true).merging([5: .integer(signed.others.count + 1)]) { $1 })
    case .getNextAssertion:
      guard var earlier, !earlier.deadline.hasPassed, let next = earlier.responses.popFirst() else { throw .notAllowed }
      continuation = earlier
      return .map(Self.assertion(next, withNames: true))
    case .getKeyAgreement:
      guard case .keyResult(let point) = try perform(.passkeyAgreementKey, through: request) else { throw .other }
      // In COSE's form: an elliptic-curve key for ECDH, on P-256.
      return .map([
        1: .map([
          1: 2, 3: -25, -1: 1, -2: .bytes(Array(point.dropFirst().prefix(32))), -3: .bytes(Array(point.suffix(32))),
        ])
      ])
    case .reset:
      _ = try perform(.deletePasskey(nil), through: request)
      return nil
    }
  }

  /// Send the names only if there are several accounts to choose from, because Chromium shows its list of accounts whenever
  /// it gets a name.
  private static func assertion(_ signed: PasskeyResponse, withNames: Bool) -> [CBOR: CBOR] {
    var fields: [CBOR: CBOR] = [
      1: .map(["id": .bytes(signed.credentialID), "type": "public-key"]), 2: .bytes(signed.signedData),
      3: .bytes(signed.signature),
    ]
    guard let account = signed.account else { return fields }
    let names: [CBOR: CBOR] =
      withNames ? ["name": .text(account.name), "displayName": .text(account.displayName)] : [:]
    fields[4] = .map(names.merging(["id": .bytes(account.id)]) { $1 })
    return fields
  }

  private func register(_ registration: PasskeyRegistration, through request: PromptedRequest) throws(CTAPStatus)
    -> PasskeyResponse
  {
    do { return try passkeyResponse(to: .registerPasskey(registration), through: request) } catch {
      guard registration.site == Self.chromiumsDummySite else { throw error }
      // Chromium takes any answer to a dummy registration for a touch, and ends the sign-in with every other key and phone.
      // So without a touch, act like a key that nobody touches. Firefox does get the refusal, since it may be waiting
      // for this key alone.
      request.waitForCancel(atMost: .seconds(600))
      throw .cancelledByClient
    }
  }

  private static func selection(for site: String) -> PasskeyRegistration {
    var registration = PasskeyRegistration()
    registration.site = site == chromiumsDummySite ? site : "make.me.blink"
    registration.clientDataHash = randomBytes(32)
    return registration
  }

  private func passkeyResponse(to operation: WhorlWire.Operation, through request: PromptedRequest) throws(CTAPStatus)
    -> PasskeyResponse
  {
    guard case .passkeyResponse(let response) = try perform(operation, through: request) else { throw .other }
    return response
  }

  private func perform(_ operation: WhorlWire.Operation, through request: PromptedRequest) throws(CTAPStatus) -> Reply {
    do {
      return try request.run { (pending) throws(Refusal) in try pending.send(operation, reason: nil) }
    } catch {
      throw CTAPStatus(error)
    }
  }
}
