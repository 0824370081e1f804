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
  case operationDenied, keyStoreFull
  case invalidOption = 0x2C
  case cancelledByClient, noCredentials, userActionTimeout, notAllowed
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
    case (.timedOut, _), (.readerGivenUp, _): self = .userActionTimeout
    case (_, .appCancel): self = .cancelledByClient
    // Answer OPERATION_DENIED, at which Chromium ends the whole sign-in.
    case (_, .userCancel), (_, .failed), (_, .lockout), (.screenLocked, _): self = .operationDenied
    // Answer NOT_ALLOWED, so that the browser goes on waiting: the user has not declined, and may have another key.
    case (.notInteractive, _), (.passkeysOff, _), (_, .some): self = .notAllowed
    case (_, nil): self = .other
    }
  }
}
