import WhorlWire

/// Where a connection's requests come from and which server they are for, according to its session bindings.
package struct Route {
  /// The host key of the first server that the connection was forwarded to. No later binding can change or clear it.
  private var forwardedTo: [UInt8]?
  private var latest: SessionBinding?

  package init() {}

  package var isForwarded: Bool { forwardedTo != nil }

  package mutating func add(_ binding: SessionBinding) {
    latest = binding
    if binding.isForwarding, forwardedTo == nil { forwardedTo = binding.hostKey }
  }

  /// Describes a signing request in a sentence for the user. Any forwarding is mentioned first, so that a long name
  /// later in the sentence cannot push it out of sight.
  package func describe(_ data: SignedData, askedBy client: String) -> String {
    guard let forwardedTo else { return tr("%1 wants to %2.", client, purpose(of: data)) }
    return tr(
      "A forwarded request from %1, through %2, wants to %3.", KnownHosts.describe(forwardedTo), client,
      purpose(of: data)
    )
  }

  private func purpose(of data: SignedData) -> String {
    switch data {
    case .login(let user, let sessionID, let signedHostKey):
      let boundHostKey = !isForwarded && latest?.sessionID == sessionID ? latest?.hostKey : nil
      let host = (signedHostKey ?? boundHostKey).map(KnownHosts.describe) ?? tr("an unknown host")
      return tr("log in as %1 on %2", user.printable(limit: 64).shellWord, host)
    case .document("git"): return tr("sign a git commit or tag")
    case .document("file"): return tr("sign a file")
    case .document(let namespace): return tr("sign something for %1", namespace.printable(limit: 64).shellWord)
    case .unknown: return tr("sign data of an unknown kind")
    }
  }
}
