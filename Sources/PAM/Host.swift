import WhorlCPAM
import WhorlCSystem

/// The program that is running the PAM stack, seen through its handle.
struct Host {
  let handle: OpaquePointer
  private(set) var kdeStack: KDEStack?

  /// If the host is KDE's lock screen, links this stack to the other one that it runs. Call at the start of each
  /// authentication.
  mutating func joinKDELockScreen() {
    kdeStack = KDEStack(handle: handle, service: service)
    if kdeStack != nil { StackObserver.observe(self) }
  }

  var service: String { text(PAM_SERVICE) }

  /// True for a service such as gdm-fingerprint, whose host takes the password through another stack at the same time.
  /// A wait in this stack then delays no password prompt.
  var runsBesidePassword: Bool { service.utf8.reversed().starts(with: "-fingerprint".utf8.reversed()) }

  /// True for GDM, which answers `PAM_MAXTRIES` with a message of its own, that the attempts are used up. The module
  /// then avoids a second message about a lockout, because GNOME Shell holds a typed password back until it has shown
  /// every message, for about four seconds each.
  var announcesMaxTries: Bool { service.hasSameBytes(as: "gdm-fingerprint") }

  /// True if `whorl lock-screen` started this host. The environment variable needs no protection: whoever sets it
  /// falsely only stops the module from using the reader.
  var isUnderLockScreen: Bool { environmentValue(lockScreenVariable) != nil }

  /// True if the module should ask for the password even when the daemon cannot be reached. These lockers open their
  /// prompt as they lock, so the daemon may be back before the prompt is answered. A match may then cancel the prompt,
  /// which pam_unix would count as a wrong password. Or misses may come, which only a relayed password clears.
  var asksWithoutDaemon: Bool {
    kdeStack?.isForFinger == false || service.hasSameBytes(as: "hyprlock") || isUnderLockScreen
  }

  /// False for a host that is known not to start a login session, and so has no use for the kept password. For any
  /// other host, the daemon decides.
  var mayStartSession: Bool { getuid() == 0 && environmentValue("GDM_SESSION_FOR_REAUTH") == nil }

  /// Like `waitForInput`, but returns nil once the host's screen has been opened some other way.
  func wait(on descriptors: [Int32] = [], until deadline: Deadline) -> [Int32]? {
    guard let kdeStack else { return waitForInput(on: descriptors, until: deadline) }
    return kdeStack.waitWhileLocked(on: descriptors, until: deadline)
  }

  /// The user, the PAM service and the other facts that the module sends in its `hello`. Nil if the host cannot name a
  /// user.
  var origin: Origin? {
    var name: UnsafePointer<CChar>?
    guard pam_get_user(handle, &name, nil) == PAM_SUCCESS, let name, name.pointee != 0, strlen(name) <= 255 else {
      return nil
    }
    var origin = Origin(user: String(cString: name))
    origin.service = service
    let remoteHost = text(PAM_RHOST)
    origin.looksRemote = startedOverSSH() || !(remoteHost.isEmpty || remoteHost.hasSameBytes(as: "localhost"))
    origin.seat = pam_getenv(handle, "XDG_SEAT").map { String(cString: $0) } ?? ""
    if isPolkit, getuid() == 0 { origin.agent = Peer(ofSocket: STDIN_FILENO).flatMap { $0.pid > 0 ? $0 : nil } }
    return origin
  }

  var isPolkit: Bool { service.hasSameBytes(as: "polkit-1") }

  /// True if the host's conversation is known to work in a child process. The test is on the executable, not on the PAM
  /// service's name, because any program can use the service `su`.
  var canPromptInChild: Bool {
    let name = Self.executablePath.last ?? []
    let known = ["sudo", "sudo.ws", "sudo-rs", "su", "su-rs", "login", "doas", "polkit-agent-helper-1"]
    return geteuid() == 0 && known.contains { $0.utf8.elementsEqual(name) }
      && procNumber("/proc/self/status", "Threads:") == 1
  }

  var isLogin: Bool { Self.executablePath.last?.elementsEqual("login".utf8) == true }

  var isOriginalSudo: Bool { Self.executablePath.last?.starts(with: "sudo".utf8) == true && !isSudoRs }

  /// True if the host is sudo-rs or its su. Debian and Ubuntu install them as /usr/lib/cargo/bin/sudo and su.
  var isSudoRs: Bool {
    Self.executablePath.contains { part in ["cargo", "sudo-rs", "su-rs"].contains { $0.utf8.elementsEqual(part) } }
  }

  private static var executablePath: [ArraySlice<UInt8>] {
    Array((linkTarget("/proc/self/exe") ?? "").utf8).split(separator: UInt8(ascii: "/"))
  }

  // MARK: The conversation

  /// Returns the password, asking the user unless an earlier module has. The answer stays in `PAM_AUTHTOK` for the
  /// modules that follow. A nil `prompt` means the host's usual one.
  func askForPassword(prompt: String? = nil) -> SecretBytes? {
    var answer: UnsafePointer<CChar>?
    guard pam_get_authtok(handle, PAM_AUTHTOK, &answer, prompt) == PAM_SUCCESS, let answer else { return nil }
    // Once its screen has opened, KDE ends the prompt with an empty answer. Treat that as no answer, because the next
    // module would count it as a wrong password.
    if kdeStack?.hasOpened == true { return nil }
    return SecretBytes(UnsafeRawBufferPointer(start: answer, count: strlen(answer)))
  }

  var hasPassword: Bool { item(PAM_AUTHTOK) != nil }
  var hasEmptyPassword: Bool { item(PAM_AUTHTOK)?.load(as: CChar.self) == 0 }

  func setPassword(_ password: SecretBytes?) {
    guard let password else { return _ = pam_set_item(handle, PAM_AUTHTOK, nil) }
    _ = password.withPointer { pam_set_item(handle, PAM_AUTHTOK, $0) }
  }

  func tell(_ text: String, isError: Bool = false) {
    guard let conversation = item(PAM_CONV)?.load(as: pam_conv.self), let converse = conversation.conv else { return }
    var responses: UnsafeMutablePointer<pam_response>?
    text.withCString { text in
      withUnsafePointer(to: pam_message(msg_style: isError ? PAM_ERROR_MSG : PAM_TEXT_INFO, msg: text)) {
        var message: UnsafePointer<pam_message>? = $0
        if converse(1, &message, &responses, conversation.appdata_ptr) != PAM_SUCCESS { responses = nil }
      }
    }
    free(responses?.pointee.resp)
    free(responses)
  }

  func log(_ message: String, isError: Bool = false) {
    whorl_syslog(isError ? 3 : 7, "pam_whorl(" + service.printable(limit: 64) + ":auth): " + message)
  }

  // MARK: What lasts as long as the handle

  func noteMatch() { pam_set_data(handle, Self.matchKey, UnsafeMutableRawPointer(handle), nil) }

  var hasMatched: Bool {
    var data: UnsafeRawPointer?
    return pam_get_data(handle, Self.matchKey, &data) == PAM_SUCCESS
  }

  private static let matchKey = "whorl.matched"

  func item(_ kind: Int32) -> UnsafeRawPointer? {
    var item: UnsafeRawPointer?
    return pam_get_item(handle, kind, &item) == PAM_SUCCESS ? item : nil
  }

  private func text(_ kind: Int32) -> String {
    item(kind).map { String(cString: $0.assumingMemoryBound(to: CChar.self)) } ?? ""
  }
}
