import WhorlCore
import WhorlSystem
import WhorlWire

/// Limits how often a program can learn, with no proof, whether a value is a guarded secret's. Writing the same value
/// keeps no deleted version, and git's `erase` deletes only an equal one, so each of those would answer a guess.
@Daemon final class ValueGuesses {
  private static let mostWrong = 5

  private var wrong: [String: [[UInt8]: Int]] = [:]

  /// Runs the comparison. After too many wrong guesses at a guarded secret it returns false without comparing.
  func isRight(for item: StoredItem, of user: String, by compare: () async throws(Refusal) -> Bool)
    async throws(Refusal) -> Bool
  {
    guard item.info.rule != .unrestricted else { return try await compare() }
    let identity = item.info.name.identity
    guard wrong[user]?[identity] ?? 0 < Self.mostWrong else { return false }
    if try await compare() { return true }
    wrong[user, default: [:]][identity, default: 0] += 1
    return false
  }

  /// Call when the secret has been read with a proof, or its value has been replaced or deleted.
  func startAgain(for name: ItemName, of user: String) { wrong[user]?[name.identity] = nil }
}
