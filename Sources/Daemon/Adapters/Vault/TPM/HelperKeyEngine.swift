import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// Makes and uses keys through whorl-tpm. Each key gets its own helper process and each call its own thread, so a slow
/// TPM does not hold up the daemon.
package struct HelperKeyEngine: KeyEngine {
  private struct Loaded: LoadedKey {
    let helper: TPMHelper

    func perform(_ use: KeyUse) async throws(Refusal) -> SecretBytes {
      try await onOwnThread { [helper] () throws(Refusal) in try helper.result(of: .useKey(use)) }
    }
  }

  private let tpm: TPMAccess
  private let binder: DeviceBinder

  package init(tpm: TPMAccess) {
    self.tpm = tpm
    binder = DeviceBinder(tpm: tpm)
  }

  /// Makes a key in the TPM, or in software if there is no TPM. Throws if a TPM is present but fails, so that the key
  /// does not silently end up in the vault.
  package func create() async throws(Refusal) -> NewKey {
    try await onOwnThread { [tpm] () throws(Refusal) in
      let opened = try tpm.openForNewObject()
      let helper = if let opened { opened.helper } else { try TPMHelper(tpm: nil) }
      let results = try helper.results(of: .createKey)
      guard results.count == 2 else { throw .helperSentNonsense }
      return NewKey(privatePart: results[0], publicKey: Array(results[1]), anchor: opened?.anchor ?? [])
    }
  }

  package func load(_ privatePart: SecretBytes, in place: KeyPlace, anchor: DeviceAnchor) async throws(Refusal)
    -> any LoadedKey
  {
    let helper = try await onOwnThread { [tpm] () throws(Refusal) in
      let helper = place == .tpm ? try tpm.open(at: anchor).helper : try TPMHelper(tpm: nil)
      _ = try helper.results(of: .loadKey(privatePart))
      return helper
    }
    return Loaded(helper: helper)
  }

  package func bind(_ value: SecretBytes) async throws(Refusal) -> (bound: SecretBytes, anchor: DeviceAnchor)? {
    try await onOwnThread { [binder] () throws(Refusal) in try binder.bind(value) }
  }

  package func unbind(_ bound: SecretBytes, anchor: DeviceAnchor) async throws(Refusal) -> SecretBytes {
    try await onOwnThread { [binder] () throws(Refusal) in try binder.unbind(bound, anchor: anchor) }
  }

  package func hasLost(_ anchor: DeviceAnchor) async throws(Refusal) -> Bool {
    try await onOwnThread { [tpm] () throws(Refusal) in try tpm.hasLost(anchor) }
  }

  package func isKnownToHaveLost(_ anchor: DeviceAnchor) -> Bool? { tpm.isKnownToHaveLost(anchor) }
}
