import WhorlCore
import WhorlSystem
import WhorlWire

/// A key that is being loaded for a request which has no grant yet. Only `KeyLoader.use` can get at it.
@Daemon final class KeyPreload {
  fileprivate let publicKey: [UInt8]
  fileprivate var result: Result<any LoadedKey, Refusal>?

  fileprivate init(publicKey: [UInt8]) { self.publicKey = publicKey }
}

/// Loads keys. A TPM takes much longer to load a key than to sign, so the key is loaded while the user reaches for the
/// reader.
@Daemon final class KeyLoader {
  /// A loaded key takes a process and room in the TPM. A user's further requests load theirs after the touch.
  private static let mostPreloads = 2

  private let engine: any KeyEngine
  private var preloads: [(user: String, preload: Weak<KeyPreload>)] = []
  /// By user, a key with a reuse time that has just signed. It stays loaded for a moment, because a burst of logins would
  /// otherwise spend more time loading it than signing.
  private var stillLoaded: [String: (publicKey: [UInt8], key: any LoadedKey, end: Loop.Timer)] = [:]
  /// Each user's other work with the TPM runs one piece at a time.
  private let limiter = Limiter()
  /// Loading takes a second slot in the TPM, for the parent key. So copies of one key are loaded in turn.
  private let loads = Limiter()

  init(engine: any KeyEngine) { self.engine = engine }

  func create(for user: String) async throws(Refusal) -> NewKey {
    await limiter.enter(user)
    defer { limiter.leave(user) }
    return try await engine.create()
  }

  func isLost(_ key: StoredKey) async -> Bool {
    key.anchor.isEmpty ? false : (try? await engine.hasLost(key.anchor)) == true
  }

  /// The key stays loaded for as long as the caller keeps the result. A key that cannot be loaded ends the request, so
  /// that nobody touches the reader in vain.
  func preload(_ key: KeySource, for exchange: Exchange) -> KeyPreload? {
    let user = exchange.caller.user
    preloads.removeAll { $0.preload.value == nil }
    guard preloads.count(where: { $0.user == user }) < Self.mostPreloads else { return nil }
    // One touch serves all the requests for a key with a reuse time, and they then share one copy. A TPM has room for few.
    let isLoading = preloads.contains { $0.user == user && $0.preload.value?.publicKey == key.publicKey }
    if isLoading, exchange.job.label.reuseSeconds > 0 { return nil }
    let preload = KeyPreload(publicKey: key.publicKey)
    preloads.append((user, Weak(preload)))
    Loop.spawn {
      do throws(Refusal) {
        preload.result = .success(try await load(key))
      } catch {
        preload.result = .failure(error)
        exchange.cancel(with: error)
      }
      exchange.changed.signal()
    }
    return preload
  }

  func use(
    _ key: KeySource, for use: KeyUse, preloaded preload: KeyPreload?, under grant: borrowing Grant,
    in exchange: Exchange
  ) async throws(Refusal) -> SecretBytes {
    let user = grant.caller.user
    let expectsMore = exchange.job.label.reuseSeconds > 0
    var loaded: (any LoadedKey)?
    if let preload, preload.publicKey == key.publicKey {
      try await exchange.wait { preload.result != nil }
      loaded = try preload.result?.get()
      if let loaded, !expectsMore { return try await loaded.perform(use) }
    }
    await limiter.enter(user)
    defer { limiter.leave(user) }
    try exchange.throwIfCancelled()
    if let recent = stillLoaded.removeValue(forKey: user), recent.publicKey == key.publicKey { loaded = recent.key }
    let signer = if let loaded { loaded } else { try await load(key) }
    let result = try await signer.perform(use)
    if expectsMore {
      stillLoaded[user] = (key.publicKey, signer, Loop.Timer(after: .seconds(2)) { [self] in stillLoaded[user] = nil })
    }
    return result
  }

  private func load(_ key: KeySource) async throws(Refusal) -> any LoadedKey {
    await loads.enter(key.publicKey.hexadecimal)
    defer { loads.leave(key.publicKey.hexadecimal) }
    return try await engine.load(key.privatePart(), in: key.place, anchor: key.anchor)
  }
}

/// A key's public description, and a function that reads its private part.
struct KeySource {
  let publicKey: [UInt8]
  let place: KeyPlace
  let anchor: DeviceAnchor
  let privatePart: @Daemon () async throws(Refusal) -> SecretBytes
}
