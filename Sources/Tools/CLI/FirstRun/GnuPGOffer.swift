import WhorlSystem
import WhorlWire

/// Has gpg-agent use pinentry-whorl. It does so through a script of the user's, which goes back to their usual pinentry
/// when Whorl has been removed.
struct GnuPGOffer: Offer {
  private static let setting = "pinentry-program"

  private let home: Home
  private let folder: String
  private let config: EditedFile

  init(home: Home) {
    self.home = home
    folder = environmentValue("GNUPGHOME") ?? home.path + "/.gnupg"
    config = EditedFile(path: folder + "/gpg-agent.conf")
  }

  var title: String { tr("Offer to keep gpg's passphrases behind a touch:") }
  /// Yes for a user who has not chosen a pinentry. Nothing is kept without a further question.
  var isDefault: Bool { programs.isEmpty }
  var afterwards: String { tr("gpg makes the offer when you next type a key's passphrase.") }

  var changes: [Change] {
    guard Files.hasEntries(folder + "/private-keys-v1.d"), !isInUse, !forbidsCache else { return [] }
    let usual = programs.last { $0 != script && $0.lastPathComponent != PinentrySession.programName }
    return [
      Change(tr("write %1, and name it in %2", home.short(script), home.short(config.path))) {
        try Files.write(Array(Self.scriptText(usual: usual).utf8), to: script, mode: 0o755)
        defer { if !isInUse { try? Files.remove(script) } }
        try config.edit { lines in
          let others = lines.filter { program(in: $0) != script }
          // gpg-agent follows the last of these lines.
          return (others.last == [] ? others.dropLast() : others) + [Array("\(Self.setting) \(script)".utf8), []]
        }
        Self.reloadAgent()
      }
    ]
  }

  var undoing: [Change] {
    guard programs.contains(script) else { return [] }
    return [
      Change(tr("have gpg use your usual pinentry again, in %1", home.short(config.path))) {
        try config.edit { $0.filter { program(in: $0) != script } }
        Self.reloadAgent()
        try Files.remove(script)
      }
    ]
  }

  private var script: String { folder + "/whorl-pinentry" }
  private var isInUse: Bool {
    programs.last == script || programs.last?.lastPathComponent == PinentrySession.programName
  }
  private var forbidsCache: Bool {
    (config.lines ?? []).contains { String(decoding: $0, as: UTF8.self).trimmed == "no-allow-external-cache" }
  }
  private var programs: [String] { (config.lines ?? []).compactMap(program) }

  /// The path that a line names, written as `script` is if it leads there.
  private func program(in line: [UInt8]) -> String? {
    let text = String(decoding: line, as: UTF8.self).trimmed
    guard text.words.first == Self.setting else { return nil }
    let given = text.dropFirst(Self.setting.count).trimmed.filter { $0 != "\"" }
    let path = given.hasPrefix("~/") ? home.path + given.dropFirst() : given
    return Files.realPath(path) == Files.realPath(script) ? script : path
  }

  private static func scriptText(usual: String?) -> String {
    let own = (executablePath.parentFolder + "/" + PinentrySession.programName).shellWord
    return """
      #!/bin/sh
      # Written by whorl setup. To take it back, run: whorl setup --undo
      export WHORL_USUAL_PINENTRY=\((usual ?? "pinentry").shellWord)
      [ ! -x \(own) ] || exec \(own) "$@"
      exec "$WHORL_USUAL_PINENTRY" "$@"

      """
  }

  private static func reloadAgent() { _ = Subprocess.run(["gpgconf", "--reload", "gpg-agent"]) }
}
