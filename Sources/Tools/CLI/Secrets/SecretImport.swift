import Whorl
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// `whorl secret import`. It reads the file twice: to check all of it, and then to store it.
struct SecretImport {
  private let call: Invocation
  private let path: String
  private let request: PendingRequest

  init(_ call: Invocation) throws {
    self.call = call
    path = try call.archivePath()
    request = call.makeRequest()
  }

  private var replaces: Bool { call.arguments.has("replace") }

  func run() throws {
    let items: ArchiveReader.Items
    let total: Int
    do {
      let archive = try openArchive()
      _ = try request.daemon()
      items = try archive.open(with: askForPassphrase(tr("The file's passphrase:")))
      total = try checkThatAllWillFit(items)
    } catch let problem as Archive.Problem {
      throw problem.failure(about: path)
    }

    let skipped = try send(items, total: total)
    for name in skipped { printError(tr("Kept the present “%1”.", name)) }
    if !skipped.isEmpty {
      printError(
        replaces
          ? tr("Those have another rule than in the file. To take the file's, delete them first.")
          : tr("To take the file's instead, add --replace."))
    }
    let imported = total - skipped.count
    call.report(
      .object(["outcome": .string("success"), "imported": .number(imported), "skipped": .strings(skipped)]),
      tr("Secrets imported: %1.", String(imported)))
  }

  private func openArchive() throws -> ArchiveReader {
    let file: Descriptor
    var status = stat()
    do {
      file = try Descriptor(open: path, O_RDONLY | O_NONBLOCK)
      try Errno.check { fstat(file.number, &status) }
    } catch {
      throw FileError(path: path, errno: error)
    }
    guard Int32(status.st_mode) & S_IFMT == S_IFREG else { throw Failure(tr("%1 is not a plain file.", path)) }
    return try ArchiveReader(size: Int(status.st_size)) { [path] range in
      var bytes = [UInt8](repeating: 0, count: range.count)
      let count = pread(file.number, &bytes, range.count, off_t(range.lowerBound))
      guard count == range.count else { throw FileError(path: path, errno: count < 0 ? .last : Errno(EIO)) }
      return bytes
    }
  }

  /// Throws if the import would fail partway, as for a rule that the user cannot meet or for too many secrets. It also
  /// opens the vault. Returns how many items the file holds.
  private func checkThatAllWillFit(_ items: ArchiveReader.Items) throws -> Int {
    var names: Set<[UInt8]> = []
    var count = 0
    var needsPassword = false
    var needsFinger = false
    try items { item in
      guard names.insert(item.info.name.digest).inserted else { throw Archive.Problem.damaged }
      count += 1
      if item.info.rule != .unrestricted { needsPassword = true }
      if item.info.rule.needsFinger { needsFinger = true }
    }
    let daemon = try request.daemon()
    let status = try daemon.status()
    if needsPassword, let obstacle = status.biometricsOrPasscode { throw obstacle }
    if needsFinger, status.fingers.isEmpty { throw Refusal(.noPrints) }
    try daemon.run(Request(.openVault), ask: call.askingPassword(to: tr("open the vault")))
    try request.forEachItem { names.insert($0.name.digest) }
    guard names.count <= Limits.itemsPerUser else { throw Refusal(.tooManyItems, String(Limits.itemsPerUser)) }
    return count
  }

  /// Sends the items to the daemon in batches. Returns the names of those that the daemon has skipped.
  private func send(_ items: ArchiveReader.Items, total: Int) throws -> [String] {
    var progress = CountDisplay(total: total)
    defer { progress.finish() }
    var skipped: [String] = []
    var batch: [WholeItem] = []
    var size = 0
    var count = 0
    try items { item in
      batch.append(item)
      size += item.size
      count += 1
      guard size > Limits.batchBytes || count == total else { return }
      let reply = try request.daemon().run(Request(.importSecrets(batch, replacing: replaces)))
      guard case .imported(let passedOver) = reply else { throw DaemonClient.unexpected }
      skipped += passedOver.filter(batch.indices.contains).map { batch[$0].info.name.text }
      progress.show(count)
      batch = []
      size = 0
    }
    return skipped
  }
}
