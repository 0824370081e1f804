import WhorlCore
import WhorlRecords
import WhorlSystem
import WhorlWire

/// `STATE/reader-ports`. It knows prints by their digests, so it holds for an account that is renamed.
@Daemon package final class PortTrustFile: PortTrustStore {
  private let path: String
  private let writer: BackgroundQueue

  package init(state: String, writer: BackgroundQueue) {
    path = state + "/reader-ports"
    self.writer = writer
  }

  package func portTrust() -> PortTrust? {
    do { return try Files.read(path, limit: 1 << 24).map(PortTrust.init(bytes:)) ?? PortTrust() } catch { return nil }
  }

  package func save(_ trust: PortTrust) async throws(Refusal) {
    try await writer.run { [path] () throws(FileError) in try Files.write(trust.bytes, to: path) }
  }
}

extension PortTrust {
  /// The lines are `fixed:DIGEST PORT` or `home:DIGEST PORT` for a print, and `device:PLUGGING PRESENT UID…` for a device.
  package init?(bytes: [UInt8]) {
    guard let record = StateRecord(kind: "reader-ports", bytes: bytes) else { return nil }
    self.init()
    boot = record["boot"] ?? ""
    for (key, value) in record.fields {
      let kind = key.prefix { $0 != ":" }
      let name = String(key.dropFirst(kind.count + 1))
      if kind == "fixed" || kind == "home" { homes[name] = Home(port: value, isFixed: kind == "fixed") }
      guard kind == "device", let plugging = Int64(name) else { continue }
      var users = Witnesses()
      users.present = value.words.first.flatMap { UInt32($0) }
      users.withPassword = Set(value.words.dropFirst().compactMap { UInt32($0) })
      witnesses[plugging] = users
    }
  }

  package var bytes: [UInt8] {
    var record = StateRecord(kind: "reader-ports", ["boot": boot])
    for (print, home) in homes { record.fields[(home.isFixed ? "fixed:" : "home:") + print] = home.port }
    for (plugging, users) in witnesses {
      let words = [users.present.map(String.init) ?? "-"] + users.withPassword.sorted().map(String.init)
      record.fields["device:\(plugging)"] = words.joined(separator: " ")
    }
    return record.bytes
  }
}
