import WhorlSystem
import WhorlWire

/// Remembers a folder's file names from the first page of a listing to its last. Reading the folder again for each page
/// would make a listing of n files take n² steps.
@Daemon final class FolderListings {
  private var listings: [String: [String]] = [:]

  /// Returns the file names that sort after `cursor`. `list` must return all names, sorted. It is called for the first
  /// page, and whenever no listing is remembered.
  func files(after cursor: String, of user: String, list: @escaping @Sendable () throws(FileError) -> [String])
    async throws(Refusal) -> ArraySlice<String>
  {
    let known = cursor.isEmpty ? nil : listings[user]
    let files = if let known { known } else { try await inBackground(list) }
    listings[user] = files
    var candidates = files.indices
    while !candidates.isEmpty {
      let middle = candidates.lowerBound + candidates.count / 2
      candidates = files[middle] <= cursor ? middle + 1..<candidates.upperBound : candidates.lowerBound..<middle
    }
    return files[candidates.lowerBound...]
  }

  func forget(_ user: String) { listings[user] = nil }
}

/// Runs blocking file work on its own thread, so that it does not hold up the daemon's loop.
@Daemon func inBackground<Value: Sendable>(_ work: @escaping @Sendable () throws(FileError) -> Value)
  async throws(Refusal) -> Value
{
  do { return try await onOwnThread(work) } catch { throw error.refusal }
}
