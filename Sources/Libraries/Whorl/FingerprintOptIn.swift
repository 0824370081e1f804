import WhorlRecords
import WhorlSystem
import WhorlWire

/// Asks once whether the user wants to use a finger in this program, and remembers the answer.
///
/// The answer is a preference, kept in the user's own files. It proves nothing.
public struct FingerprintOptIn: Sendable {
  /// What the user has said.
  public enum Choice: String, Sendable {
    /// The user has not been asked, or could not be.
    case undecided
    /// The user wants to use a finger.
    case accepted
    /// The user does not want to use a finger.
    case declined
  }

  private let key: String
  private let authenticator: Authenticator

  /// - Parameters:
  ///   - programID: Tells this program's choice from others', such as `org.example.Notes`. By default, the
  ///     program's name.
  ///   - authenticator: Shows the question.
  public init(programID: String? = nil, authenticator: Authenticator = Authenticator()) {
    // Percent-encode the id, so that it is safe as a file's name whatever it holds.
    key = (programID ?? programName).utf8.percentEncoded(keeping: "-._") + ".choice"
    self.authenticator = authenticator
  }

  /// The remembered answer.
  public var choice: Choice { authenticator.backend.choices.value(for: key).flatMap(Choice.init) ?? .undecided }

  /// Changes the answer, for a switch in the program's settings. `undecided` makes it ask again.
  public func remember(_ choice: Choice) throws(AuthenticationError) {
    do { try authenticator.backend.choices.set(choice.rawValue, for: key) } catch { throw AuthenticationError(error) }
  }

  /// Asks, unless there is an answer already or no finger can be used now. A touch accepts, and cancelling declines.
  @discardableResult public func askIfUndecided(reason: String? = nil) async throws(AuthenticationError) -> Choice {
    var asking = authenticator
    asking.fallbackTitle = ""
    asking.cancelTitle = tr("No, thanks")
    asking.context = nil
    asking.reuseDuration = .zero
    return try await askIfUndecided { [asking] in
      do throws(AuthenticationError) {
        try await asking.authenticate(
          reason: reason ?? tr("Use your fingerprint in %1 from now on?", programName), level: .finger)
        return .accepted
      } catch {
        return error.code == .userCancel ? .declined : .undecided
      }
    }
  }

  /// Asks with the program's own question, `ask`, unless there is an answer already or no finger can be used now.
  @discardableResult public func askIfUndecided(using ask: () async -> Choice) async throws(AuthenticationError)
    -> Choice
  {
    guard choice == .undecided, await authenticator.availability().canUseFinger else { return choice }
    let answer = await ask()
    if answer != .undecided { try remember(answer) }
    return answer
  }
}

package protocol ChoiceStore: Sendable {
  func value(for key: String) -> String?
  func set(_ value: String, for key: String) throws(Refusal)
}

/// Keeps each choice in the file `$XDG_CONFIG_HOME/whorl/opt-in/KEY`.
package struct ChoiceFiles: ChoiceStore {
  private let folder: String?

  package init(in folder: String? = nil) { self.folder = folder }

  package func value(for key: String) -> String? {
    StateRecord(kind: "opt-in", at: path(key))?["choice"]
  }

  package func set(_ value: String, for key: String) throws(Refusal) {
    do { try Files.write(StateRecord(kind: "opt-in", ["choice": value]).bytes, to: path(key)) } catch {
      throw error.refusal
    }
  }

  private func path(_ key: String) -> String {
    (folder ?? environmentValue("XDG_CONFIG_HOME") ?? (environmentValue("HOME") ?? "/nonexistent") + "/.config")
      + "/whorl/opt-in/" + key
  }
}
