import WhorlBus
import WhorlCLI
import WhorlClient
import WhorlPrograms
import WhorlSystem
import WhorlWire

/// The calls of Whorl's own interface on the bus, and gpg-agent's commands.
extension Parser {
  /// The lines of the input are the method, its first three arguments, and then the names and values of options.
  static func feedProgramCall(_ bytes: [UInt8]) -> Bool {
    let lines = String(decoding: bytes, as: UTF8.self).lines.map(BusValue.string)
    let options = zip(lines.dropFirst(4), lines.dropFirst(5)).map(BusValue.entry)
    let arguments = BusValue.tuple(lines.dropFirst().prefix(3) + [.array("{ss}", options)])
    guard let call = try? ProgramCall(lines.first?.text ?? "", arguments),
      let request = try? call.request(fromFlatpak: "org.example.App")
    else { return true }
    func isOwn(_ name: ItemName) -> Bool { name.service.utf8.starts(with: "flatpak:org.example.App/".utf8) }
    return switch request.operation {
    case .status: true
    case .authenticate(let challenge): !challenge.acceptsEarlierProofs && challenge.screenUnlockReuse == 0
    case .storeSecret(let info, _, _): isOwn(info.name)
    case .describeSecret(let name), .readSecret(let name), .deleteSecret(let name): isOwn(name)
    default: false
    }
  }

  static func feedAssuan(_ bytes: [UInt8]) -> Bool {
    var request = PassphraseRequest()
    for line in bytes.split(separator: 0x0A) { request.note(AssuanLine(line)) }
    let lines = AssuanLine.data(SecretBytes(bytes))
    return lines.flatMap(\.payload) == bytes && lines.allSatisfy { $0.bytes.count < 1000 && !$0.bytes.contains(0x0A) }
      && request.keygrip?.contains("/") != true && request.keyName.unicodeScalars.allSatisfy { $0.value >= 0x20 }
  }

  static var programSamples: [[UInt8]] {
    [
      "Authenticate\nbiometrics\nOpen\n\nhandle\n1", "StoreSecret\na\nb\n\nrule\nnone", "ReleaseSecret\na\nb\nOpen",
      "OPTION allow-external-password-cache\nOPTION owner=1/2 a\nSETDESC a%0A%22A <a@b>%22\nSETKEYINFO n/"
        + String(repeating: "AB", count: 20),
    ].map { Array($0.utf8) }
  }
}
