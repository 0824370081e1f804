import WhorlSettings
import WhorlSystem

/// The settings that are in force, and what is wrong with the daemon's set-up.
@Daemon package final class Configuration {
  package var settings = Settings()
  /// The wrong lines of the settings file.
  package var problems: [String] = []
  /// Why fprintd's interface is not on the bus.
  package var busProblem: @Daemon () -> String? = { nil }
  /// Lets any caller use a simulated reader, wherever it is.
  package var ignoresPresence = false
}
