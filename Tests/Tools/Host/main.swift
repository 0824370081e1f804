import PAMApplication
import WhorlCPAM
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

// What the tests run inside their sandboxes: a PAM host, and clients that misbehave.

/// `pam SERVICE USER`: prints each message, answers each prompt with a line of input, and prints each result.
func pam(_ arguments: Arguments) {
  let answer = arguments["answer"]
  if arguments.has("listen") { listenAsServer(checkingInHelper: arguments.has("in-helper")) }
  let folder = arguments["confdir"]
  let other = arguments["also-open"].flatMap {
    Transaction(service: $0, user: arguments.operands[2], folder: folder) { _ in nil }
  }
  defer { withExtendedLifetime(other) {} }
  for round in 0..<(arguments["repeat"].flatMap { Int($0) } ?? 1) {
    let transaction = Transaction(service: arguments.operands[1], user: arguments.operands[2], folder: folder) {
      message in
      switch message {
      case .info(let text): printOutput("info: " + text)
      case .error(let text): printOutput("error: " + text)
      case .prompt(let text):
        printOutput("prompt: " + text)
        return answer ?? readLine()
      }
      return nil
    }
    guard let transaction, let handle = transaction.handle else { return printOutput("result: pam_start failed") }
    if let host = arguments["rhost"] { pam_set_item(handle, PAM_RHOST, host) }
    if let seat = arguments["seat"] { pam_putenv(handle, "XDG_SEAT=" + seat) }
    if arguments.has("own-delay") {
      let delay: @convention(c) (Int32, UInt32, UnsafeMutableRawPointer?) -> Void = { status, _, _ in
        printOutput("delay: \(status)")
      }
      pam_set_item(handle, PAM_FAIL_DELAY, unsafeBitCast(delay, to: UnsafeRawPointer.self))
    }
    let status = transaction.authenticate()
    if status == PAM_SUCCESS {
      printOutput("setcred: " + Transaction.name(of: pam_setcred(handle, Int32(PAM_ESTABLISH_CRED))))
    }
    printOutput("result: \(Transaction.name(of: status)) (round \(round))")
  }
}

/// Opens a TCP port. With `checkingInHelper`, it returns only in a child that has closed the port.
func listenAsServer(checkingInHelper: Bool) {
  let port = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
  guard listen(port, 1) == 0 else { exit(2) }
  guard checkingInHelper else { return }
  let helper = whorl_fork()
  if helper != 0 { exit(Subprocess(pid: helper).wait()) }
  close(port)
}

/// `crowd COUNT`: keeps COUNT connections to the daemon until standard input closes. A third of them are silent, a
/// third send slowly, and a third flood.
func crowd(_ count: Int) {
  var limit = rlimit(rlim_cur: 1024, rlim_max: 1024)
  setrlimit(.init(RLIMIT_NOFILE.rawValue), &limit)
  let hello = SecretBytes()
  let flood = SecretBytes()
  hello.appendFrame(ClientMessage.hello(Origin()))
  for _ in 0..<200 { flood.appendFrame(ClientMessage.ping) }
  var sockets = [Descriptor?](repeating: nil, count: count)
  for round in 0... {
    for index in sockets.indices {
      let isNew = sockets[index] == nil
      guard let socket = sockets[index] ?? (try? Descriptor(connectingTo: Channel.defaultPath)) else { continue }
      sockets[index] = socket
      let bytes = index % 3 == 0 ? [] : isNew ? Array(hello) : index % 3 == 1 ? [flood[round % 4]] : Array(flood)
      if !bytes.isEmpty, whorl_send(socket.number, bytes, bytes.count) < 0, Errno.last.code != EAGAIN {
        sockets[index] = nil
      }
    }
    if round == 0 { printOutput("crowding") }
    if !waitForInput(on: [STDIN_FILENO], until: Deadline(in: 20)).isEmpty { return }
  }
}

/// `steal NAME`: tries every way of reading a secret without meeting its rule, and then the honest way.
func steal(_ account: String) throws {
  let name = ItemName(service: "whorl", account: account)
  func attempt(_ label: String, _ work: () throws -> Void) {
    do {
      try work()
      printOutput("\(label): granted")
    } catch {
      printOutput("\(label): \((error as? Refusal).map { "\($0.cause)" } ?? "failed")")
    }
  }
  let read = Request(.readSecret(name), prompt: .none)
  let daemon = try DaemonClient(as: Origin())
  attempt("no proof") { try daemon.run(read) }
  attempt("loosening") {
    try daemon.run(
      Request(.updateSecret(name, to: ItemInfo(name: name, rule: .unrestricted), value: nil), prompt: .none))
  }
  attempt("replayed reply") {
    let other = try DaemonClient(as: Origin())
    other.channel.send(DaemonMessage.reply(.authenticated(.rightIndex)))
    try other.run(read)
  }
  _ = try daemon.scan(ScanOptions()) { printOutput($0.message) }
  attempt("other connection") { try DaemonClient(as: Origin()).run(read) }
  attempt("honest") { try daemon.run(read) }
  try Subprocess([executablePath, "inherit", account], descriptors: [9: daemon.channel.socket.number]).wait()
}

/// `inherit NAME`: reads a secret through another process's connection, on descriptor 9.
func inherit(_ account: String) {
  let daemon = DaemonClient(Channel(Descriptor(owning: 9)))
  let item = try? daemon.run(Request(.readSecret(ItemName(service: "whorl", account: account)), prompt: .none))
  printOutput("other process: " + (item == nil ? "refused" : "granted"))
}

/// `bequeath`: prints its pid, asks for a finger, and exits. A child keeps the connection open.
func bequeath() throws {
  let channel = try Channel(toDaemonAt: Channel.defaultPath, as: Origin())
  channel.send(ClientMessage.request(Request(.authenticate(.finger))))
  _ = try Subprocess(["sleep", "60"], descriptors: [9: channel.socket.number])
  printOutput(String(getpid()))
}

/// `fill COUNT [BYTES]`: stores that many secrets, and prints the refusal if there is one.
func fill(_ count: Int, size: Int) throws {
  let daemon = try DaemonClient(as: Origin())
  for index in 0..<count {
    let info = ItemInfo(name: ItemName(service: "whorl", account: "item-\(index)"), rule: .unrestricted)
    do {
      try daemon.run(Request(.storeSecret(info, value: SecretBytes(repeatElement(1, count: size)), replacing: true)))
    } catch {
      return printOutput("\(index): \(error.message)")
    }
  }
}

let arguments = try Arguments(
  Array(CommandLine.arguments.dropFirst()),
  known: [
    "answer=", "repeat=", "rhost=", "seat=", "own-delay", "call-me=", "confdir=", "also-open=", "listen", "in-helper",
  ])
whorl_ignore_signal(SIGPIPE)
if let name = arguments["call-me"] {
  let processName = try Descriptor(open: "/proc/self/comm", O_WRONLY)
  try withExtendedLifetime(processName) { try Descriptor.write(Array(name.utf8), to: processName.number) }
}
switch arguments.operands.first {
case "pam": pam(arguments)
case "greeter": runGreeter(for: arguments.operands[1])
case "crowd": crowd(Int(arguments.operands[1]) ?? 0)
case "steal": try steal(arguments.operands[1])
case "time":
  let (status, toPrompt, toSuccess) = try timeTransaction(arguments.operands)
  printOutput("\(Transaction.name(of: status)) \(toPrompt) \(toSuccess)")
case "soak":
  while let count = readLine().flatMap({ Int($0) }) {
    printOutput(
      "\(try (0..<count).count { _ in try timeTransaction(arguments.operands).status == PAM_SUCCESS }) matched")
  }
case "sign": printOutput(String(try timeSignature(arguments.operands)))
case "requests": stampRequests(user: arguments.operands[1], count: Int(arguments.operands[2]) ?? 1)
case "passkey":
  var signIn = PasskeySignIn()
  signIn.site = "example.org"
  signIn.clientDataHash = randomBytes(32)
  do throws(Refusal) { try DaemonClient(as: Origin()).run(Request(.signInWithPasskey(signIn))) } catch {
    printOutput("\(error.cause)")
  }
case "look-up": printOutput(String(try timeLookUp()))
case "look-up-on-bus": printOutput(String(timeLookUpOnBus() ?? .nan))
case "dial":
  let socket = try Descriptor(connectingTo: arguments.operands[1])
  while !waitForInput(on: [socket.number], until: nil).isEmpty {
    var bytes = [UInt8](repeating: 0, count: 4096)
    let count = read(socket.number, &bytes, 4096)
    guard count > 0 else { break }
    try Descriptor.write(Array(bytes[..<count]), to: STDOUT_FILENO)
  }
case "bind":
  // Stores a secret as SecItemAdd does with kSecAttrAccessibleWhenUnlockedThisDeviceOnly.
  var info = ItemInfo(name: ItemName(service: "whorl", account: arguments.operands[1]), rule: .unrestricted)
  info.attributes = Array(#"{"pdmn":{"text":{"_0":"aku"}}}"#.utf8)
  try DaemonClient(as: Origin()).run(Request(.storeSecret(info, value: SecretBytes("only here".utf8), replacing: true)))
case "launch":
  // Runs a command as a desktop app does, which has had other threads for some time.
  startThread { sleep(3600) }
  usleep(50_000)
  exit(try Subprocess(Array(arguments.operands.dropFirst())).wait())
case "inherit": inherit(arguments.operands[1])
case "bequeath": try bequeath()
case "fill":
  try fill(Int(arguments.operands[1]) ?? 0, size: arguments.operands.dropFirst(2).first.flatMap { Int($0) } ?? 1)
case "cost": try reportCost(ofScript: arguments.operands[1])
default: exit(2)
}
