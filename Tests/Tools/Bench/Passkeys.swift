import Foundation
import Rig
import WhorlAgent
import WhorlSystem
import WhorlWire

/// A security key behind a stand-in for the relay, with a TPM.
private final class PasskeyBench {
  private let tpm: TPMProxy
  private let laptop: Laptop
  private let agent: Program
  private let key: RelayStandIn
  private let loadingTime: UInt32
  private var newestID: [UInt8] = []

  /// Registers `count` passkeys, all for one site.
  init(passkeys count: Int, pace: [TPMProxy.Command: Int] = [:]) throws {
    let sandbox = try Sandbox()
    tpm = try TPMProxy(in: sandbox, pace: pace)
    laptop = try Laptop(.verifying, in: sandbox, flags: TPMProxy.flags)
    agent = try sandbox.startAgent()
    key = try RelayStandIn(in: sandbox)
    loadingTime = pace.isEmpty ? 100_000 : 500_000
    try sandbox.openVault()
    try key.accept()
    for number in 0..<count {
      try key.startRegistration(user: "user\(number)")
      try agent.expect("the reader")
      try laptop.reader.touch("alice")
      let response = try key.response()
      guard response.status == 0 else { throw RigError("a registration failed:\n" + agent.output.suffix(500)) }
      newestID = response.fields.newCredentialID
    }
  }

  /// Signs in once. Returns the milliseconds of the TPM's signing call, and those from the touch to the assertion.
  func measure() throws -> (call: Double, whole: Double) {
    try key.startSignIn(allowing: [newestID])
    try agent.expect("the reader")
    usleep(loadingTime)
    _ = tpm.takeCommands()
    let whole = try ContinuousClock().measure {
      try laptop.reader.touch("alice")
      guard try key.response().status == 0 else { throw RigError("a sign-in failed") }
    }
    let call = tpm.takeCommands().first { $0.command == .sign }?.time
    return ((call?.seconds ?? .nan) * 1000, whole.seconds * 1000)
  }
}

func measurePasskeys() throws {
  printTPMHeader(measured: "Touch to assertion")
  let chip = try PasskeyBench(passkeys: 1, pace: TPMProxy.chipPace)
  printTPMRow("A TPM at a chip's pace", try (0..<30).map { _ in try chip.measure() })

  let benches = try [1, 1000].map { try PasskeyBench(passkeys: $0) }
  let rounds = try (0..<60).map { _ in try benches.map { try $0.measure() } }
  printTPMRow("swtpm at its own pace", rounds.map { $0[0] })
  printTPMRow("The same, among 1,000 passkeys of one site", rounds.map { $0[1] })
}
