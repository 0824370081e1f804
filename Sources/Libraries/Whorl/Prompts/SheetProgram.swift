import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Finds the user's sheet on one display, and starts it if it is not running.
struct SheetProgram: Sendable {
  /// The sheet serves other programs too, so it gets only the variables that describe the session.
  private static let variables = [
    "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "AT_SPI_BUS_ADDRESS", "HOME", "PATH",
    "LANG",
    "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LC_CTYPE", "XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "XDG_CONFIG_HOME",
    "XDG_CONFIG_DIRS", "XDG_DATA_HOME", "XDG_DATA_DIRS", "XDG_CACHE_HOME", "XCURSOR_THEME", "XCURSOR_SIZE", "GDK_SCALE",
    "GTK_THEME", "GTK_A11Y", "WHORL_SOCKET",
  ]

  private let path: String
  private let socketPath: String
  private let environment: [String]

  /// Fails where there is no sheet or no display of this user's own, and where the user has chosen a pinentry.
  init?(environment: [String]) {
    let ownFolder = executablePath.parentFolder.parentFolder + "/libexec"
    let folders = (Self.isRoots(ownFolder) ? [ownFolder] : []) + ["/usr/local/libexec", "/usr/libexec"]
    guard getuid() == geteuid(), environmentValue("WHORL_PINENTRY") == nil, !startedOverSSH(),
      let display = environment.value(of: "WAYLAND_DISPLAY") ?? environment.value(of: "DISPLAY"),
      let path = folders.map({ $0 + "/whorl-sheet" }).first(where: { access($0, X_OK) == 0 }),
      let folder = ownRuntimeFolder(in: environment)
    else { return nil }
    self.path = path
    socketPath = folder + "/sheet-" + display.lastPathComponent.utf8.prefix(20).percentEncoded(keeping: "-:.")
    // gtk4-layer-shell works only if it is loaded before GTK. Where it is not installed, the loader goes on without it.
    let preload = environment.value(of: "WAYLAND_DISPLAY").map { _ in "LD_PRELOAD=libgtk4-layer-shell.so.0" }
    self.environment = (Self.variables.map { name in environment.value(of: name).map { name + "=" + $0 } } + [preload])
      .compactMap { $0 }
  }

  /// The sheet is given the password. For a program in /tmp/build, any user could have made /tmp/libexec.
  private static func isRoots(_ folder: String) -> Bool {
    var status = stat()
    return lstat(folder, &status) == 0 && status.st_uid == 0 && status.st_mode & 0o022 == 0
  }

  func connect() throws(Errno) -> Descriptor {
    if let socket = try? Descriptor(connectingTo: socketPath) { return socket }
    // Take turns, so that two programs which ask at once start one sheet.
    let turn = Turn(named: "sheet", in: environment)
    guard turn.take(until: Deadline(in: 5000)) else { throw Errno(ETIMEDOUT) }
    defer { withExtendedLifetime(turn) {} }
    if let socket = try? Descriptor(connectingTo: socketPath) { return socket }

    // The sheet gets its socket ready-made, as its standard input. Requests queue there while it starts.
    let listener = try Descriptor(listeningAt: socketPath, mode: 0o600)
    let socket = try Descriptor(connectingTo: socketPath)
    let nothing = try Descriptor(open: "/dev/null", O_WRONLY)
    let sheet = try Subprocess(
      [path], environment: environment, descriptors: [0: listener.number, 1: nothing.number, 2: nothing.number])
    startThread { sheet.wait() }
    return socket
  }
}
