import WhorlCore
import WhorlSystem
import WhorlWire

/// Finds out, for a listing, which keys or passkeys their TPM has lost.
@Daemon struct LostKeys {
  /// A listing must come even if the TPM does not answer. It then marks no key as lost.
  private static let patienceWithTPM = Duration.seconds(3)

  private let vault: any Vault
  private let engine: any KeyEngine
  /// Each user's questions to the TPM run one at a time.
  private let askers = Limiter()

  init(in vault: any Vault, engine: any KeyEngine) {
    self.vault = vault
    self.engine = engine
  }

  func names(among keys: [StoredKey], in exchange: Exchange) async -> Set<String> {
    let inTPM = keys.filter { $0.info.place == .tpm }
    guard !inTPM.isEmpty else { return [] }
    let user = exchange.caller.user
    var answer: Set<DeviceAnchor>?
    Loop.spawn {
      answer = await lostAnchors(among: Set(inTPM.map(\.anchor)), of: user)
      exchange.changed.signal()
    }
    await exchange.changed.wait(atMost: Self.patienceWithTPM) { answer != nil || exchange.cancellation != nil }
    return Set(inTPM.filter { answer?.contains($0.anchor) == true }.map(\.info.name))
  }

  private func lostAnchors(among anchors: Set<DeviceAnchor>, of user: String) async -> Set<DeviceAnchor> {
    await askers.enter(user)
    defer { askers.leave(user) }
    var lost: Set<DeviceAnchor> = []
    for anchor in anchors where await isLost(anchor, of: user) { lost.insert(anchor) }
    return lost
  }

  private func isLost(_ anchor: DeviceAnchor, of user: String) async -> Bool {
    // Whorl 0.2 recorded no anchors. Its keys are lost if the vault's key, which it sealed to the same TPM, is.
    guard !anchor.isEmpty else { return vault.state(of: user).problem?.cause == .tpmCleared }
    return (try? await engine.hasLost(anchor, askingAgain: false)) == true
  }
}
