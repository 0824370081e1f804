import WhorlAgent
import WhorlWire

/// The SSH agent's parsers.
extension Parser {
  static func feedAgent(_ bytes: [UInt8]) -> Bool {
    _ = AgentKey.list(in: SecretBytes(bytes))
    _ = SSHCertificate(bytes)
    var route = Route(knownHosts: KnownHosts { [] })
    switch try? AgentRequest(SecretBytes(bytes)) {
    case .sign(_, let data):
      let claim = route.describe(SignedData(data), inFolder: "notes")
      return claim == claim.printable(limit: 480)
    case .bind(let binding):
      route.add(binding)
      return route.isForwarded == binding.isForwarding && !route.describe(.unknown, inFolder: nil).contains("SHA256")
    case .listKeys: return bytes == [11]
    case .changeOtherKeys, .otherExtension, nil: return true
    }
  }

  static var agentSamples: [[UInt8]] {
    let blob: [UInt8] = [1, 2, 3]
    let login = WireWriter().put(blob).tag(50).put("alice").put("ssh-connection").put(
      "publickey-hostbound-v00@openssh.com")
    login.put(true).put(blob).put(blob).put(blob)
    let document = WireWriter(SecretBytes("SSHSIG".utf8)).put("file").put("").put("sha512").put(blob)
    let signings = [login, document].map { WireWriter().tag(13).put(blob).put($0.bytes).put(UInt32(0)) }
    let key = WireWriter().put("ssh-rsa").put(blob).put(blob).bytes
    let signature = WireWriter().put("rsa-sha2-256").put(blob).bytes
    let binding = WireWriter().tag(27).put("session-bind@openssh.com").put(key).put(blob).put(signature).put(true)
    let certificate = WireWriter().put("ssh-ed25519-cert-v01@openssh.com").put(blob).put(blob).put(Int64(1)).put(1)
    certificate.put(blob).put(blob).put(Int64(0)).put(Int64(-1))
    return (signings + [binding, certificate, WireWriter().tag(12).put(1).put(blob).put("comment")]).map {
      Array($0.bytes)
    }
  }
}
