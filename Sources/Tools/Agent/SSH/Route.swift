import WhorlWire

/// Where a connection's requests come from and which server they are for, according to its session bindings.
package struct Route {
  /// The binding of the first server that the connection was forwarded to. No later binding can change or clear it.
  private var forwardedTo: SessionBinding?
  private var latest: SessionBinding?

  private let knownHosts: KnownHosts

  package init(knownHosts: KnownHosts) { self.knownHosts = knownHosts }

  package var isForwarded: Bool { forwardedTo != nil }

  package mutating func add(_ binding: SessionBinding) {
    latest = binding
    if binding.isForwarding, forwardedTo == nil { forwardedTo = binding }
  }

  /// Describes a signing request in a sentence for the user. Any forwarding is mentioned first, so that a long name
  /// later in the sentence cannot push it out of sight. `folder` is the name of the client's working folder.
  package func describe(_ data: SignedData, inFolder folder: String?) -> String {
    guard let forwardedTo else { return purpose(of: data, inFolder: folder) }
    return tr("Forwarded from %1: %2", name(of: forwardedTo.provenHostKey), purpose(of: data, inFolder: nil))
  }

  private func purpose(of data: SignedData, inFolder folder: String?) -> String {
    switch data {
    case .login(let user, let sessionID, let signedHostKey):
      // A signature that names its server is good for no other. Otherwise the server has to have signed this session.
      // That proves nothing behind a forwarder, which can sign another server's session with its own key.
      let isBound = !isForwarded && latest?.sessionID == sessionID
      let host = name(of: signedHostKey ?? (isBound ? latest?.provenHostKey : nil))
      return tr("Log in to %1 as %2", host, user.printable(limit: 64).shellWord)
    // git signs at the top of its working tree. A tag's signature looks just like a commit's.
    case .document("git"):
      return folder.map { tr("Sign a commit in %1", $0.printable(limit: 64).shellWord) } ?? tr("Sign a commit")
    case .document("file"): return tr("Sign a file")
    case .document(let namespace): return tr("Sign something for %1", namespace.printable(limit: 64).shellWord)
    case .unknown: return tr("Sign data of an unknown kind")
    }
  }

  private func name(of hostKey: [UInt8]?) -> String { hostKey.map(knownHosts.describe) ?? tr("an unknown host") }
}
