import WhorlWire

/// The errors of CTAP, section 8.2. The first few are also those of its transport.
package enum CTAPStatus: UInt8, Error {
  case invalidCommand = 0x01
  case invalidParameter, invalidLength, invalidSequence, timeout, channelBusy
  case invalidChannel = 0x0B
  case unexpectedType = 0x11
  case invalidCBOR
  case missingParameter = 0x14
  case credentialExcluded = 0x19
  case unsupportedAlgorithm = 0x26
  case keyStoreFull = 0x28
  case invalidOption = 0x2C
  case cancelledByClient, noCredentials
  case notAllowed = 0x30
  case pinAuthInvalid = 0x33
  case pinNotSet = 0x35
  case invalidSubcommand = 0x3E
  case other = 0x7F

  init(_ refusal: Refusal) {
    switch (refusal.cause, refusal.cause.outcome) {
    case (.passkeyNotFound, _): self = .noCredentials
    case (.passkeyExcluded, _): self = .credentialExcluded
    case (.tooManyKeys, _): self = .keyStoreFull
    case (.badRequest, _): self = .invalidParameter
    case (_, .appCancel): self = .cancelledByClient
    // Answer NOT_ALLOWED, at which Chromium goes on waiting for other keys and phones, and Firefox stops asking. After
    // OPERATION_DENIED or a time-out, Chromium would end the whole sign-in, and after the former Firefox asks without end.
    case (.notInteractive, _), (.passkeysOff, _), (.passkeyForDiskOrLogin, _), (_, .some): self = .notAllowed
    case (_, nil): self = .other
    }
  }
}
