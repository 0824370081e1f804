import Synchronization
import WhorlSystem
import WhorlWire

/// Shows a request to the user, and reports what they do. Adopt it to draw the prompt in a program's own window.
///
/// The calls come in order from one background thread, and should return quickly. All text is fit to show as plain
/// text.
public protocol AuthenticationPrompt: AnyObject, Sendable {
  /// Shows the prompt. Returns false if it cannot be shown, which fails the request with `notInteractive`.
  func begin(_ request: PromptRequest, responder: PromptResponder) -> Bool
  /// Shows news of the reader. What the user has typed so far must stay.
  func show(_ event: ScanEvent)
  /// Asks for text, to be given to ``PromptResponder/answer(_:)``. It can be called again while the question is open.
  func ask(_ question: PromptQuestion)
  /// Takes the prompt away. It is called once for each ``begin(_:responder:)`` that returned true.
  func end(succeeded: Bool)
}

/// What a prompt shows: who is asking, why, and the labels for cancelling and for the fallback.
public struct PromptRequest: Sendable {
  let purpose: Purpose
  /// The daemon's name for the dialog.
  let token: Int64
  /// The factors of the first step, any one of which will do.
  let factors: Factors
  /// The account whose owner is being asked.
  public let user: String
  let givenReason: String?
  /// The label of the fallback; nil if there is none.
  public let fallbackTitle: String?
  /// The label for cancelling.
  public let cancelTitle: String
  /// The program's fallback title, in a request that takes the password itself. It labels the way to the password.
  let passwordTitle: String?

  package var startsWithFinger: Bool { factors.contains(.finger) }

  /// The name of the program that is asking.
  public var program: String { purpose.programName }
  /// The process id of the program that is asking.
  public var processID: Int32 { purpose.pid }

  /// The program's reason, on one line and at most 300 characters long.
  public var reason: String {
    givenReason ?? defaultReason.printable(limit: 300)
  }

  private var defaultReason: String {
    switch purpose.action {
    case .readSecret: tr("Use the secret “%1”", purpose.object)
    case .changeSecret: tr("Change the secret “%1”", purpose.object)
    case .restoreSecret: tr("Restore the secret “%1”", purpose.object)
    case .openVault: tr("Open your secrets and keys")
    case .sign, .agree: tr("Use the key “%1”", purpose.object)
    case .deleteKey: tr("Delete the key “%1”", purpose.object)
    default: tr("Confirm that it is you")
    }
  }

  /// A sentence that names the program, the account, and any secret or key that is asked for. These facts come from the
  /// daemon and not from the program, so show the sentence beside the reason.
  public var headline: String { tr("%1 (process %2) asks %3 to %4:", program, String(processID), user, purpose.text) }

  /// What the terminal and pinentry show, in the sheet's order.
  package var lines: [String] {
    let said = givenReason.map { [tr("It says: “%1”", $0)] } ?? []
    guard !purpose.isFromUnknownProgram else {
      return [purpose.sentence] + purpose.details + said + [tr("Whorl cannot tell which program is asking.")]
    }
    let source = purpose.flatpakID.map { tr("Flatpak %1", $0) } ?? purpose.program.printable(limit: 300)
    let origin = tr("%1, process %2, for %3", source, String(processID), user)
    return [(purpose.flatpakID ?? program) + ": " + purpose.sentence] + purpose.details + said + [origin]
  }
}

/// Text that the user should type: the password, a one-time code, or whatever else the password stack asks.
public struct PromptQuestion: Sendable {
  /// The label of the field.
  public let text: String
  /// True if what is typed must be hidden.
  public let isSecret: Bool
  /// True if the user may touch the reader instead of answering.
  public let fingerWillDo: Bool
  /// What was wrong with the previous answer.
  public let problem: String?
}

/// What happens during a request.
public enum ScanEvent: Sendable {
  /// The reader is waiting; the text invites the touch.
  case ready(String)
  /// The scan was too poor to judge. It is not a miss.
  case hint(Hint)
  /// The finger did not match.
  case miss(triesLeft: Int)
  /// Another program has the reader; ``ready(_:)`` follows when it is back.
  case paused(String)
  /// The reader has stopped for this request. The user can still give the password.
  case fingerStopped(AuthenticationError)
  /// A message of the password stack.
  case notice(String)

  init?(_ progress: Progress, besidePassword: Bool) {
    switch progress {
    case .ready: self = .ready(besidePassword ? progress.messageBesidePassword : progress.message)
    case .hint(let hint): self = .hint(hint)
    case .miss(let triesLeft): self = .miss(triesLeft: triesLeft)
    case .paused: self = .paused(progress.message)
    case .stage: return nil
    }
  }

  /// The event in words, in the user's language.
  public var message: String {
    switch self {
    case .ready(let text), .paused(let text), .notice(let text): text
    case .hint(let hint): hint.message
    case .miss(let triesLeft): Progress.miss(triesLeft: triesLeft).message
    case .fingerStopped(let error): error.message
    }
  }
}

/// Reports what the user did. Any thread may call it; calls after the end of the request do nothing.
public struct PromptResponder: Sendable {
  let inbox: Mailbox<PromptInput>
  let state = PromptState()

  /// Answers the open question.
  public func answer(_ text: String) { inbox.post(.answer(SecretBytes(text.utf8))) }
  /// Fails the request with `userCancel`.
  public func cancel() { inbox.post(.end(Refusal(.userCancel))) }
  /// Fails the request with `userFallback`.
  public func fallBack() { inbox.post(.end(Refusal(.userFallback))) }

  package func fail(with refusal: Refusal) { inbox.post(.end(refusal)) }

  /// Call during `begin`, if the prompt may not be in front of the user at once. The reader then listens only after
  /// `setInFront(true)`.
  func holdReaderBack() { state.reportsFocus.store(true, ordering: .relaxed) }

  func setInFront(_ isInFront: Bool) { inbox.post(.inFront(isInFront)) }
}

/// What a request and the system's prompts tell each other, beyond what a program's own prompt needs.
final class PromptState: Sendable {
  let reportsFocus = Atomic(false)
  /// Why the request has failed. It is set before the prompt's `end`.
  let failure = Mutex<Refusal?>(nil)
}

enum PromptInput: Sendable {
  case answer(SecretBytes)
  case end(Refusal)
  case inFront(Bool)
}

extension ScanEvent {
  /// The same event, for a prompt that has no field. An invitation then asks only for the finger.
  package var withoutOfferOfPassword: ScanEvent {
    guard case .ready(let text) = self else { return self }
    let invitations = ([nil] + Finger.allCases).flatMap { finger in
      [false, true].map { Progress.ready(finger: finger, swipe: $0) }
    }
    return .ready(invitations.first { $0.messageBesidePassword == text }?.message ?? text)
  }
}
