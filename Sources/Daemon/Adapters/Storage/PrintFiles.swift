import WhorlCore
import WhorlRecords
import WhorlSystem
import WhorlWire

/// fprintd's store, used in place: `PRINTS/USER/DRIVER/DEVICE-ID/FINGER`, with FINGER one hexadecimal digit.
///
/// `STATE/enrolment/USER` ties a random token to a digest of those files, so a change is noticed whoever made it.
package struct PrintFiles: Sendable {
  private let root: String
  private let state: String
  private let inspect: @Sendable ([UInt8]) throws(Refusal) -> Print
  private let digest: @Sendable ([UInt8]) -> String
  private let writer: BackgroundQueue
  /// Lets each user have only one token request in `writer`'s queue. Anybody can ask for their token, and a flood must
  /// not delay the writing of a miss.
  private let tokenReaders: Limiter

  @Daemon package init(
    root: String, state: String, writer: BackgroundQueue,
    inspect: @escaping @Sendable ([UInt8]) throws(Refusal) -> Print, digest: @escaping @Sendable ([UInt8]) -> String
  ) {
    self.root = root
    self.state = state
    self.writer = writer
    tokenReaders = Limiter()
    self.inspect = inspect
    self.digest = digest
  }

  /// Call at the start. It renews the tokens of users whose prints changed while the daemon was not running, so that
  /// undoing such a change later does not bring the old token back.
  package func noteChangesMadeOutside() {
    for user in (try? Files.list(state + "/enrolment")) ?? [] { _ = try? token(of: user) }
  }

  private func read(user: String) throws(FileError) -> [EnrolledFinger] {
    try places(of: user).map { readerID, finger in
      let path = path(user, readerID, finger)
      let content = Result { () throws(Refusal) in try load(path, for: readerID) }
      return EnrolledFinger(
        user: user, readerID: readerID, finger: finger,
        content: content.mapError { Refusal($0.cause, "\(path): \($0.detail)") })
    }
  }

  private func load(_ path: String, for readerID: String) throws(Refusal) -> Print {
    let bytes: [UInt8]
    do { bytes = try Files.read(path) ?? [] } catch { throw Refusal(.damagedPrints, error.errno.text) }
    let print = try inspect(bytes)
    guard print.readerID == readerID else {
      throw Refusal(
        .damagedPrints,
        tr("it was made by another reader, of the driver %1", String(print.readerID.prefix { $0 != "/" })))
    }
    return print
  }

  private func token(of user: String) throws(FileError) -> [UInt8] {
    var summary = ""
    for (readerID, finger) in try places(of: user) {
      summary += "\(readerID) \(finger.name) \(digest(try Files.read(path(user, readerID, finger)) ?? []))\n"
    }
    let current = digest(Array(summary.utf8))
    let stored = try Files.read(tokenPath(user)).flatMap { StateRecord(kind: "enrolment", bytes: $0) }
    if stored?["digest"] == current, let token = stored?.bytes("token") { return token }
    let token = randomBytes(16)
    let record = StateRecord(kind: "enrolment", ["digest": current, "token": token.hexadecimal])
    try Files.write(record.bytes, to: tokenPath(user))
    return token
  }

  private func renewToken(of user: String) {
    guard Files.exists(tokenPath(user)), (try? token(of: user)) == nil else { return }
    // The new token could not be written, so remove the file. That works on a full disk, and also ends the old token.
    try? Files.remove(tokenPath(user))
  }

  private func places(of user: String) throws(FileError) -> [(readerID: String, finger: Finger)] {
    var places: [(readerID: String, finger: Finger)] = []
    for driver in try Files.list("\(root)/\(user)") {
      for device in try Files.list("\(root)/\(user)/\(driver)") {
        let names = try Files.list("\(root)/\(user)/\(driver)/\(device)")
        places += names.compactMap(Self.finger).map { ("\(driver)/\(device)", $0) }
      }
    }
    return places
  }

  private static func fileName(_ finger: Finger) -> String { String(finger.rawValue, radix: 16) }

  private static func finger(inFile name: String) -> Finger? {
    UInt8(name, radix: 16).flatMap(Finger.init(rawValue:)).flatMap { fileName($0) == name ? $0 : nil }
  }

  private func path(_ user: String, _ readerID: String, _ finger: Finger) -> String {
    "\(root)/\(user)/\(readerID)/\(Self.fileName(finger))"
  }

  private func tokenPath(_ user: String) -> String { "\(state)/enrolment/\(user)" }
}

extension PrintFiles: PrintStore {
  package func digest(of print: Print) -> String { digest(print.bytes) }

  package func fingers(of user: String) throws(Refusal) -> [EnrolledFinger] {
    do { return try read(user: user) } catch { throw error.refusal }
  }

  package func fingersOfAllUsers() async throws(Refusal) -> [EnrolledFinger] {
    do {
      return try await onOwnThread { () throws(FileError) in
        try Files.list(root).map { user throws(FileError) in try read(user: user) }.flatMap { $0 }
      }
    } catch {
      throw error.refusal
    }
  }

  package func save(_ print: Print, as finger: Finger, of user: String) async throws(Refusal) {
    // Check the reader's id before it is used as two folder names, because it comes from the reader's firmware.
    let folders = print.readerID.split(separator: "/", omittingEmptySubsequences: false)
    guard folders.count == 2, folders.allSatisfy({ !$0.isEmpty && $0.utf8.first != UInt8(ascii: ".") }) else {
      throw Refusal(.unsupported, tr("a reader with the id “%1”", print.readerID))
    }
    try await writer.run { () throws(FileError) in
      try Files.write(print.bytes, to: path(user, print.readerID, finger))
      renewToken(of: user)
    }
  }

  package func remove(_ file: EnrolledFinger) async throws(Refusal) {
    let path = path(file.user, file.readerID, file.finger)
    try await writer.run { () throws(FileError) in
      try Files.remove(path)
      for folder in sequence(first: path.parentFolder, next: \.parentFolder).prefix(3) {
        Files.removeFolderIfEmpty(folder)
      }
      renewToken(of: file.user)
    }
  }

  package func enrolmentToken(of user: String) async throws(Refusal) -> [UInt8] {
    await tokenReaders.enter(user)
    defer { tokenReaders.leave(user) }
    return try await writer.run { () throws(FileError) in try token(of: user) }
  }
}
