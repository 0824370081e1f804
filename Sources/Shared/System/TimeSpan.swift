/// A length of time as people write it: `48h`, `48 hours`, `1.5 days` or `1d 12h`.
package enum TimeSpan {
  /// The units and their spellings. The last spelling of each is the one that `likelyMeaning` suggests.
  private static let units: [(names: [String], seconds: Double)] = [
    (["s", "sec", "secs", "second", "seconds"], 1), (["m", "min", "mins", "minute", "minutes"], 60),
    (["h", "hr", "hrs", "hour", "hours"], 3600), (["d", "day", "days"], 86400), (["w", "week", "weeks"], 604_800),
  ]

  /// Parses a length of time, or returns nil. `text` must be in lower case.
  package static func seconds(in text: String) -> Double? {
    var rest = text[...]
    var total = 0.0
    repeat {
      let (digits, word) = takeTerm(from: &rest)
      guard let number = Double(digits), let unit = units.first(where: { $0.names.contains(word) }) else { return nil }
      total += number * unit.seconds
    } while !rest.isEmpty
    return total
  }

  /// Suggests the right spelling of a number with a mistyped unit. Only full names are suggested, because the short
  /// ones are too alike: “mo” does not mean minutes.
  package static func likelyMeaning(of text: String) -> String? {
    var rest = text[...]
    let (digits, word) = takeTerm(from: &rest)
    let plural = word.hasSuffix("s") ? word : word + "s"
    guard Double(digits) != nil, rest.isEmpty, let unit = plural.likelyMeaning(among: units.compactMap(\.names.last))
    else { return nil }
    return digits + " " + unit.dropLast(digits == "1" ? 1 : 0)
  }

  private static func takeTerm(from text: inout Substring) -> (digits: String, unit: String) {
    let digits = text.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
    text = text.dropFirst(digits.count).drop(while: \.isWhitespace)
    let unit = text.prefix(while: \.isLetter)
    text = text.dropFirst(unit.count).drop(while: \.isWhitespace)
    return (String(digits), String(unit))
  }
}
