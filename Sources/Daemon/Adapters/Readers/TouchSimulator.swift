import WhorlCSystem
import WhorlCore
import WhorlFeatures
import WhorlSystem
import WhorlWire

/// Plays fingers to libfprint's virtual storage reader, so that a simulated touch takes the path of a real one.
@Daemon package final class TouchSimulator: ReaderSimulator {
  private let commands = Mailbox<String>()
  private weak var supervisor: ReaderSupervisor?
  private weak var manager: ReaderManager?

  /// The variables that make the virtual reader at `path` the only one that libfprint finds.
  package nonisolated static func environment(socket path: String) -> [String] {
    ["FP_VIRTUAL_DEVICE_STORAGE=" + path]
      + ["FP_DRIVERS_WHITELIST", "FP_DRIVERS_ALLOWLIST"].map { $0 + "=virtual_device_storage" }
  }

  package init(socket path: String) {
    // The driver takes one command on each connection, and drops a connection when the next arrives.
    startThread { [commands] in
      while true {
        let command = commands.wait()
        guard let socket = try? Descriptor(connectingTo: path) else { continue }
        try? Descriptor.write(Array(command.utf8), to: socket.number)
        _ = waitForInput(on: [socket.number], until: Deadline(in: 2000))
      }
    }
  }

  package func attach(to supervisor: ReaderSupervisor, at manager: ReaderManager) {
    self.supervisor = supervisor
    self.manager = manager
  }

  /// Call with each new list of readers.
  package func adopt(_ readers: [RemoteReader]) {
    for reader in readers {
      reader.info.name = tr("Simulated reader")
      reader.info.isSwipe = false
      reader.beforeStorageCall = { [commands] in commands.post("CONT ") }
    }
  }

  package func touch(_ touch: SimulatedTouch) throws(Refusal) {
    switch touch {
    case .finger(let print):
      guard let name = PrintGuard.virtualName(of: print) else { throw Refusal(.printsForOtherReader) }
      // Insert the print each time, because the virtual driver's storage does not outlive its process.
      commands.post("INSERT \(name)")
      commands.post("SCAN \(name)")
    case .newFinger(let name): commands.post("SCAN \(name)")
    case .poorScan: commands.post("RETRY 2")
    case .readerError: commands.post("ERROR 0")
    }
  }

  package func setPlugged(_ plugged: Bool) async {
    guard let manager else { return }
    // The virtual driver has no command for plugging in, but a new process finds its reader again.
    if plugged, manager.all.isEmpty { supervisor?.restartWhenIdle() }
    guard !plugged, let reader = manager.all.first else { return }
    // The driver takes commands only while it is open.
    manager.claim(reader)
    if (try? await manager.open(reader, for: "simulator")) != nil { commands.post("UNPLUG") }
  }
}
