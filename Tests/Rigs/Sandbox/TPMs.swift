import Foundation
import Synchronization
import WhorlCSystem
import WhorlSystem
import WhorlWire

extension Sandbox {
  /// whorld's flags for the TPM that `startTPM` starts.
  package static let tpmFlags = "--tpm swtpm:path=/run/tpm"

  /// Starts swtpm. A different `state` folder acts as another TPM, or as the same one after it has been cleared.
  @discardableResult package func startTPM(state: String = "/run/tpm-state") throws -> Program {
    let sockets = "--server type=unixio,path=/run/tpm --ctrl type=unixio,path=/run/tpm.ctrl"
    let tpm = try start(
      "mkdir -p \(state); exec swtpm socket --tpm2 --tpmstate dir=\(state) \(sockets) --flags not-need-init,startup-clear"
    )
    try eventually("swtpm") { text("/proc/1/net/unix").contains("/run/tpm.ctrl") }
    return tpm
  }
}

/// A proxy between whorld and swtpm that records each command, and can delay it for as long as a real chip takes.
package final class TPMProxy: Sendable {
  package enum Command: UInt32, Sendable {
    case createPrimary = 0x131
    case create = 0x153
    case load = 0x157
    case sign = 0x15D
    case contextLoad = 0x161
    case flushContext = 0x165
    case other = 0
  }

  package static let flags = "--tpm swtpm:path=/run/proxy"
  /// The milliseconds that a real TPM takes over each command. Chips differ widely; these times are of the order that
  /// their users report.
  package static let chipPace: [Command: Int] = [
    .createPrimary: 2000, .create: 500, .load: 150, .sign: 100, .contextLoad: 50, .other: 10,
  ]

  private let seen = Mutex<[(command: Command, time: Duration)]>([])
  private let stop = Doorbell()

  package init(in sandbox: Sandbox, pace: [Command: Int] = [:]) throws {
    try sandbox.startTPM()
    try sandbox.must("ln -s tpm.ctrl /run/proxy.ctrl")
    let listener = try Descriptor(listeningAt: sandbox.outside("/run/proxy"), mode: 0o600)
    let tpm = sandbox.outside("/run/tpm")
    startThread { [weak self, stop] in
      // tss2 makes a connection for each command.
      while waitForInput(on: [listener.number, stop.descriptor.number], until: nil) == [listener.number] {
        let client = Descriptor(owning: whorl_accept(listener.number))
        try? self?.pass(from: client, to: tpm, pace: pace)
      }
    }
  }

  deinit { stop.ring() }

  /// The commands since the last call, each with the time until its answer.
  package func takeCommands() -> [(command: Command, time: Duration)] { seen.withLock { exchange(&$0, with: []) } }

  private func pass(from client: Descriptor, to path: String, pace: [Command: Int]) throws {
    let request = try Self.message(from: client)
    let start = ContinuousClock.now
    let command = Command(rawValue: request[6..<10].reduce(0) { $0 << 8 | UInt32($1) }) ?? .other
    usleep(UInt32(pace[command] ?? 0) * 1000)
    let tpm = try Descriptor(connectingTo: path)
    try Descriptor.write(request, to: tpm.number)
    let answer = try Self.message(from: tpm)
    seen.withLock { $0.append((command, .now - start)) }
    whorl_send(client.number, answer, answer.count)
  }

  /// Reads one TPM command or response. Both begin with a tag of two bytes, the whole size in four, and a code in four.
  fileprivate static func message(from socket: Descriptor) throws -> [UInt8] {
    var bytes: [UInt8] = []
    var chunk = [UInt8](repeating: 0, count: 4096)
    while bytes.count < 10 || bytes.count < bytes[2..<6].reduce(0, { $0 << 8 | Int($1) }) {
      _ = waitForInput(on: [socket.number], until: Deadline(in: 20_000))
      let count = read(socket.number, &chunk, chunk.count)
      guard count > 0 else { throw RigError("the connection has ended") }
      bytes += chunk[..<count]
    }
    return bytes
  }
}

extension Sandbox {
  package enum TPMHierarchy: UInt8 {
    case owner = 0x01
    case lockout = 0x0A
    case endorsement = 0x0B
  }

  /// Sets the hierarchy's password to “x”, with TPM2_HierarchyChangeAuth.
  package func setPassword(of hierarchy: TPMHierarchy) throws {
    try sendToTPM(code: 0x29, authorisedBy: hierarchy, parameters: [0, 1, 0x78])
  }

  /// Clears the TPM with TPM2_Clear, as a firmware update may do.
  package func clearTPM() throws { try sendToTPM(code: 0x26, authorisedBy: .lockout, parameters: []) }

  /// How many wrong passwords count towards the TPM's lockout.
  package func tpmLockoutCount() throws -> Int {
    // TPM2_GetCapability for TPM_PT_LOCKOUT_COUNTER.
    let answer = try sendToTPM([0x80, 1, 0, 0, 0, 22, 0, 0, 1, 0x7A, 0, 0, 0, 6, 0, 0, 2, 0x0E, 0, 0, 0, 1])
    return answer.suffix(4).reduce(0) { $0 << 8 | Int($1) }
  }

  private func sendToTPM(code: UInt8, authorisedBy hierarchy: TPMHierarchy, parameters: [UInt8]) throws {
    let header: [UInt8] = [0x80, 2, 0, 0, 0, UInt8(27 + parameters.count), 0, 0, 1, code]
    let emptyPassword: [UInt8] = [0, 0, 0, 9, 0x40, 0, 0, 9, 0, 0, 0, 0, 0]
    try sendToTPM(header + [0x40, 0, 0, hierarchy.rawValue] + emptyPassword + parameters)
  }

  @discardableResult private func sendToTPM(_ command: [UInt8]) throws -> [UInt8] {
    let socket = try Descriptor(connectingTo: outside("/run/tpm"))
    try Descriptor.write(command, to: socket.number)
    let answer = try TPMProxy.message(from: socket)
    guard answer[6..<10] == [0, 0, 0, 0] else { throw RigError("the TPM answered " + answer.hexadecimal) }
    return answer
  }
}
