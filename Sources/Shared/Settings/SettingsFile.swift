import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// Parses whorl.conf's `key = value` lines, and tolerates the usual variations in how they are typed. A wrong line is
/// reported. If it may have been meant to restrict the finger, the finger is refused for the services that it may
/// concern.
package struct SettingsFile {
  package static let byteLimit = 64 * 1024
  private static let keys = ["max-misses", "password-after-boot", "password-every", "reclaim-sensor-storage", "reader"]
  /// Names that a user may write after `mode.` to mean every service. They are rejected, since a `mode.` line is for
  /// one service.
  private static let namesOfAllServices = ["all", "any", "default", "other", "common-auth", "system-auth"]
  private static let switches = [
    "yes": true, "true": true, "on": true, "1": true, "no": false, "false": false, "off": false, "0": false,
  ]

  package private(set) var settings = Settings()
  package private(set) var problems: [String] = []

  /// If the file exists but cannot be read, the finger is refused everywhere, because the file may hold any
  /// restriction.
  package init(at path: String, services: PAMFolders = .system) {
    do {
      self.init(try Files.read(path, limit: Self.byteLimit) ?? [], name: path, services: services)
    } catch {
      self.init([], name: path)
      let isTooLarge = error.errno.code == EFBIG
      let problem =
        isTooLarge ? tr("%1 is larger than 64 KiB.", path) : tr("%1 cannot be read: %2.", path, error.errno.text)
      problems = [problem]
      settings.unreadLines = [Settings.UnreadLine(problem)]
    }
  }

  package init(_ bytes: [UInt8], name: String, services: PAMFolders = .none) {
    guard !Self.isWideText(bytes) else {
      settings.unreadLines = [Settings.UnreadLine("", cause: .settingsNotUTF8)]
      let conversion = "sudo iconv -f UTF-16 -t UTF-8 -o \(name.shellWord) \(name.shellWord)"
      problems = [
        tr("%1 is not saved as UTF-8. To convert it, run: %2 && sudo systemctl reload whorld", name, conversion)
      ]
      return
    }
    var text = String(decoding: bytes, as: UTF8.self)
    // Byte order marks, zero-width spaces and DOS's end-of-file mark are invisible in an editor.
    text.unicodeScalars.removeAll { $0 == "\u{FEFF}" || $0 == "\u{200B}" || $0 == "\u{1A}" }
    for (index, line) in text.lines.enumerated() {
      let content = line.prefix { $0 != "#" && $0 != ";" }.trimmed
      guard !content.isEmpty else { continue }
      func located(_ problem: String) -> String { tr("%1, line %2: %3", name, String(index + 1), problem) }
      do {
        try apply(content)
        for meant in mistypedServices(in: content, among: services) {
          let problem = tr("“%1” names no PAM service. Did you mean “mode.%2”?", Self.key(of: content), meant)
          problems.append(located(problem))
          settings.unreadLines.append(Settings.UnreadLine(located(problem), about: meant))
        }
      } catch {
        problems.append(located(error.message))
        if Self.mayRestrict(content) {
          settings.unreadLines.append(
            Settings.UnreadLine(located(error.message), about: Self.service(in: content, among: services)))
        }
      }
    }
  }

  /// Whether a wrong line may have been meant to restrict the finger. False only for a section's heading, and for the
  /// settings that cannot restrict it.
  private static func mayRestrict(_ line: String) -> Bool {
    let key = hyphenated(key(of: line))
    let isHeading = line.hasPrefix("[") && line.hasSuffix("]") && !line.contains("=")
    return !isHeading && key != "mode." + passcodeService
      && !["reader", "reclaim-sensor-storage"].contains(keys.contains(key) ? key : key.likelyMeaning(among: keys))
  }

  /// The service of a `mode.` line, if there is such a service.
  private static func service(in line: String, among services: PAMFolders) -> String? {
    let key = key(of: line)
    let named = normalised(key.dropFirst("mode.".count))
    return key.hasPrefix("mode.") && !namesOfAllServices.contains(named)
      && (HostKind.serviceNames.contains(named) || services.hasService(named)) ? named : nil
  }

  /// For a line such as `mode.polkit = off`, the services that it was probably meant to switch off.
  private func mistypedServices(in line: String, among services: PAMFolders) -> [String] {
    let key = Self.key(of: line)
    let named = Self.normalised(key.dropFirst("mode.".count))
    let isOff = settings.modes[named] == .off || settings.modes[named] == .passwordOnly
    guard key.hasPrefix("mode."), isOff, Self.service(in: line, among: services) == nil else { return [] }
    let similar = HostKind.serviceNames.filter { $0.hasPrefix(named + "-") || named.hasPrefix($0 + ".") }.sorted()
    return named.likelyMeaning(among: HostKind.serviceNames).map { [$0] } ?? similar
  }

  private static func endOfKey(in line: String) -> String.Index? {
    line.firstIndex { $0 == "=" || $0 == ":" } ?? line.firstIndex(where: \.isWhitespace)
  }

  private static func key(of line: String) -> String { normalised(line[..<(endOfKey(in: line) ?? line.endIndex)]) }

  /// UTF-16 begins with its byte order mark. Without one, every other byte of a line of settings is zero.
  private static func isWideText(_ bytes: [UInt8]) -> Bool {
    bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF]) || bytes.count { $0 == 0 } * 4 > bytes.count
  }

  private mutating func apply(_ line: String) throws(UsageError) {
    guard let split = Self.endOfKey(in: line) else {
      throw UsageError(tr("“%1” has no value. Write: KEY = VALUE.", line))
    }
    let key = Self.key(of: line)
    let value = Self.normalised(line[split...].dropFirst())

    if key.hasPrefix("mode.") { return try setMode(value, of: Self.normalised(key.dropFirst(5))) }
    switch Self.hyphenated(key) {
    case "max-misses":
      guard let count = Int(value), (1...100).contains(count) else {
        throw UsageError(tr("max-misses takes a whole number from 1 to 100, such as 5, not “%1”.", value))
      }
      settings.maxMisses = count
    case "password-after-boot": settings.passwordAfterBoot = try Self.flag(value)
    case "password-every": settings.passwordEvery = try Self.interval(value)
    case "reclaim-sensor-storage": settings.reclaimSensorStorage = try Self.flag(value)
    case "reader": settings.preferredReader = value.isEmpty ? nil : value
    default:
      let service = key.split(separator: ".", maxSplits: 1).dropFirst().first ?? "SERVICE"
      let problem = tr("“%1” is not a setting.", key)
      if let guess = key.likelyMeaning(among: Self.keys + ["mode.\(service)"]) {
        throw Self.suggest(guess, for: problem)
      }
      throw Self.list(Self.keys + ["mode.SERVICE"], for: problem)
    }
  }

  private mutating func setMode(_ value: String, of service: String) throws(UsageError) {
    guard PAMFolders.isServiceName(service), !Self.namesOfAllServices.contains(service) else {
      throw UsageError(
        tr("“%1” is not the name of one PAM service. Give each a line, such as “mode.sudo = off”.", service))
    }
    guard service != passcodeService else { throw UsageError(tr("%1 checks passwords, and has no mode.", service)) }
    guard let mode = Mode(name: Self.hyphenated(value)) else {
      throw Self.mistake(tr("“%1” is not a mode.", value), value, among: Mode.allCases.map(\.name))
    }
    settings.modes[service] = mode
  }

  /// In lower case, without quotes, and with one plain space between words.
  private static func normalised(_ text: some StringProtocol) -> String {
    var text = text.trimmed[...]
    if text.count >= 2, let first = text.first, let last = text.last, "\"'“‘".contains(first), "\"'”’".contains(last) {
      text = text.dropFirst().dropLast()
    }
    return text.lowercased().words.joined(separator: " ")
  }

  private static func hyphenated(_ text: String) -> String {
    text.split { $0.isWhitespace || "_-‐–".contains($0) }.joined(separator: "-")
  }

  private static func flag(_ value: String) throws(UsageError) -> Bool {
    guard let flag = switches[value] else {
      throw mistake(
        tr("“%1” is neither yes nor no.", value), value, among: ["yes", "no", "true", "false", "on", "off"])
    }
    return flag
  }

  /// Parses `password-every`. `yes` or `on` means Apple's 48 hours, and `no` or `off` means never.
  private static func interval(_ value: String) throws(UsageError) -> Settings.PasswordEvery {
    if value == "never" { return .never }
    if value != "1", let flag = switches[value] { return flag ? .interval(.seconds(48 * 3600)) : .never }
    guard let seconds = TimeSpan.seconds(in: value) else {
      let problem = tr("“%1” is not a length of time.", value)
      if let guess = TimeSpan.likelyMeaning(of: value) { throw suggest(guess, for: problem) }
      let advice = tr("Give a number of seconds, minutes, hours, days or weeks, such as “48 hours”, or “off”.")
      throw UsageError(problem + " " + advice)
    }
    guard (1...366 * 86400).contains(seconds) else {
      throw UsageError(tr("password-every takes 1 second to 366 days, or “off”, not “%1”.", value))
    }
    return .interval(.seconds(seconds))
  }

  private static func mistake(_ problem: String, _ typed: String, among valid: [String]) -> UsageError {
    typed.likelyMeaning(among: valid).map { suggest($0, for: problem) } ?? list(valid, for: problem)
  }

  private static func suggest(_ guess: String, for problem: String) -> UsageError {
    UsageError(problem + " " + tr("Did you mean “%1”?", guess))
  }

  private static func list(_ valid: [String], for problem: String) -> UsageError {
    UsageError(problem + " " + tr("Use one of: %1.", valid.joined(separator: ", ")))
  }
}
