import WhorlCSystem
import WhorlSystem
import WhorlWire

/// One whorl-tpm process, which ends when this object is released. Calls block, and must come from one thread at
/// a time.
final class TPMHelper: @unchecked Sendable {
  private static let patienceInSeconds = 30

  private let channel: Channel
  private let child: Subprocess
  private let onTimeOut: @Sendable () -> Void

  static var timedOut: Refusal {
    Refusal(.tpmFailure, tr("the TPM is busy, and has not answered in %1 s", String(patienceInSeconds)))
  }

  /// Starts whorl-tpm for the TPM at the address `tpm`. If that is nil, the helper works in software.
  init(tpm: String?, onTimeOut: @escaping @Sendable () -> Void = {}) throws(Refusal) {
    self.onTimeOut = onTimeOut
    do {
      let (ours, theirs) = try Descriptor.socketPair()
      child = try Subprocess(
        [executablePath.parentFolder + "/whorl-tpm", tpm ?? "none"], descriptors: [0: theirs.number])
      channel = Channel(ours)
    } catch {
      throw Refusal(.tpmFailure, "whorl-tpm: " + error.text)
    }
  }

  deinit {
    shutdown(channel.socket.number, Int32(SHUT_WR))
    startThread { [child, socket = channel.socket] in
      // Give the helper time to release its TPM handles before killing it. When it exits, the socket hangs up.
      let deadline = Deadline(in: Self.patienceInSeconds * 1000)
      if waitForInput(on: [socket.number], until: deadline, events: POLLHUP).isEmpty { child.signal(SIGKILL) }
      child.wait()
    }
  }

  func results(of request: TPMRequest) throws(Refusal) -> [SecretBytes] {
    let deadline = Deadline(in: Self.patienceInSeconds * 1000)
    channel.send(request, until: deadline)
    let reply: TPMReply?
    do { reply = try channel.receive(until: deadline) } catch {
      throw Refusal(.tpmFailure, "whorl-tpm: " + error.detail)
    }
    switch reply {
    case .results(let results): return results
    case .refused(let refusal): throw refusal
    case nil:
      onTimeOut()
      throw Self.timedOut
    }
  }

  /// Sends a request that has exactly one result, and returns that result.
  func result(of request: TPMRequest) throws(Refusal) -> SecretBytes {
    guard let result = try results(of: request).first else { throw .helperSentNonsense }
    return result
  }
}

extension Refusal {
  static var helperSentNonsense: Refusal { Refusal(.tpmFailure, tr("the helper sent nonsense")) }
}
