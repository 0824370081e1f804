import WhorlCore
import WhorlRecords
import WhorlSettings
import WhorlSystem
import WhorlWire

/// What each user has switched their finger off for.
@Daemon struct Uses {
  let store: any UserRecordStore
  let core: CoreParts

  func restriction(on request: Request, by caller: Caller) -> Refusal? {
    guard let use = Self.use(of: request, by: caller), !isOn(use, for: caller.user) else { return nil }
    return Refusal(switchedOff: use)
  }

  /// A file that cannot be read switches everything off.
  func isOn(_ use: Use, for user: String) -> Bool {
    do { return Self.usesThatAreOn(in: try store.read(of: user)).contains(use) } catch { return false }
  }

  func set(_ use: Use, isOn: Bool, for user: String) async throws(Refusal) {
    try await store.update(of: user) { file in
      let stillOn = Self.usesThatAreOn(in: file).filter { $0 != use } + (isOn ? [use] : [])
      let off = Use.allCases.filter { !stillOn.contains($0) }
      return StateRecord(kind: "uses", ["off": off.map(\.name).joined(separator: " ")]).bytes
    }
    core.readers.reassess()
  }

  func reports(for user: String) -> [UseReport] {
    let barred = core.configuration.settings.modes.filter { $0.value == .off || $0.value == .passwordOnly }.keys
      .sorted()
    return Use.allCases.map { use in
      let services = barred.filter { Self.use(ofHost: HostKind(service: $0)) == use }
      return UseReport(use, isOn: isOn(use, for: user), barredServices: Array(services.prefix(20)))
    }
  }

  private nonisolated static func usesThatAreOn(in file: [UInt8]?) -> [Use] {
    guard let file else { return Use.allCases }
    guard let off = StateRecord(kind: "uses", bytes: file)?["off"]?.words else { return [] }
    return Use.allCases.filter { !off.contains($0.name) }
  }

  private static func use(of request: Request, by caller: Caller) -> Use? {
    switch request.operation {
    case .readSecret, .storeSecret, .updateSecret, .restoreSecret, .exportSecrets: .secrets
    case .useKey: .keys
    case .registerPasskey, .signInWithPasskey: .passkeys
    // Whorl's own tools have a plain prompt. They only try a finger, or report on it.
    case .status where request.prompt == .plain: nil
    case .authenticate where caller.kind == .program && request.prompt == .plain: nil
    // A setuid host that Whorl does not know, such as chsh, acts as root for its user.
    case .authenticate where caller.kind == .other && caller.peer.uid != caller.invoker: .admin
    default: use(ofHost: caller.kind)
    }
  }

  private static func use(ofHost kind: HostKind) -> Use {
    switch kind {
    case .program: .apps
    case .elevation, .polkit, .passcodeCheck: .admin
    // Most of the hosts that Whorl does not know are lock screens.
    case .login, .locker, .other: .unlock
    }
  }
}
