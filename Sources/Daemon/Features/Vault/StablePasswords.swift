import WhorlCore
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Finds out whether an answer will open the account at the next login too. A vault that was bound to a one-time code
/// would never open again.
@Daemon final class StablePasswords {
  private let accounts: any AccountDirectory
  private let passcodes: any PasscodeChecker
  private let pamFolders: PAMFolders
  /// The users whose PAM stack has refused an answer the second time. Trying again would only add to their failed
  /// logins.
  private var usersWithOneTimeAnswers: Set<String> = []

  init(accounts: any AccountDirectory, passcodes: any PasscodeChecker, pamFolders: PAMFolders) {
    self.accounts = accounts
    self.passcodes = passcodes
    self.pamFolders = pamFolders
  }

  var stackTakesPasswordAlone: Bool { PAMStack(of: passcodeService, in: pamFolders).admitsPasswordAlone }

  /// Picks from the answers that the password stack has just accepted. Nil if none is known to stay the same.
  func password(among answers: [SecretBytes], of user: String) async -> SecretBytes? {
    if let hash = await accounts.passwordHash(of: user) {
      for answer in answers where await accounts.password(answer, matches: hash) { return answer }
      return nil
    }
    // A directory account's hash cannot be read. There an answer counts as stable if the stack accepts it a second
    // time.
    guard answers.count == 1, let answer = answers.first, !Self.looksLikeCodeOrPIN(answer),
      !usersWithOneTimeAnswers.contains(user)
    else { return nil }
    let refusal = await check(answer, of: user)
    // If the directory could not be reached, the answer may still be stable, so the user is not marked.
    if let refusal, refusal.cause != .passwordCheckBroken { usersWithOneTimeAnswers.insert(user) }
    return refusal == nil ? answer : nil
  }

  /// Whether a change to this password has really taken place. pam_whorl.so is also called after one that has failed.
  func isPassword(_ password: SecretBytes, of user: String) async -> Bool {
    guard let hash = await accounts.passwordHash(of: user) else {
      return !password.isEmpty && stackTakesPasswordAlone ? await check(password, of: user) == nil : false
    }
    return await accounts.password(password, matches: hash)
  }

  /// The vault's protection by `secret`. A guess is made to cost at least as much as one at the account's hash, so that
  /// the vault gives a thief with the disk no faster way to guess the password.
  func protection(by secret: SecretBytes, _ credential: VaultCredential, of account: Account) async -> VaultProtection {
    var protection = VaultProtection(secret, credential: credential, stamp: account.vaultStamp)
    if let hash = await accounts.passwordHash(of: account.name) {
      protection.leastCost = await accounts.cost(ofGuessing: hash)
    }
    return protection
  }

  /// Answers the stack's first hidden prompt, and no other. Nil if the stack accepts that.
  private func check(_ password: SecretBytes, of user: String) async -> Refusal? {
    var unused: SecretBytes? = password
    do { try await passcodes.check(user) { $0.style == .hidden ? unused.take() : nil } } catch { return error }
    return unused == nil ? nil : Refusal(.passwordNotAsked)
  }

  /// One-time codes have six digits or more, and a YubiKey's 32 letters or more out of an alphabet of 16. A smart
  /// card's PIN stays the same, but a thief with the disk would soon have guessed it.
  private static func looksLikeCodeOrPIN(_ answer: SecretBytes) -> Bool {
    func hasRun(of length: Int, from alphabet: String) -> Bool {
      answer.split { !alphabet.utf8.contains($0) }.contains { $0.count >= length }
    }
    return hasRun(of: min(6, answer.count), from: "0123456789") || hasRun(of: 32, from: "cbdefghijklnrtuv")
  }
}
