import Rig

/// A kind of request that the soak makes, as alice and on a terminal.
enum SoakRequest: CaseIterable {
  case verify, sudo, secret, signature, program, fprintd

  /// What the command prints only if it was approved.
  static let approval = "APPROVED"

  var script: String { "\(Sandbox.usingAgent) { \(command); } && echo \(Self.approval)" }

  /// What the terminal shows once the reader may be touched.
  var invitation: String { self == .fprintd ? "Verify started" : "Swipe" }

  private var command: String {
    switch self {
    case .verify: "whorl verify"
    case .sudo: "sudo true"
    case .secret: #"test "$(whorl secret get guarded)" = "value of guarded""#
    case .signature: signingCommand("laptop")
    case .program: programCall("Authenticate", "biometrics", "Soak", "{}")
    case .fprintd: "fprintd-verify"
    }
  }
}
