import WhorlCQRencode
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var otp: Command {
    Command(
      name: "otp", operands: "[setup|status|remove]", summary: tr("Set up one-time codes, for a finger and a code."),
      details: tr(
        "setup, the default, takes your password, shows a QR code for an authenticator app, and checks one code."),
      options: [.user, .json], words: ["setup", "status", "remove"], operandLimit: 1
    ) { call in
      let actions = [("setup", setUpCodes), ("status", reportCodes), ("remove", removeCodes)]
      try Invocation.choose(call.operands.first ?? "setup", tr("action"), from: actions)(call, try call.connect())
    }
  }

  private static func reportCodes(_ call: Invocation, _ daemon: DaemonClient) throws {
    var isSetUp = true
    do {
      try daemon.run(Request(.checkCodesAreSetUp))
    } catch {
      guard error.cause == .codeNotSetUp else { throw error }
      isSetUp = false
    }
    call.report(
      .object(["setUp": .bool(isSetUp)]), isSetUp ? tr("One-time codes are set up.") : Refusal(.codeNotSetUp).message)
  }

  private static func removeCodes(_ call: Invocation, _ daemon: DaemonClient) throws {
    try daemon.run(Request(.removeCodes), ask: call.askingPassword(to: tr("remove the one-time codes")))
    try reportCodes(call, daemon)
  }

  private static func setUpCodes(_ call: Invocation, _ daemon: DaemonClient) throws {
    let user = try daemon.status().user
    let askPassword = call.askingPassword(to: tr("set up one-time codes"))
    try daemon.run(Request(.setUpCodes)) { event in
      if case .codeKey(let key) = event { show(key, of: user, in: call) }
    } ask: { question throws(Refusal) in
      guard question.style == .code else { return try askPassword(question) }
      if let problem = question.problem { printError(problem.message) }
      return try converse(Question(.visible, tr("The code that the app shows now:")))
    }
    try reportCodes(call, daemon)
  }

  private static func show(_ key: SecretBytes, of user: String, in call: Invocation) {
    let label = user.utf8.percentEncoded(keeping: "")
    let address = "otpauth://totp/Whorl:\(label)?secret=\(base32(key))&issuer=Whorl"
    call.report(
      .object(["uri": .string(address)]),
      tr("Scan this with an authenticator app, or give it the address below.") + "\n" + qrCode(address) + address)
  }

  /// Encodes a key in RFC 4648's base32. The key's length must be a multiple of five bytes, since there is no padding.
  private static func base32(_ key: SecretBytes) -> String {
    let alphabet = Array("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
    let groups = stride(from: 0, to: key.count, by: 5).map {
      key.dropFirst($0).prefix(5).reduce(0) { $0 << 8 | Int($1) }
    }
    return String(groups.flatMap { group in (0..<8).reversed().map { alphabet[group >> ($0 * 5) & 31] } })
  }

  /// Draws a QR code in block characters, with two rows of modules to a line. The light modules are the ones drawn.
  /// Where colour is allowed it forces white on black, so that the code also scans on a light background.
  private static func qrCode(_ text: String) -> String {
    guard let code = QRcode_encodeString(text, 0, QR_ECLEVEL_L, QR_MODE_8, 1) else { return "" }
    defer { QRcode_free(code) }
    let width = Int(code.pointee.width)
    let margin = 4
    func isLight(_ x: Int, _ y: Int) -> Bool {
      !(0..<width).contains(x) || !(0..<width).contains(y) || code.pointee.data[y * width + x] & 1 == 0
    }
    let usesColour = Colour.isWanted(on: STDOUT_FILENO)
    let start = usesColour ? "\u{1B}[97;40m" : ""
    let end = usesColour ? "\u{1B}[0m" : ""
    return stride(from: -margin, to: width + margin, by: 2).map { y in
      let cells = (-margin..<width + margin).map { x in
        isLight(x, y) ? (isLight(x, y + 1) ? "█" : "▀") : (isLight(x, y + 1) ? "▄" : " ")
      }
      return start + cells.joined() + end + "\n"
    }.joined()
  }
}
