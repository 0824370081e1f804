import Synchronization
import WhorlClient
import WhorlCrypto
import WhorlWire

/// Whorl's keys, as the agent offers them.
struct OwnKeys {
  private static let latest = Mutex<(asked: Deadline, keys: [KeyInfo])?>(nil)

  private let keys: [KeyInfo]
  private let certificates: [SSHCertificate]

  /// Asks whorld. There are none if it cannot be reached, so that the previous agent's keys still work.
  init() {
    let arrival = Deadline(in: 0)
    // Clients that come at once share one listing, and with it one of the user's connections to whorld.
    keys = Self.latest.withLock { latest in
      if let latest, latest.asked > arrival { return latest.keys }
      let asked = Deadline(in: 0)
      var keys: [KeyInfo] = []
      do throws(Refusal) { keys = try DaemonClient(as: Origin()).keys().filter { $0.scope == .user } } catch {
        log(error.message)
      }
      latest = (asked, keys)
      return keys
    }
    certificates = keys.isEmpty ? [] : SSHCertificate.ofUser
  }

  /// A key's certificates come before the key itself, as in OpenSSH.
  var listing: [AgentKey] {
    keys.filter(\.isUsable).flatMap { key in
      let publicKey = key.sshPublicKey
      let forms = certificates.filter { $0.key == publicKey }.map(\.bytes) + [publicKey]
      return forms.map { AgentKey(publicKey: $0, comment: key.name) }
    }
  }

  func key(for keyOrCertificate: [UInt8]) -> KeyInfo? {
    let wanted = SSHCertificate(keyOrCertificate)?.key ?? keyOrCertificate
    return keys.first { $0.sshPublicKey == wanted }
  }
}
