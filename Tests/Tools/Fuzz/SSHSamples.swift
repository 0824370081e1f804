import WhorlAgent
import WhorlWire

/// The SSH agent's parsers.
extension Parser {
  static func feedAgent(_ bytes: [UInt8]) -> Bool {
    _ = AgentKey.list(in: SecretBytes(bytes))
    var route = Route()
    switch try? AgentRequest(SecretBytes(bytes)) {
    case .sign(_, let data):
      let claim = route.describe(SignedData(data), inFolder: "notes")
      return claim == claim.printable(limit: 480)
    case .bind(let binding):
      route.add(binding)
      return route.isForwarded == binding.isForwarding
    case .listKeys: return bytes == [11]
    case .forPreviousAgent, nil: return true
    }
  }

  static var agentSamples: [[UInt8]] {
    let blob: [UInt8] = [1, 2, 3]
    let login = WireWriter().put(blob).tag(50).put("alice").put("ssh-connection").put(
      "publickey-hostbound-v00@openssh.com")
    login.put(true).put(blob).put(blob).put(blob)
    let document = WireWriter(SecretBytes("SSHSIG".utf8)).put("file").put("").put("sha512").put(blob)
    let signings = [login, document].map { WireWriter().tag(13).put(blob).put($0.bytes).put(UInt32(0)) }
    let binding = WireWriter().tag(27).put("session-bind@openssh.com").put(blob).put(blob).put(blob).put(true)
    return (signings + [binding, WireWriter().tag(12).put(1).put(blob).put("comment")]).map { Array($0.bytes) }
  }
}
