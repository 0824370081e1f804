import Synchronization
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// This machine's TPM, if it has one. Every call blocks.
package final class TPMAccess: Sendable {
  private struct Memory {
    /// With these, only the first run of whorl-tpm has to wait for a storage key.
    var savedParents: [TPMParent: [UInt8]] = [:]
    var lostAnchors: [DeviceAnchor: Bool] = [:]
    /// Those who were queued behind a call that timed out have waited as long, and fail at once until then.
    var isHungUntil = Deadline(in: 0)
  }

  /// It is asked each time, since a TPM's driver can load late.
  private let address: @Sendable () -> String?
  private let memory = Mutex(Memory())

  package init(address: @autoclosure @escaping @Sendable () -> String?) { self.address = address }

  /// Starts whorl-tpm for a new key or secret. Nil if there is no TPM, or passwords close all of it to Whorl.
  func openForNewObject() throws(Refusal) -> (helper: TPMHelper, anchor: DeviceAnchor)? {
    do { return try open(.forNewObjects) } catch {
      guard error.cause == .tpmCleared else { throw error }
      return nil
    }
  }

  /// Starts whorl-tpm for what is bound to `anchor`. Whorl 0.1 and 0.2 recorded none.
  func open(at anchor: DeviceAnchor) throws(Refusal) -> (helper: TPMHelper, anchor: DeviceAnchor) {
    try open(anchor.isEmpty ? .ownersPrimary : .named(anchor))
  }

  func seal(_ key: SecretBytes) throws(Refusal) -> (blob: [UInt8], anchor: DeviceAnchor)? {
    guard let (helper, anchor) = try openForNewObject() else { return nil }
    return (Array(try helper.result(of: .seal(key))), anchor)
  }

  func unseal(_ blob: [UInt8], anchor: DeviceAnchor) throws(Refusal) -> SecretBytes {
    try open(at: anchor).helper.result(of: .unseal(blob))
  }

  /// What the TPM last said. It does not block.
  func isKnownToHaveLost(_ anchor: DeviceAnchor) -> Bool? { memory.withLock { $0.lostAnchors[anchor] } }

  func hasLost(_ anchor: DeviceAnchor) throws(Refusal) -> Bool {
    guard address() != nil else { return true }
    var isLost = false
    do { _ = try open(at: anchor) } catch {
      guard error.cause == .tpmCleared else { throw error }
      isLost = true
    }
    memory.withLock { $0.lostAnchors[anchor] = isLost }
    return isLost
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
