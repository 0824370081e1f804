import WhorlCore
import WhorlSystem
import WhorlWire

/// The login passwords that users have asked Whorl to keep. Each is bound to its account's hash, and to the prints that
/// the account had when the password was last typed.
@Daemon final class KeptPasswords {
  private let store: any KeptPasswordStore
  private let accounts: any AccountDirectory
  private let prints: any PrintStore
  private let journal: Journal
  private let oneAtATime = Limiter()

  init(_ store: any KeptPasswordStore, accounts: any AccountDirectory, prints: any PrintStore, journal: Journal) {
    self.store = store
    self.accounts = accounts
    self.prints = prints
    self.journal = journal
  }

  func isEnabled(for user: String) -> Bool { store.isEnabled(for: user) }

  func canBind(to user: String) async -> Bool { await accounts.passwordHash(of: user) != nil }

  func state(of user: String) async throws(Refusal) -> KeyringState {
    guard isEnabled(for: user) else { return .off }
    return try await oneAtATime.inTurn(user) { () throws(Refusal) in
      guard let kept = try await current(of: user) else { return .passwordChanged }
      return printDigests(of: user).allSatisfy(kept.trustedPrints.contains) ? .ready : .fingerAdded
    }
  }

  func needsRenewal(for user: String) async -> Bool {
    let state = try? await state(of: user)
    return state == .passwordChanged || state == .fingerAdded
  }

  /// Nil unless the password is still the account's, and every one of these prints is trusted.
  func password(of user: String, releasedBy matched: [Print]) async throws(Refusal) -> SecretBytes? {
    try await oneAtATime.inTurn(user) { () throws(Refusal) in
      guard let kept = try await current(of: user), !matched.isEmpty else { return nil }
      return matched.map(prints.digest).allSatisfy(kept.trustedPrints.contains) ? kept.password : nil
    }
  }

  /// For the vault. Nil if the password has changed, or if a finger has been added without it.
  func passwordIfUndisturbed(of user: String) async -> SecretBytes? {
    try? await password(of: user, releasedBy: ((try? prints.fingers(of: user)) ?? []).compactMap(\.print))
  }

  // MARK: Changes

  /// `answers` are those that a password stack has just accepted.
  func enable(with answers: [SecretBytes], for user: String) async throws(Refusal) {
    let trusted = printDigests(of: user)
    try await oneAtATime.inTurn(user) { () throws(Refusal) in
      try await keep(oneOf: answers, of: user, trusting: trusted, allowingUnsealed: true)
    }
  }

  /// Keeps the password among `answers`. It returns at once, so that the request they were typed for is not delayed.
  func renewSoon(from answers: [SecretBytes], of user: String) {
    guard isEnabled(for: user) else { return }
    let trusted = printDigests(of: user)
    Loop.spawn {
      await changeIfEnabled(for: user) { () throws(Refusal) in
        try await keep(oneOf: answers, of: user, trusting: trusted, allowingUnsealed: false)
      }
    }
  }

  /// Call for a print that the user has added with their own password.
  func trust(_ print: Print, of user: String) async {
    await changeIfEnabled(for: user) { () throws(Refusal) in
      guard var kept = try await current(of: user) else { return }
      kept.trustedPrints.append(prints.digest(of: print))
      try await store.save(kept, of: user, allowingUnsealed: false)
    }
  }

  func erase(of user: String) async throws(Refusal) {
    try await oneAtATime.inTurn(user) { () throws(Refusal) in try await store.remove(of: user) }
  }

  func eraseIfNoFingerIsLeft(of user: String) async throws(Refusal) {
    if isEnabled(for: user), try prints.fingers(of: user).isEmpty { try await erase(of: user) }
  }

  // MARK: One at a time

  private func changeIfEnabled(for user: String, _ change: @Daemon () async throws(Refusal) -> Void) async {
    do {
      try await oneAtATime.inTurn(user) { () throws(Refusal) in if isEnabled(for: user) { try await change() } }
    } catch {
      journal.note(.warning, "the kept password of \(user) was not renewed: \(error.message)", topic: "keyring")
    }
  }

  private func keep(oneOf answers: [SecretBytes], of user: String, trusting trusted: [String], allowingUnsealed: Bool)
    async throws(Refusal)
  {
    guard let hash = await accounts.passwordHash(of: user) else { throw Refusal(.hashUnreadable) }
    for answer in answers where await accounts.password(answer, matches: hash) {
      let kept = KeptPassword(answer, hash: hash, trustedPrints: trusted)
      return try await store.save(kept, of: user, allowingUnsealed: allowingUnsealed)
    }
    throw Refusal(.passwordNotLocal)
  }

  /// The kept password, if the account's hash has not changed since it was kept. Otherwise this erases it and returns
  /// nil.
  private func current(of user: String) async throws(Refusal) -> KeptPassword? {
    guard let kept = try await store.keptPassword(of: user) else { return nil }
    guard await accounts.passwordHash(of: user)?.elementsEqual(kept.hash) == true else {
      try await store.save(nil, of: user, allowingUnsealed: false)
      return nil
    }
    return kept
  }

  private func printDigests(of user: String) -> [String] {
    ((try? prints.fingers(of: user)) ?? []).compactMap(\.print).map(prints.digest)
  }
}
