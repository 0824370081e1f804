import WhorlCore
import WhorlFeatures
import WhorlSocket
import WhorlSystem
import WhorlWire

/// The real core and the real socket door, over adapters that keep everything in memory.
@Daemon package final class MemoryDaemon {
  package let machine: MemoryMachine
  package let store: MemoryStore
  package let vault = MemoryVault()
  package let history = MemoryRecords()
  package let uses = MemoryRecords()
  package let reader = MemoryReader()
  package let core: DaemonCore
  package let door: SocketDoor

  package init(
    machine: MemoryMachine, store: MemoryStore, timing: Timing = Timing(),
    adjustFeatures: (inout FeatureAdapters) -> Void = { _ in },
    log: @escaping @Daemon (LogEntry) -> Void = { _ in }
  ) {
    self.machine = machine
    self.store = store
    let adapters = Adapters(
      clock: machine, accounts: machine, processes: machine, passcodes: machine, prints: store, lockouts: store,
      owners: store, ports: store, codes: vault, log: log)
    var features = FeatureAdapters(
      vault: vault, keptPasswords: vault, keyEngine: MemoryKeys(), history: history, uses: uses)
    adjustFeatures(&features)
    core = DaemonCore(adapters, timing: timing) { Features(features, on: $0) }
    door = SocketDoor(to: core)
    core.readers.setReaders([reader])
  }

  package var fingers: [EnrolledFinger] { store.fingers(of: MemoryMachine.user) }

  package func addFinger() {
    guard let finger = Finger.allCases.first(where: { finger in !fingers.contains { $0.finger == finger } }) else {
      return
    }
    try? store.save(reader.print(named: finger.name), as: finger, of: MemoryMachine.user)
    core.prints.noteChange(of: MemoryMachine.user)
  }

  package func removeFingers() {
    for file in fingers { store.remove(file) }
    core.prints.noteChange(of: MemoryMachine.user)
  }

  package func touch(matching: Bool) {
    reader.touch((matching ? fingers.first?.print : nil).map(SimulatedTouch.finger) ?? .newFinger("stranger"))
  }
}
