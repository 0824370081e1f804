import PAMApplication
import WhorlCSystem
import WhorlClient
import WhorlSystem
import WhorlWire

/// `time USER READER TOUCH PAUSE [SERVICE [LEAD]]`: one transaction, in which the host itself sends the file TOUCH to the virtual
/// reader, PAUSE milliseconds after the invitation. It returns the milliseconds before the invitation, and those after
/// the touch. With LEAD, the reader reports a finger that many milliseconds before the touch's result.
func timeTransaction(_ operands: [String]) throws -> (status: Int32, toPrompt: Double, toSuccess: Double) {
  let touch = try Files.read(operands[3]) ?? []
  var invited: ContinuousClock.Instant?
  var touched: ContinuousClock.Instant?
  var reader: Descriptor?
  let start = ContinuousClock.now
  let status = Transaction(service: operands.dropFirst(5).first ?? "gdm-fingerprint", user: operands[1]) { _ in
    guard invited == nil else { return nil }
    invited = .now
    usleep((UInt32(operands[4]) ?? 0) * 1000)
    if let lead = operands.dropFirst(6).first.flatMap(UInt32.init) {
      reader = try? Descriptor(connectingTo: operands[2])
      try? Descriptor.write(Array("FINGER 1".utf8), to: reader?.number ?? -1)
      usleep(lead * 1000)
    }
    touched = .now
    reader = try? Descriptor(connectingTo: operands[2])
    var rest = touch[...]
    while let socket = reader?.number, !rest.isEmpty, !waitForInput(on: [socket], until: nil, events: POLLOUT).isEmpty {
      let sent = whorl_send(socket, Array(rest), rest.count)
      rest = sent < 0 ? [] : rest.dropFirst(sent)
    }
    return nil
  }?.authenticate()
  let end = ContinuousClock.now
  return withExtendedLifetime(reader) {
    (status ?? -1, ((invited ?? end) - start).seconds * 1000, (end - (touched ?? end)).seconds * 1000)
  }
}

/// `look-up`: the milliseconds that connecting and reading one secret take.
func timeLookUp() throws -> Double {
  try ContinuousClock().measure {
    _ = try DaemonClient(as: Origin()).run(Request(.readSecret(ItemName(service: "whorl", account: "item-0"))))
  }.seconds * 1000
}

/// `sign AGENT READER PAUSE`: has the agent sign with its first key, and touches the virtual reader PAUSE milliseconds
/// later. Returns the milliseconds from the touch to the signature.
func timeSignature(_ operands: [String]) throws -> Double {
  let agent = try Descriptor(connectingTo: operands[1])
  func send(_ message: WireWriter) throws {
    try Descriptor.write(Array(WireWriter().put(message.bytes).bytes), to: agent.number)
  }
  func receive(expecting code: UInt8) throws -> WireReader {
    _ = waitForInput(on: [agent.number], until: nil)
    let frame = SecretBytes()
    frame.append(upTo: 4096) { read(agent.number, $0, 4096) }
    var reader = WireReader(frame, 4..<max(frame.count, 4))
    guard try reader.tag() == code else { throw WireError.unknownValue }
    return reader
  }
  try send(WireWriter().tag(11))
  var list = try receive(expecting: 12)
  _ = try list.next() as UInt32
  try send(WireWriter().tag(13).put(try list.next() as [UInt8]).put("data").put(UInt32(0)))
  usleep((UInt32(operands[3]) ?? 0) * 1000)
  return try ContinuousClock().measure {
    let reader = try Descriptor(connectingTo: operands[2])
    try Descriptor.write(Array("SCAN alice".utf8), to: reader.number)
    _ = try withExtendedLifetime(reader) { try receive(expecting: 14) }
  }.seconds * 1000
}

/// `requests USER COUNT`: that many successful transactions, 2 s apart. It prints the moment of each request and of each
/// match, in microseconds. After a failure it asks again in 250 ms, as some lockers do.
func stampRequests(user: String, count: Int) {
  func stamp(_ event: String) {
    var now = timespec()
    clock_gettime(CLOCK_MONOTONIC, &now)
    printOutput("\(event) \(now.tv_sec * 1_000_000 + now.tv_nsec / 1000)")
  }
  for number in 0..<count {
    if number > 0 { sleep(2) }
    stamp("request")
    var transaction = Transaction(service: "gdm-fingerprint", user: user) { _ in nil }
    while transaction?.authenticate() != 0 {
      usleep(250_000)
      transaction = Transaction(service: "gdm-fingerprint", user: user) { _ in nil }
    }
    stamp("match")
    withExtendedLifetime(transaction) {}
  }
}

/// `cost SCRIPT`: runs the script, and prints its processor time in milliseconds and its peak memory in kilobytes.
func reportCost(ofScript script: String) throws {
  let status = try Subprocess(["sh", "-c", script]).wait()
  guard status == 0 else { exit(status) }
  var usage = rusage()
  getrusage(.init(RUSAGE_CHILDREN.rawValue), &usage)
  let times = [usage.ru_utime, usage.ru_stime].map { Double($0.tv_sec) * 1000 + Double($0.tv_usec) / 1000 }
  printOutput("\(times[0] + times[1]) \(usage.ru_maxrss)")
}
