import Whorl
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// `whorl secret export`.
struct SecretExport {
  private let call: Invocation
  private let path: String
  private let request: PendingRequest
  private let askPassword: (Question) throws(Refusal) -> SecretBytes?

  init(_ call: Invocation) throws {
    self.call = call
    path = try call.archivePath()
    request = call.makeRequest()
    askPassword = call.askingPassword(to: tr("export the secrets"))
  }

  func run() throws {
    guard access(path.parentFolder, W_OK) == 0 else { throw FileError(path: path, errno: .last) }
    if Files.exists(path) {
      guard Files.isRegularFile(path) else { throw Failure(tr("%1 is not a plain file.", path)) }
      try call.confirm(tr("%1 exists. Replace it?", path))
    }
    let daemon = try request.daemon()
    let isClosed = try daemon.vaultReport().condition == .closed
    let passphrase = try chooseNewPassphrase()
    // Open a closed vault first. Its password then also authorizes the export, and may come from standard input.
    if isClosed { try daemon.run(Request(.openVault), ask: askPassword) }

    var total = 0
    var needsFinger = false
    try request.forEachItem {
      total += 1
      if $0.mayBeExported, $0.rule.needsFinger { needsFinger = true }
    }
    let exported = try write(under: passphrase, withFinger: needsFinger && canUseFinger(), expecting: total)

    var leftOut: [String] = []
    try request.forEachItem { info in
      guard !exported.contains(info.name.digest) else { return }
      leftOut.append(info.name.text)
      printError(tr("Left out “%1”: %2.", info.name.text, Self.reasonToLeaveOut(info)))
    }
    call.report(
      .object(["outcome": .string("success"), "exported": .number(exported.count), "leftOut": .strings(leftOut)]),
      tr("Secrets exported to %1: %2.", path, String(exported.count)))
  }

  private func canUseFinger() throws -> Bool {
    let isOff = try request.daemon().uses().contains { $0.use == .secrets && !$0.isOn }
    guard let obstacle = try isOff ? Refusal(switchedOff: .secrets) : request.daemon().status().biometrics else {
      return true
    }
    printError(obstacle.message)
    try call.confirm(tr("Leave out the secrets that take a finger?"))
    return false
  }

  private func chooseNewPassphrase() throws -> SecretBytes {
    let passphrase = try askForPassphrase(tr("A passphrase for the file:"))
    guard Terminal() != nil else { return passphrase }
    guard try askForPassphrase(tr("The same passphrase again:")).elementsEqual(passphrase) else {
      throw Failure(tr("The two passphrases differ. Nothing was written."))
    }
    return passphrase
  }

  /// Writes the export, and returns the digests of the names of the secrets in it.
  private func write(under passphrase: SecretBytes, withFinger: Bool, expecting total: Int) throws -> Set<[UInt8]> {
    // Fetching the first page prompts the user. Do that before making the file, so that Ctrl-C there leaves
    // none behind.
    var page = try fetchPage(after: "", withFinger: withFinger)
    let draft = try FileDraft(for: path)
    let writer: ArchiveWriter
    do { writer = try ArchiveWriter(passphrase: passphrase, output: draft.write) } catch let problem as Archive.Problem
    {
      throw problem.failure(about: path)
    }
    var progress = CountDisplay(total: total)
    defer { progress.finish() }
    var exported: Set<[UInt8]> = []
    while true {
      for item in page.items where exported.insert(item.info.name.digest).inserted { try writer.add(item) }
      progress.show(exported.count)
      guard let cursor = page.next else { break }
      page = try fetchPage(after: cursor, withFinger: withFinger)
    }
    guard !exported.isEmpty || !Files.exists(path) else {
      throw Failure(tr("There is no secret to export, so %1 has been left as it was.", path))
    }
    try writer.finish()
    try draft.replaceFile()
    return exported
  }

  private func fetchPage(after cursor: String, withFinger: Bool) throws -> (items: [WholeItem], next: String?) {
    // With a finger, use the library's prompt, since the user has to see when to touch. For the password alone, ask
    // directly, so that it may also come from standard input.
    let operation = Operation.exportSecrets(after: cursor, withFinger: withFinger)
    let reply =
      withFinger
      ? try request.send(operation, reason: nil) : try request.daemon().run(Request(operation), ask: askPassword)
    guard case .wholeItems(let items, let next) = reply else { throw DaemonClient.unexpected }
    return (items, next)
  }

  private static func reasonToLeaveOut(_ info: ItemInfo) -> String {
    if info.isBoundToDevice { return tr("it is bound to this device") }
    if info.state == .damaged { return tr("it is damaged") }
    if info.rule.fingers == .currentSet { return tr("it is bound to the current fingers") }
    return info.rule.needsFinger ? tr("it takes a finger") : tr("it has just been added")
  }
}

/// A file that is written piece by piece, and that takes another's place only when it is whole and on the disk.
private final class FileDraft {
  private let path: String
  private let draftPath: String
  private let file: Descriptor

  init(for path: String) throws(FileError) {
    self.path = path
    draftPath = path.parentFolder + "/.whorl-export-" + randomBytes(4).hexadecimal
    do { file = try Descriptor(open: draftPath, O_WRONLY | O_CREAT | O_EXCL, mode: 0o600) } catch {
      throw FileError(path: path, errno: error)
    }
  }

  deinit { unlink(draftPath) }

  func write(_ bytes: [UInt8]) throws {
    do { try Descriptor.write(bytes, to: file.number) } catch { throw FileError(path: path, errno: error) }
  }

  func replaceFile() throws(FileError) {
    do { try Errno.check { fsync(file.number) } } catch { throw FileError(path: path, errno: error) }
    try Files.move(draftPath, to: path)
  }
}
