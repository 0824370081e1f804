import WhorlReaderProtocol
import WhorlSystem
import WhorlWire

/// The daemon's `PortTrust`, and the events that change it. It is kept on disk, so that a restart of the daemon neither
/// makes a reader new nor makes a new one known.
@Daemon package final class ReaderPorts {
  private let store: any PortTrustStore
  private let prints: any PrintStore
  private let readers: ReaderManager
  private let journal: Journal
  private var trust: PortTrust
  /// The record was damaged, so nothing is known of the readers that are plugged in at the start.
  private var hasLostWitnesses: Bool

  /// Returns the user whose screen is open now.
  var userAtOpenScreen: @Daemon () async -> UInt32? = { nil }

  init(_ store: any PortTrustStore, prints: any PrintStore, readers: ReaderManager, boot: String, journal: Journal) {
    self.store = store
    self.prints = prints
    self.readers = readers
    self.journal = journal
    let stored = store.portTrust()
    hasLostWitnesses = stored == nil
    if stored == nil {
      journal.note(.error, "the record of the readers' ports is damaged, so no print is bound to its port")
    }
    trust = stored ?? PortTrust()
    if trust.boot != boot { trust.witnesses = [:] }
    trust.boot = boot
    readers.onNewReaders = { [unowned self] in noticeNewDevices() }
  }

  // MARK: Questions

  /// How far this reader's verdict on one of a user's fingers is believed.
  package func belief(in reader: ReaderInfo, about finger: EnrolledFinger, of uid: UInt32?) -> PortTrust.Belief {
    guard finger.readerID == reader.id else { return .never }
    guard let device = reader.usb, let print = finger.print else { return .believed }
    return trust.belief(in: device, about: prints.digest(of: print), of: uid)
  }

  func wantsPassword(of uid: UInt32?, with fingers: [EnrolledFinger]) -> Bool {
    readers.all.map(\.info).contains { reader in
      guard let device = reader.usb else { return false }
      return digests(of: fingers, for: reader).contains { trust.wantsPassword(for: device, about: $0, of: uid) }
    }
  }

  private func digests(of fingers: [EnrolledFinger], for reader: ReaderInfo) -> [String] {
    fingers.filter { $0.readerID == reader.id }.compactMap(\.print).map(prints.digest)
  }

  // MARK: Events

  /// A user who is not at the computer cannot answer for what is plugged into it.
  func recordPassword(typedBy caller: Caller, at location: CallerLocation) async {
    guard let uid = caller.uid, !caller.locationHints.looksRemote, !location.isUnderRemoteShell else { return }
    await update { trust in
      for device in devices { trust.witnesses[device.plugging, default: .init()].withPassword.insert(uid) }
    }
  }

  func recordMatch(of print: Print, among fingers: [EnrolledFinger], on reader: ReaderInfo, by uid: UInt32?) async {
    guard let device = reader.usb else { return }
    // An unbound print more likely belongs to a built-in reader than to a removable one with the same id.
    guard reader.isBuiltIn || !readers.all.contains(where: { $0.info.id == reader.id && $0.info.isBuiltIn }) else {
      return
    }
    let siblings = digests(of: fingers, for: reader)
    await update { $0.recordMatch(of: prints.digest(of: print), siblings: siblings, at: device, by: uid) }
  }

  package func recordEnrolment(of print: Print, on reader: ReaderInfo, by uid: UInt32?) async {
    guard let device = reader.usb else { return }
    await update { $0.recordEnrolment(of: prints.digest(of: print), at: device, by: uid) }
  }

  private var devices: [USBAttachment] { readers.all.compactMap(\.info.usb) }

  private func noticeNewDevices() {
    let new = devices.map(\.plugging).filter { trust.witnesses[$0] == nil }
    guard !new.isEmpty else { return }
    let mayHaveWitness = !exchange(&hasLostWitnesses, with: false)
    // Keep a few devices that have gone, since a reader is also missing while its driver restarts.
    let gone = trust.witnesses.keys.filter { plugging in !devices.contains { $0.plugging == plugging } }
    for plugging in gone.sorted().dropLast(32) { trust.witnesses[plugging] = nil }
    for plugging in new { trust.witnesses[plugging] = .init() }
    Loop.spawn {
      let user = mayHaveWitness ? await userAtOpenScreen() : nil
      for plugging in new { trust.witnesses[plugging]?.present = user }
      await save()
    }
  }

  private func update(_ change: (inout PortTrust) -> Void) async {
    var changed = trust
    change(&changed)
    guard changed != trust else { return }
    trust = changed
    await save()
  }

  /// A failure is only logged. What is lost with it is asked for again, by the password.
  private func save() async {
    readers.reassess()
    do { try await store.save(trust) } catch { journal.note(.error, error.message, topic: "storage") }
  }
}
