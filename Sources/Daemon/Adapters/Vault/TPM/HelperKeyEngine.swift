import WhorlCore
import WhorlSystem
import WhorlWire

/// Makes and uses keys through whorl-tpm. Each key has a process, and each call a thread, so a slow TPM holds up nothing.
package struct HelperKeyEngine: KeyEngine {
  private struct Loaded: LoadedKey {
    let helper: TPMHelper

    func perform(_ use: KeyUse) async throws(Refusal) -> SecretBytes {
      try await onOwnThread { [helper] () throws(Refusal) in try helper.result(of: .useKey(use)) }
    }
  }

  private let tpm: TPMAccess

  package init(tpm: TPMAccess) { self.tpm = tpm }

  /// A TPM that is there but fails is an error: the key does not quietly end up in the vault.
  package func create() async throws(Refusal) -> NewKey {
    try await onOwnThread { [tpm] () throws(Refusal) in
      let place = tpm.address() == nil ? KeyPlace.vault : .tpm
      let results = try Self.startHelper(for: place, tpm: tpm).results(of: .createKey)
      guard results.count == 2 else { throw .helperSentNonsense }
      return NewKey(privatePart: results[0], publicKey: Array(results[1]), place: place)
    }
  }

  package func load(_ privatePart: SecretBytes, in place: KeyPlace) async throws(Refusal) -> any LoadedKey {
    let helper = try await onOwnThread { [tpm] () throws(Refusal) in
      let helper = try Self.startHelper(for: place, tpm: tpm)
      _ = try helper.results(of: .loadKey(privatePart))
      return helper
    }
    return Loaded(helper: helper)
  }

  private nonisolated static func startHelper(for place: KeyPlace, tpm: TPMAccess) throws(Refusal) -> TPMHelper {
    place == .tpm ? try tpm.open() : try TPMHelper(tpm: nil)
  }
}
