import WhorlCore
import WhorlRecords
import WhorlSystem
import WhorlWire

/// `STATE/lockout/USER` and `STATE/usual-finger/USER`.
@Daemon package final class LockoutFiles: LockoutStore {
  private let state: String
  private let writer: BackgroundQueue

  /// `writer` is shared by all the stores under `state`, which take turns at its folders.
  package init(state: String, writer: BackgroundQueue) {
    self.state = state
    self.writer = writer
  }

  package func lockout(of user: String) -> Lockout {
    do {
      guard let bytes = try Files.read(path(user), limit: 4096) else { return Lockout() }
      return Lockout(bytes: bytes) ?? Lockout(lock: .damage)
    } catch {
      return Lockout(lock: .damage)
    }
  }

  package func save(_ lockout: Lockout, of user: String) async throws(Refusal) {
    let path = path(user)
    try await writer.run { () throws(FileError) in try Files.write(lockout.bytes, to: path) }
  }

  /// Writes a record under the name `.probe`. That cannot be a user's, because no user name begins with a dot.
  package func proveWritable() async throws(Refusal) { try await save(Lockout(), of: ".probe") }

  package func usualFinger(of user: String) -> Finger? {
    let record = StateRecord(kind: "usual-finger", at: "\(state)/usual-finger/\(user)", limit: 4096)
    return record?["finger"].flatMap(Finger.init(name:))
  }

  package func setUsualFinger(_ finger: Finger, of user: String) async {
    guard usualFinger(of: user) != finger else { return }
    let bytes = StateRecord(kind: "usual-finger", ["finger": finger.name]).bytes
    try? await writer.run { [state] () throws(FileError) in
      try Files.write(bytes, to: "\(state)/usual-finger/\(user)", synced: false)
    }
  }

  private func path(_ user: String) -> String { "\(state)/lockout/\(user)" }
}

extension Lockout {
  package init?(bytes: [UInt8]) {
    guard let record = StateRecord(kind: "lockout", bytes: bytes), let lock = record["lock"].flatMap(Lock.init),
      let misses = record["misses"].flatMap({ UInt16($0) })
    else { return nil }
    self.init(lock: lock)
    self.misses = Int(misses)
    relayFailures = Int(record["relay-failures"].flatMap { UInt16($0) } ?? 0)
    lastRelayFailure = record["last-relay-failure"].flatMap(Instant.init(text:))
    lastPassword = record["last-password"].flatMap(Instant.init(text:))
    enrolled = record["enrolled"].flatMap(Instant.init(text:))
    passwordStamp = record["password-stamp"]
  }

  package var bytes: [UInt8] {
    var record = StateRecord(kind: "lockout", ["misses": String(UInt16(clamping: misses)), "lock": lock.rawValue])
    record.fields["relay-failures"] = relayFailures > 0 ? String(UInt16(clamping: relayFailures)) : nil
    record.fields["last-relay-failure"] = lastRelayFailure?.text
    record.fields["last-password"] = lastPassword?.text
    record.fields["enrolled"] = enrolled?.text
    record.fields["password-stamp"] = passwordStamp
    return record.bytes
  }
}
