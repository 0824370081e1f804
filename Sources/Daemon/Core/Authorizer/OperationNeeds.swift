import WhorlWire

/// What `FactFinder` has to look up for each operation.
extension Operation {
  /// `rule` is that of the secret or the key which this is about.
  func mayUseReader(under rule: AccessRule?) -> Bool {
    switch self {
    case .authenticate(let challenge): challenge.alternatives.contains { $0.contains(.finger) }
    case .status, .claimReader, .listReaders, .enroll, .simulate(.enrol, _), .registerPasskey: true
    case .signInWithPasskey(let signIn): !signIn.isSilent
    case .exportSecrets(_, let withFinger): withFinger
    case .readSecret, .storeSecret, .updateSecret, .restoreSecret, .useKey: rule.map { $0.fingers != .none } ?? false
    default: false
    }
  }

  /// Whether a reader serves this only if it holds a print of the user's.
  var needsPrints: Bool {
    switch self {
    case .claimReader, .listReaders: false
    default: !isEnrolment
    }
  }

  /// Whether its service needs the very password that proves it.
  var usesTypedPassword: Bool {
    switch self {
    case .enableKeyring, .openVault, .resetVault, .setVaultPassphrase: true
    default: false
    }
  }

  /// Whether a client with a plain prompt is ready to pass on a question. The others would take one for a cancel.
  var expectsQuestions: Bool {
    switch self {
    case .openVault, .recoverVault, .setVaultPassphrase, .exportSecrets, .purgeDeletedSecrets, .setUpCodes,
      .removeCodes:
      true
    default: false
    }
  }

  var isEnrolment: Bool {
    switch self {
    case .enroll, .simulate: true
    default: false
    }
  }
}
