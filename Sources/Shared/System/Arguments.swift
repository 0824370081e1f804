import Synchronization
import WhorlCSystem
import WhorlWire

package let version = "0.3.0"

package struct UsageError: Error {
  package let message: String
  package init(_ message: String) { self.message = message }
}

/// A command line, parsed by getopt_long(3). Options are long ones, apart from `-h`.
package struct Arguments {
  private var options: [String: String] = [:]
  package private(set) var operands: [String] = []

  package init() {}

  /// Parses `words`. `known` holds the options' names; a name that ends in `=` takes a value.
  package init(_ words: [String], known: [String]) throws(UsageError) {
    let names = known.map { $0.hasSuffix("=") ? String($0.dropLast()) : $0 }
    let cNames = names.map { strdup($0) }
    var vector = (["whorl"] + words).map { strdup($0) } + [nil]
    defer { for pointer in cNames + vector { free(pointer) } }
    let table =
      known.indices.map {
        option(name: cNames[$0], has_arg: known[$0].hasSuffix("=") ? 1 : 0, flag: nil, val: Int32(256 + $0))
      } + [option()]

    whorl_reset_getopt()
    while case let found = getopt_long(Int32(words.count + 1), &vector, "-:h", table, nil), found != -1 {
      let value = whorl_getopt_value().map { String(cString: $0) } ?? ""
      let word = words[min(max(Int(whorl_getopt_index()) - 2, 0), words.count - 1)]
      switch Int(found) {
      case 1: operands.append(value)
      case Int(UInt8(ascii: "h")): options["help"] = ""
      case Int(UInt8(ascii: ":")): throw UsageError(tr("%1 needs a value.", word))
      case 256...: options[names[Int(found) - 256]] = value
      default:
        guard let guess = word.drop(while: { $0 == "-" }).prefix(while: { $0 != "=" }).likelyMeaning(among: names)
        else {
          let known = names.map { "--" + $0 }.joined(separator: ", ")
          throw UsageError(tr("Unknown option %1. Use one of: %2.", word, known))
        }
        throw UsageError(tr("Unknown option %1. Did you mean --%2?", word, guess))
      }
    }
    operands += words.dropFirst(Int(whorl_getopt_index()) - 1)
  }

  package subscript(name: String) -> String? { options[name] }
  package func has(_ name: String) -> Bool { options[name] != nil }
}

/// Takes the language from the environment, and the translations from the prefix that this program is installed under.
package func useLocale() {
  setlocale(LC_MESSAGES, "")
  setlocale(LC_CTYPE, "")
  whorl_bind_text_domain(executablePath.parentFolder.parentFolder + "/share/locale")
}

/// The error from a failed write to standard output, if there was one. A program checks this before it exits with
/// success.
package let outputError = Mutex<Errno?>(nil)

package func printOutput(_ line: String, terminator: String = "\n") {
  do { try Descriptor.write(Array((line + terminator).utf8), to: STDOUT_FILENO) } catch {
    outputError.withLock { $0 = error }
  }
}

package func printError(_ line: String, terminator: String = "\n") {
  try? Descriptor.write(Array((line + terminator).utf8), to: STDERR_FILENO)
}

/// Two aligned columns, for help texts.
package func table(_ rows: [(String, String)]) -> String {
  let width = rows.map(\.0.count).max() ?? 0
  return rows.map { "  " + $0 + String(repeating: " ", count: width + 2 - $0.count) + $1 }.joined(separator: "\n")
}
