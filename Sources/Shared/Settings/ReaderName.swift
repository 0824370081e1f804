import WhorlSystem

/// True if `wanted` picks out the reader with this id and name, in the `reader` setting or after `--reader`. `wanted`
/// is in lower case: a driver, a reader's id, or part of its name.
package func isReaderNamed(_ wanted: String, id: String, name: String) -> Bool {
  let id = id.lowercased()
  let name = name.lowercased().words.joined(separator: " ")
  return id == wanted || id.hasPrefix(wanted + "/") || name.indices.contains { name[$0...].hasPrefix(wanted) }
}
