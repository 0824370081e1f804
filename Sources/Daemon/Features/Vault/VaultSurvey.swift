import WhorlCore
import WhorlSystem
import WhorlWire

/// Finds what in a vault depends on the present fingers, or on a TPM that has lost it.
@Daemon struct VaultSurvey {
  let vault: any Vault
  let secrets: UserSecrets
  let keys: UserKeys
  let engine: any KeyEngine

  /// What a change of fingers would void. A secret or a key that the password also releases is not lost.
  func lossesAtChangeOfFingers(of user: String) async throws(Refusal) -> Losses {
    var losses = Losses()
    func note(_ entry: VaultEntry, rule: AccessRule, state: ItemInfo.State) {
      guard state == .intact, rule.alternatives(fingersChanged: true).isEmpty else { return }
      losses.count += 1
      if losses.named.count < VaultEntry.mostNamed { losses.named.append(entry) }
    }
    try await Page.forEachEntry(of: { cursor throws(Refusal) in try await keys.page(after: cursor, of: user) }) {
      note(VaultEntry(.key, $0.info.name), rule: $0.info.rule, state: $0.info.state)
    }
    guard vault.state(of: user).condition == .open else {
      losses.mayIncludeSecrets = !secrets.store.isEmpty(for: user)
      return losses
    }
    try await Page.forEachEntry(of: { cursor throws(Refusal) in try await boundSecrets(after: cursor, of: user) }) {
      note(VaultEntry(.secret, $0.info.name.text), rule: $0.info.rule, state: $0.info.state)
    }
    return losses
  }

  /// The secrets that are bound to the present fingers. A whole page is judged at once, since that may ask the TPM.
  private func boundSecrets(after cursor: String, of user: String) async throws(Refusal) -> Page<StoredItem> {
    let page = try await secrets.store.page(after: cursor, of: user, holding: .descriptions(named: nil))
    let bound = page.entries.filter { $0.info.rule.fingers == .currentSet }
    return Page(try await secrets.judge(bound, of: user), next: page.next)
  }

  /// Adds what the TPM has lost. Secrets are looked at only while the vault is open.
  func addLosses(to report: inout VaultReport, of user: String) async throws(Refusal) {
    var answers: [DeviceAnchor: Bool] = [[]: vault.state(of: user).hasLostKeysWithoutAnchor]
    var lost: [VaultEntry] = []
    var count = 0
    func note(_ entry: VaultEntry, anchor: DeviceAnchor) async throws(Refusal) {
      if answers[anchor] == nil { answers[anchor] = try await engine.hasLost(anchor) }
      guard answers[anchor] == true else { return }
      count += 1
      if lost.count < VaultEntry.mostNamed { lost.append(entry) }
    }
    try await vault.keys.forEachKey(of: user) { key throws(Refusal) in
      if key.info.place == .tpm { try await note(VaultEntry(.key, key.info.name), anchor: key.anchor) }
    }
    try await vault.passkeys.forEachKey(of: user) { key throws(Refusal) in
      if key.info.place == .tpm { try await note(VaultEntry(.passkey, Passkey(key)?.site ?? ""), anchor: key.anchor) }
    }
    if report.condition == .open {
      try await secrets.store.forEachItem(of: user) { item throws(Refusal) in
        if !item.anchor.isEmpty { try await note(VaultEntry(.secret, item.info.name.text), anchor: item.anchor) }
      }
    }
    report.lost = lost
    report.lostCount = count
  }
}
