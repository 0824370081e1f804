import WhorlCVault
import WhorlCore
import WhorlStorage
import WhorlSystem
import WhorlWire

/// The key for one-time codes in each user's vault.
struct VaultCodes: CodeStore {
  let vaults: OpenVaults

  func hasRecord(of user: String) -> Bool {
    let canMigrate = vaults.migrationProblems[user] == nil
    return vaults.allParts(of: user).contains { (canMigrate || $0.formerOwner == nil) && Files.exists($0.codes) }
  }

  func record(of user: String) async throws(Refusal) -> CodeRecord? {
    hasRecord(of: user) ? try await vaults.contents(of: user).codeRecord() : nil
  }

  func setRecord(_ record: CodeRecord?, of user: String) async throws(Refusal) {
    try await vaults.change(of: user) { contents throws(FileError) in try contents.setCodeRecord(record) }
  }

  func step(of code: SecretBytes, key: SecretBytes, at time: Int64) -> Int64? { totpStep(of: code, key: key, at: time) }
}

/// Returns the time step for which `code` is right, or nil if it is wrong. This is RFC 6238 with HMAC-SHA-1 and
/// 30-second steps, as in authenticator apps. Spaces in the code are ignored.
package func totpStep(of code: SecretBytes, key: SecretBytes, at time: Int64, digits: Int = 6) -> Int64? {
  let typed = SecretBytes()
  for byte in code where byte != 0x20 { typed.append(byte) }
  guard typed.count == digits, typed.allSatisfy({ (0x30...0x39).contains($0) }), time >= 30, oath_init() == 0 else {
    return nil
  }
  var step: UInt64 = 0
  let position = key.withCString { secret in
    typed.withCString { oath_totp_validate3(secret, key.count, Int(time), 30, 0, 1, nil, &step, $0) }
  }
  return position < 0 ? nil : Int64(clamping: step)
}
