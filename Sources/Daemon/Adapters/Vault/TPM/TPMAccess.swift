import Synchronization
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// This machine's TPM, if it has one. Every call blocks.
package final class TPMAccess: Sendable {
  private struct Memory {
    /// The storage keys that whorl-tpm has saved. Later runs restore them, so only the first has to wait for the TPM to
    /// make one.
    var savedParents: [TPMParent: [UInt8]] = [:]
    var isLostByAnchor: [DeviceAnchor: Bool] = [:]
    /// Set when a call times out. Until this deadline new calls fail at once, because the callers that were queued
    /// behind that call have already waited just as long.
    var isHungUntil = Deadline(in: 0)
  }

  /// Returns the TPM's address, or nil if there is no TPM. It is called for every use, since the driver can load late.
  private let address: @Sendable () -> String?
  private let memory = Mutex(Memory())

  package init(address: @autoclosure @escaping @Sendable () -> String?) { self.address = address }

  var isPresent: Bool { address() != nil }

  /// Starts whorl-tpm for a new key or secret. Returns nil if there is no TPM, or if every hierarchy that Whorl could
  /// use has a password.
  func openForNewObject() throws(Refusal) -> (helper: TPMHelper, anchor: DeviceAnchor)? {
    do { return try open(.forNewObjects) } catch {
      guard error.cause == .tpmCleared else { throw error }
      return nil
    }
  }

  /// Starts whorl-tpm for a key or secret that is bound to `anchor`. An empty anchor means the storage key of Whorl 0.1
  /// and 0.2, which recorded no anchors.
  func open(at anchor: DeviceAnchor) throws(Refusal) -> (helper: TPMHelper, anchor: DeviceAnchor) {
    do {
      let opened = try open(anchor.isEmpty ? .ownersPrimary : .named(anchor))
      memory.withLock { $0.isLostByAnchor[anchor] = false }
      return opened
    } catch {
      if error.cause == .tpmCleared { memory.withLock { $0.isLostByAnchor[anchor] = true } }
      throw error
    }
  }

  func seal(_ key: SecretBytes) throws(Refusal) -> (blob: [UInt8], anchor: DeviceAnchor)? {
    guard let (helper, anchor) = try openForNewObject() else { return nil }
    return (Array(try helper.result(of: .seal(key))), anchor)
  }

  func unseal(_ blob: [UInt8], anchor: DeviceAnchor) throws(Refusal) -> SecretBytes {
    try open(at: anchor).helper.result(of: .unseal(blob))
  }

  /// Says if the anchor was lost when it was last used. Returns nil if the TPM has not answered since whorld
  /// started. It does not block.
  func isKnownToHaveLost(_ anchor: DeviceAnchor) -> Bool? {
    isPresent ? memory.withLock { $0.isLostByAnchor[anchor] } : true
  }

  func hasLost(_ anchor: DeviceAnchor) throws(Refusal) -> Bool {
    do { _ = try open(at: anchor) } catch {
      guard error.cause == .tpmCleared else { throw error }
      return true
    }
    return false
  }

  private func open(_ parent: TPMParent) throws(Refusal) -> (helper: TPMHelper, anchor: DeviceAnchor) {
    guard let address = address() else { throw Refusal(.tpmCleared) }
    guard memory.withLock({ $0.isHungUntil.hasPassed }) else { throw TPMHelper.timedOut }
    let helper = try TPMHelper(tpm: address) { [self] in memory.withLock { $0.isHungUntil = Deadline(in: 3000) } }
    let saved = memory.withLock { $0.savedParents[parent] } ?? []
    let results = try helper.results(of: .open(parent, saved: saved)).map { Array($0) }
    guard results.count == 2 else { throw .helperSentNonsense }
    memory.withLock {
      $0.savedParents[parent] = results[1]
      $0.savedParents[.named(results[0])] = results[1]
    }
    return (helper, results[0])
  }
}
