import WhorlCore
import WhorlSystem
import WhorlWire

/// Finds out which keys and secrets their TPM has lost, without waiting long for a TPM that hangs.
@Daemon struct TPMLosses {
  private static let patienceWithTPM = Duration.seconds(3)

  private let vault: any Vault
  private let engine: any KeyEngine
  /// Each user's questions to the TPM run one at a time.
  private let askers = Limiter()

  init(in vault: any Vault, engine: any KeyEngine) {
    self.vault = vault
    self.engine = engine
  }

  /// The names of the lost ones among these keys or passkeys.
  func names(among keys: [StoredKey], of user: String) async -> Set<String> {
    let inTPM = keys.filter { $0.info.place == .tpm }
    var lost = await anchors(among: inTPM.map(\.anchor), of: user, askingAgain: true)
    // Whorl 0.2 recorded no anchors. Its keys are lost if the vault's key, which it sealed to the same TPM, is.
    if inTPM.contains(where: \.anchor.isEmpty), vault.state(of: user).problem?.cause == .tpmCleared { lost.insert([]) }
    return Set(inTPM.filter { lost.contains($0.anchor) }.map(\.info.name))
  }

  /// The lost ones among these anchors. If the TPM fails, or does not answer in time, none counts as lost.
  func anchors(among anchors: [DeviceAnchor], of user: String, askingAgain: Bool) async -> Set<DeviceAnchor> {
    var unasked = Set(anchors).subtracting([[]])
    guard !unasked.isEmpty else { return [] }
    var lost: Set<DeviceAnchor> = []
    var isDone = false
    let done = Condition()
    Loop.spawn {
      await askers.enter(user)
      defer { askers.leave(user) }
      while !isDone, let anchor = unasked.popFirst() {
        if (try? await engine.hasLost(anchor, askingAgain: askingAgain)) == true { lost.insert(anchor) }
      }
      isDone = true
      done.signal()
    }
    await done.wait(atMost: Self.patienceWithTPM) { isDone }
    // This also drops the questions that are still waiting for their turn.
    isDone = true
    return lost
  }
}
