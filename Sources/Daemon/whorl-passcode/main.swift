import WhorlCPAM
import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

// whorl-passcode: checks one user's password or account through the PAM service of the same name. whorld starts it, and
// talks to it over a socket on standard input.

/// Carries the stack's messages to the daemon, and the answers back.
private func converse(
  count: Int32, messages: UnsafeMutablePointer<UnsafePointer<pam_message>?>?,
  responses: UnsafeMutablePointer<UnsafeMutablePointer<pam_response>?>?, data: UnsafeMutableRawPointer?
) -> Int32 {
  guard let messages, let responses, let data, (1...PAM_MAX_NUM_MSG).contains(count),
    let answers = calloc(Int(count), MemoryLayout<pam_response>.stride)?.assumingMemoryBound(to: pam_response.self)
  else { return PAM_CONV_ERR }
  let daemon = Unmanaged<Channel>.fromOpaque(data).takeUnretainedValue()
  for index in 0..<Int(count) {
    guard let message = messages[index]?.pointee else { continue }
    let style: Question.Style =
      message.msg_style == PAM_PROMPT_ECHO_OFF ? .hidden : message.msg_style == PAM_PROMPT_ECHO_ON ? .visible : .notice
    let text = message.msg.map { String(cString: $0) } ?? ""
    daemon.send(HelperMessage.question(Question(style, text.printable())), until: Deadline(in: 5000))
    guard style != .notice else { continue }
    // If the check is cancelled, exit at once. An error returned to the stack would count as a wrong password.
    guard case .secret(let answer)? = try? daemon.receive(until: nil) as HelperMessage? else { _exit(1) }
    answers[index].resp = answer.withPointer { strdup($0.assumingMemoryBound(to: CChar.self)) }
  }
  responses.pointee = answers
  return PAM_SUCCESS
}

private func check(_ user: String, folder: String?, daemon: Channel) -> HelperMessage {
  var conversation = pam_conv(conv: converse, appdata_ptr: Unmanaged.passUnretained(daemon).toOpaque())
  var handle: OpaquePointer?
  var status = pam_start_confdir(passcodeService, user, &conversation, folder, &handle)
  guard status == PAM_SUCCESS, let handle else {
    return .refused(Refusal(.passwordCheckBroken, tr("the PAM service cannot be loaded")))
  }
  defer { pam_end(handle, status) }

  // Switch off PAM's fail delay, so that a wrong password is reported at once. The daemon spaces the attempts out
  // itself.
  let noDelay: @convention(c) (Int32, UInt32, UnsafeMutableRawPointer?) -> Void = { _, _, _ in }
  pam_set_item(handle, PAM_FAIL_DELAY, unsafeBitCast(noDelay, to: UnsafeRawPointer.self))
  status = pam_authenticate(handle, Int32(PAM_DISALLOW_NULL_AUTHTOK))
  if status == PAM_SUCCESS { status = pam_acct_mgmt(handle, Int32(PAM_DISALLOW_NULL_AUTHTOK)) }

  let reason = String(cString: pam_strerror(handle, status))
  switch status {
  // Accept a password that is due for a change, since it is still the right one.
  case PAM_SUCCESS, PAM_NEW_AUTHTOK_REQD: return .done
  // These statuses say nothing about the password, so they do not count as a wrong one. `PAM_AUTHINFO_UNAVAIL` means a
  // server that cannot be reached.
  case PAM_AUTHINFO_UNAVAIL, PAM_SYSTEM_ERR, PAM_ABORT, PAM_MODULE_UNKNOWN, PAM_BUF_ERR:
    return .refused(Refusal(.passwordCheckBroken, reason))
  default: return .refused(Refusal(.wrongPassword, reason))
  }
}

whorl_forbid_dumps()
useLocale()
let daemon = Channel(Descriptor(owning: STDIN_FILENO))
guard let arguments = try? Arguments(Array(CommandLine.arguments.dropFirst()), known: ["pam-dir="]),
  !arguments.has("help"),
  let peer = Peer(ofSocket: STDIN_FILENO), peer.uid == 0 || peer.uid == geteuid(),
  let request: HelperMessage = try? daemon.receive(until: Deadline(in: 5000))
else {
  printError(tr("%1 is started by whorld. See whorld(8).", passcodeService))
  exit(2)
}
let folder = arguments["pam-dir"]
switch request {
case .user(let user): daemon.send(check(user, folder: folder, daemon: daemon), until: Deadline(in: 5000))
case .account(let user):
  let refusal = objection(toAccount: user, in: folder.map(PAMFolders.init(preferring:)) ?? .system)
  daemon.send(refusal.map(HelperMessage.refused) ?? .done, until: Deadline(in: 5000))
case .question, .secret, .done, .refused: exit(2)
}
