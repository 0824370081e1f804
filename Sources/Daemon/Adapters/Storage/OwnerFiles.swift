import WhorlCore
import WhorlStateFiles
import WhorlSystem
import WhorlWire

/// The daemon's view of `AccountFiles`, with the slow calls on another thread.
package struct OwnerFiles: OwnerStore {
  private let files: AccountFiles
  private let writer: BackgroundQueue

  package init(_ files: AccountFiles, writer: BackgroundQueue) {
    self.files = files
    self.writer = writer
  }

  package func record(of name: String) -> OwnerRecord? { files.record(of: name) }
  package func hasData(_ name: String) -> Bool { files.hasData(name) }

  package func save(_ record: OwnerRecord, of name: String) async throws(Refusal) {
    try await writer.run { [files] () throws(FileError) in try files.save(record, of: name) }
  }

  package func names() async throws(Refusal) -> [String] {
    try await writer.run { [files] () throws(FileError) in
      try files.finishSettingAside()
      return try files.names()
    }
  }

  package func copyData(from old: String, to new: String) async throws(Refusal) {
    try await writer.run { [files] () throws(FileError) in try files.copyData(from: old, to: new) }
  }

  package func removeAll(of name: String) async throws(Refusal) {
    try await writer.run { [files] () throws(FileError) in try files.removeAll(of: name) }
  }
}
