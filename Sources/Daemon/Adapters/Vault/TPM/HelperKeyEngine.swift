import WhorlCore
import WhorlFeatures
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
  private let binder: DeviceBinder

  package init(tpm: TPMAccess) {
    self.tpm = tpm
    binder = DeviceBinder(tpm: tpm)
  }

  /// A TPM that is there but fails is an error: the key does not quietly end up in the vault.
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

  package func hasLost(_ anchor: DeviceAnchor, askingAgain: Bool) async throws(Refusal) -> Bool {
    if !askingAgain, let known = tpm.isKnownToHaveLost(anchor) { return known }
    return try await onOwnThread { [tpm] () throws(Refusal) in try tpm.hasLost(anchor) }
  }
}
