import WhorlCore
import WhorlSystem
import WhorlWire

/// Finds out which keys and secrets their TPM has lost.
@Daemon struct TPMLosses {
  /// A listing or a report must come even if the TPM does not answer.
  static let patienceWithTPM = Duration.seconds(8)

  private let vault: any Vault
  private let engine: any KeyEngine
  /// Each user's questions run one at a time.
  private let askers = Limiter()

  init(in vault: any Vault, engine: any KeyEngine) {
    self.vault = vault
    self.engine = engine
  }

  /// The names of the lost ones among these keys or passkeys, for a listing.
  func names(among keys: [StoredKey], of user: String) async -> Set<String> {
    let inTPM = keys.filter { $0.info.place == .tpm }
    var lost = await anchors(among: inTPM.map(\.anchor), of: user, askingAgain: true)
    if inTPM.contains(where: \.anchor.isEmpty), vault.state(of: user).hasLostKeysWithoutAnchor { lost.insert([]) }
    return Set(inTPM.filter { lost.contains($0.anchor) }.map(\.info.name))
  }

  /// The lost ones among these anchors. Where the TPM fails or is late, its previous answer stands, and with none the
  /// anchor does not count as lost.
  func anchors(among all: [DeviceAnchor], of user: String, askingAgain: Bool) async -> Set<DeviceAnchor> {
    let anchors = Set(all).subtracting([[]])
    // A loss is always asked about again, because a TPM can come back.
    let doubtful = anchors.filter { askingAgain || engine.isKnownToHaveLost($0) != false }
    if !doubtful.isEmpty { await ask(about: doubtful, for: user) }
    return anchors.filter { engine.isKnownToHaveLost($0) == true }
  }

  private func ask(about anchors: Set<DeviceAnchor>, for user: String) async {
    var isOver = false
    let ended = Condition()
    Loop.spawn {
      await askers.inTurn(user) {
        for anchor in anchors where !isOver { _ = try? await engine.hasLost(anchor) }
      }
      isOver = true
      ended.signal()
    }
    await ended.wait(atMost: Self.patienceWithTPM) { isOver }
    // This also drops the questions that are still waiting for their turn.
    isOver = true
  }
}
