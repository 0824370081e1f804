import WhorlBus
import WhorlCore
import WhorlFeatures
import WhorlFprintd
import WhorlGLib
import WhorlHelpers
import WhorlPAMStacks
import WhorlPresence
import WhorlPrograms
import WhorlReaders
import WhorlSettings
import WhorlSocket
import WhorlStateFiles
import WhorlStorage
import WhorlSystem
import WhorlVault
import WhorlWire

/// Connects the adapters and the doors to the core.
@Daemon final class Service {
  private let options: Options
  private let manager = ServiceManager()
  private let bus = ReconnectingBus(at: ReconnectingBus.systemAddress)
  private let programsBus = ReconnectingBus(at: ReconnectingBus.systemAddress)
  private let core: DaemonCore
  private let socketDoor: SocketDoor
  private let busDoor: BusDoor
  private let programDoor: ProgramDoor
  private let readers: ReaderSupervisor
  private let consoles: VirtualConsoles?

  init(_ options: Options, listener: Descriptor) {
    self.options = options
    let clock = SystemClock()
    readers = ReaderSupervisor(starting: options.readerRoute, clock: clock)
    let writer = BackgroundQueue()
    let accountFiles = AccountFiles(prints: options.prints, state: options.state)
    let prints = PrintFiles(
      root: options.prints, state: options.state, writer: writer, inspect: PrintGuard.inspect,
      digest: { sha256($0).hexadecimal })
    let inspector = InspectorClient(options.inspectorRoute)
    let logind = Logind(on: bus)
    let simulator = options.simulates ? TouchSimulator(socket: options.simulatorSocket) : nil
    let tpm = TPMAccess(address: options.tpm)
    let vault = SealedVault(state: options.state, tpm: tpm)
    let accounts: any AccountDirectory =
      options.simulatesAccount ? SimulatedAccount() : NameService(digest: { sha256($0).hexadecimal })
    var adapters = Adapters(
      clock: clock, accounts: accounts,
      processes: ProcFileSystem(inspector: inspector),
      passcodes: PasscodeHelper(options.passcodeRoute), prints: prints,
      lockouts: LockoutFiles(state: options.state, writer: writer), owners: OwnerFiles(accountFiles, writer: writer),
      ports: PortTrustFile(state: options.state, writer: writer), codes: vault.codes, log: manager.log)
    adapters.sessions = logind
    adapters.pamFolders = options.pamFolder.map(PAMFolders.init(preferring:)) ?? .system
    var features = FeatureAdapters(
      vault: vault, keptPasswords: KeptPasswordFiles(state: options.state, tpm: tpm),
      keyEngine: HelperKeyEngine(tpm: tpm), history: UserRecordFiles(in: options.state + "/history"),
      uses: UserRecordFiles(in: options.state + "/uses"))
    features.arePasskeysOn = { Files.exists(options.socket.parentFolder + "/" + passkeySocketName) }
    features.simulator = simulator
    features.isStateEncrypted = { await onOwnThread { DiskEncryption().covers(folder: options.state) } }

    let core = DaemonCore(adapters) { Features(features, on: $0) }
    self.core = core
    core.configuration.ignoresPresence = options.ignoresPresence
    logind.monitor = core.seat
    readers.onProblem = { problem in
      core.journal.note(.warning, problem, topic: "whorl-reader")
      core.journal.problems.add(problem)
    }
    inspector.onProblem = { core.journal.note(.warning, $0, topic: "whorl-inspect") }
    readers.onChange = { found in
      simulator?.adopt(found)
      core.readers.setReaders(found)
    }
    core.readers.onMissingReader = readers.retrySoon
    readers.startNow()
    consoles = VirtualConsoles(onSwitch: core.seat.switchToConsole)
    simulator?.attach(to: readers, at: core.readers)
    socketDoor = SocketDoor(to: core)
    busDoor = BusDoor(to: core, on: bus)
    programDoor = ProgramDoor(to: core, prompts: features.prompts, on: programsBus)

    readSettings()
    bus.keepTrying()
    programsBus.keepTrying()
    do {
      try Files.makeFolder(options.state)
      // Finish an interrupted userdel hook first, or its half-moved prints would look like a change of fingers.
      try accountFiles.finishSettingAside()
      try VaultLayout(state: options.state).eraseMachineKeyIfUnneeded()
    } catch {
      core.journal.note(.error, error.refusal.message)
    }
    prints.noteChangesMadeOutside()
    socketDoor.listen(on: listener)
    if options.simulates || options.allowsVirtualReaders {
      core.journal.note(.warning, "virtual readers are allowed: this is for tests, not for guarding a machine")
    }
    manager.feedWatchdog()
    manager.notify("READY=1")
  }

  func reload() {
    manager.notify("RELOADING=1")
    readSettings()
    core.journal.note(.info, "read \(options.config) again")
    manager.notify("READY=1")
  }

  func stop() async {
    manager.notify("STOPPING=1")
    socketDoor.stopAccepting()
    await core.shutDown()
    readers.shutDown()
    socketDoor.close()
    bus.close()
    programsBus.close()
  }

  private func readSettings() {
    let file = SettingsFile(at: options.config)
    core.configuration.settings = file.settings
    core.configuration.problems = file.problems
    core.readers.reassess()
    for problem in core.configuration.problems.prefix(20) { core.journal.note(.warning, problem) }
  }
}
