import WhorlSystem
import WhorlWire

/// Picks the answer that will be the same at the next login, out of those that a password stack has accepted. A vault
/// that was bound to a one-time code would never open again.
@Daemon package struct LastingPasswords {
  let accounts: any AccountDirectory

  /// Nil if no answer is known to stay the same.
  func password(among answers: [SecretBytes], of user: String) async -> SecretBytes? {
    guard let hash = await accounts.passwordHash(of: user) else {
      // A directory keeps its hash to itself. There a lone answer counts, if no code can be hidden in it.
      return answers.count == 1 ? answers.first.flatMap { Self.mayHoldCode($0) ? nil : $0 } : nil
    }
    for answer in answers where await accounts.password(answer, matches: hash) { return answer }
    return nil
  }

  func contradictsHash(_ password: SecretBytes, of user: String) async -> Bool {
    guard let hash = await accounts.passwordHash(of: user) else { return password.isEmpty }
    return await !accounts.password(password, matches: hash)
  }

  /// A thief who has the disk must find the vault no easier to guess at than the account's hash.
  func protection(by secret: SecretBytes, _ credential: VaultCredential, of account: Account) async -> VaultProtection {
    var protection = VaultProtection(secret, credential: credential, stamp: account.vaultStamp)
    if let hash = await accounts.passwordHash(of: account.name) {
      protection.leastCost = await accounts.cost(ofGuessing: hash)
    }
    return protection
  }

  /// One-time codes have six digits or more. A YubiKey's have 32 letters or more, out of an alphabet of 16.
  package nonisolated static func mayHoldCode(_ answer: SecretBytes) -> Bool {
    func hasRun(of length: Int, from alphabet: String) -> Bool {
      answer.split { !alphabet.utf8.contains($0) }.contains { $0.count >= length }
    }
    return hasRun(of: 6, from: "0123456789") || hasRun(of: 32, from: "cbdefghijklnrtuv")
  }
}
