import Whorl
import WhorlClient
import WhorlSystem
import WhorlWire

/// Answers CTAP's commands, by asking whorld. Calls block, and must come from one thread at a time.
final class CTAPAuthenticator: @unchecked Sendable {
  /// A sign-in that has further accounts to offer.
  private struct Continuation {
    let channel: UInt32
    let signIn: PasskeySignIn
    let deadline = Deadline(in: 30_000)
  }

  /// A command that was answered with `operationDenied`.
  private struct Denial {
    let message: [UInt8]
    let wasUsersChoice: Bool
    let deadline = Deadline(in: 500)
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

  private var continuation: Continuation?
  private var denial: Denial?
  private var latestRefusal: Refusal?

  /// Answers one CTAP command. Returns the status byte, followed by the response in CBOR.
  func answer(_ message: [UInt8], on channel: UInt32, through request: PromptedRequest) -> [UInt8] {
    // Firefox takes OPERATION_DENIED for a wrong finger, and repeats the command at once, without end. Stop it with
    // NOT_ALLOWED: straight away if the user had cancelled, and otherwise if the repeat is denied at once too.
    let repeated = denial.take().flatMap { $0.message == message && !$0.deadline.hasPassed ? $0 : nil }
    if repeated?.wasUsersChoice == true { return [CTAPStatus.notAllowed.rawValue] }
    do {
      return [0] + (try response(to: CTAPRequest(message), on: channel, through: request)?.encoded ?? [])
    } catch {
      guard error == .operationDenied else { return [error.rawValue] }
      if repeated?.deadline.hasPassed == false { return [CTAPStatus.notAllowed.rawValue] }
      denial = Denial(message: message, wasUsersChoice: latestRefusal?.cause == .userCancel)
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
      let made = try passkeyResponse(to: .registerPasskey(registration), through: request)
      return .map([
        1: "packed", 2: .bytes(made.signedData),
        3: .map(["alg": .integer(CTAPRequest.es256), "sig": .bytes(made.signature)]),
      ])
    case .select:
      _ = try passkeyResponse(to: .registerPasskey(Self.selection), through: request)
      throw .pinNotSet
    case .getAssertion(let signIn): return try assertion(for: signIn, on: channel, through: request)
    case .getNextAssertion:
      guard let earlier, !earlier.deadline.hasPassed else { throw .notAllowed }
      return try assertion(for: earlier.signIn, on: channel, through: request)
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

  private func assertion(for signIn: PasskeySignIn, on channel: UInt32, through request: PromptedRequest)
    throws(CTAPStatus) -> CBOR
  {
    let signed = try passkeyResponse(to: .signInWithPasskey(signIn), through: request)
    var fields: [CBOR: CBOR] = [
      1: .map(["id": .bytes(signed.credentialID), "type": "public-key"]), 2: .bytes(signed.signedData),
      3: .bytes(signed.signature),
    ]
    if let account = signed.account {
      var user: [CBOR: CBOR] = ["id": .bytes(account.id)]
      // Send the names only if there are several accounts to choose from, because Chromium shows its list of accounts
      // whenever it gets a name.
      if signed.matchCount > 1 {
        user["name"] = .text(account.name)
        user["displayName"] = .text(account.displayName)
      }
      fields[4] = .map(user)
    }
    if signed.matchCount > 1, signIn.position == 0 { fields[5] = .integer(signed.matchCount) }
    if signIn.position + 1 < signed.matchCount {
      var next = signIn
      next.position += 1
      continuation = Continuation(channel: channel, signIn: next)
    }
    return .map(fields)
  }

  private static var selection: PasskeyRegistration {
    var registration = PasskeyRegistration()
    registration.site = ".dummy"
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
      latestRefusal = error
      throw CTAPStatus(error)
    }
  }
}
