import WhorlBus
import WhorlCore
import WhorlSystem
import WhorlWire

/// The D-Bus door: serves fprintd's name and interface on the system bus.
@Daemon package final class BusDoor {
  private var manager: Manager?

  package init(to core: DaemonCore, on system: ReconnectingBus) {
    core.configuration.busProblem = { [unowned self] in
      system.problem ?? (manager == nil ? tr("there is no system bus") : manager?.problem)
    }
    system.whenConnected { [unowned self] bus in
      manager?.close()
      manager = Manager(on: bus, for: core)
    }
    core.readers.onChange = { [unowned self] in manager?.refresh() }
  }
}
