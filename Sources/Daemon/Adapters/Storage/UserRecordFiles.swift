import WhorlFeatures
import WhorlSystem
import WhorlWire

/// `FOLDER/USER`.
@Daemon package struct UserRecordFiles: UserRecordStore {
  private nonisolated static let byteLimit = 1 << 22

  private let folder: String
  /// A queue of its own, so that a miss never waits to be written behind one of these files.
  private let writer = BackgroundQueue()

  package init(in folder: String) { self.folder = folder }

  package func read(of user: String) throws(Refusal) -> [UInt8]? {
    do { return try Files.read(folder + "/" + user, limit: Self.byteLimit) } catch { throw error.refusal }
  }

  package func update(of user: String, _ change: @escaping @Sendable ([UInt8]?) -> [UInt8]) async throws(Refusal) {
    let path = folder + "/" + user
    try await writer.run { () throws(FileError) in
      try Files.write(change(try Files.read(path, limit: Self.byteLimit)), to: path)
    }
  }
}
