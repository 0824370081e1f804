import WhorlBus
import WhorlCore
import WhorlSystem
import WhorlWire

/// One method call on a device. polkit can take minutes to answer, so each method checks the claim again afterwards.
@Daemon struct DeviceCall {
  private typealias Failure = Fprint.Failure

  let call: BusCall
  let peer: BusPeer
  let device: BusDevice

  private var core: DaemonCore { device.manager.core }
  private var bus: Bus { device.manager.bus }
  private var sender: String { call.message.sender }
  private var argument: String { call.message.arguments[0].text ?? "" }

  func run() async throws(BusError) -> [BusValue] {
    switch call.message.member {
    case "ListEnrolledFingers": return [.strings(try await listFingers())]
    case "Claim": try await claim()
    case "Release": try await release()
    case "VerifyStart": try await startVerifying()
    case "EnrollStart": try await startEnrolling()
    case "VerifyStop": try await stop(.verifying)
    case "EnrollStop": try await stop(.enrolling)
    case "DeleteEnrolledFingers": try await deleteWithoutClaim()
    case "DeleteEnrolledFingers2": try await delete(nil, under: try ownClaim())
    case "DeleteEnrolledFinger":
      let claim = try ownClaim()
      try await delete(try await fingerToChange(under: claim), under: claim)
    default: throw Failure.internal("Unknown method")
    }
    return []
  }

  // MARK: Requests

  /// Identifies the caller of a method whose argument is a user's name.
  private func identifyCaller() async throws(BusError) -> Client {
    let polkit = Polkit.Subject(sender: sender, polkit: device.manager.polkit)
    do {
      return try await core.callers.identify(onBus: peer.credentials, hold: peer.hold, as: argument, polkit: polkit)
    } catch {
      throw Failure.permissionDenied(error.message)
    }
  }

  /// Asks polkit about a request. Returns the request's exchange, not yet run, or throws if polkit refuses.
  private func permitted(
    _ request: Request, from client: Client, onAllReaders: Bool = false,
    send: @escaping @Daemon (Event) -> Void = { _ in }
  ) async throws(BusError) -> Exchange {
    let readerID = onAllReaders ? nil : device.info.id
    let exchange = core.requests.makeExchange(for: request, from: client, on: readerID, send: send)
    do { try await core.requests.askPolkit(about: exchange) } catch {
      throw Failure.permissionDenied("Not authorized: " + error.detail)
    }
    return exchange
  }

  private static let noSuchFinger = Failure.invalidFingerName("There is no such finger")

  /// The finger that the argument names. If it names none, a refusal by polkit still comes first, as with fprintd.
  private func fingerToChange(under claim: Claim) async throws(BusError) -> Finger {
    if let finger = Finger(name: argument) { return finger }
    _ = try await permitted(Request(.deleteFingers(nil)), from: claim.client)
    throw Self.noSuchFinger
  }

  // MARK: Claims

  private func ownClaim() throws(BusError) -> Claim {
    guard device.claim?.isImplicit != true, let claim = try ownClaimIfAny() else {
      throw Failure.claimDevice("The reader has not been claimed")
    }
    return claim
  }

  /// Nil if the device is free. Throws if it is another client's.
  private func ownClaimIfAny() throws(BusError) -> Claim? {
    try requireNotClosing()
    guard let claim = device.claim else { return nil }
    guard claim.sender == sender, claim.activity != .claiming, claim.activity != .releasing else {
      throw Failure.alreadyInUse("Another client has claimed the reader")
    }
    return claim
  }

  /// Throws unless `claim` is still the device's claim and has no call in progress. A later claim will not do, since it
  /// could be for another user than the one that polkit was asked about.
  private func requireIdle(_ claim: Claim) throws(BusError) {
    guard try ownClaimIfAny() === claim else { throw Failure.claimDevice("The claim has changed") }
    guard claim.activity == .none else { throw Failure.alreadyInUse("The reader is busy with an earlier call") }
  }

  private func requireNotClosing() throws(BusError) {
    if device.isClosing { throw Failure.alreadyInUse("The reader is being released") }
  }

  private func requireUnclaimed() throws(BusError) {
    try requireNotClosing()
    if device.claim != nil { throw Failure.alreadyInUse("The reader has been claimed already") }
  }

  private func claim() async throws(BusError) {
    try requireUnclaimed()
    let opening = try await permitted(Request(.claimReader), from: try await identifyCaller())
    try requireUnclaimed()
    let claim = Claim(by: sender, as: opening.client)
    device.begin(claim)
    claim.clientWatch = bus.watchOwner(of: sender) { [weak device] owner in
      if owner.isEmpty, let device { Loop.spawn { await Self.end(claim, of: device) } }
    }
    do throws(BusError) {
      // Near sleep, let the claim succeed even if the reader does not open. Lockers claim it as the machine falls
      // asleep, when it cannot be opened, and their first scan will open it.
      if case .failure(let refusal) = await core.requests.run(opening), !core.seat.isNearSleep {
        throw Failure.internal(refusal.message)
      }
      // Check that the client is still on the bus, since it may have left before `watchOwner` began.
      guard try await bus.call(.bus, "NameHasOwner", [.string(sender)])[0].isTrue else {
        throw Failure.internal("Gone")
      }
    } catch {
      await Self.end(claim, of: device)
      throw error
    }
    if claim.activity == .claiming { claim.activity = .none }
  }

  private func release() async throws(BusError) {
    let claim = try ownClaim()
    guard claim.activity != .deleting else {
      // As with fprintd, the call fails, the deletion goes on, and the claim ends.
      Loop.spawn { await Self.end(claim, of: device) }
      throw Failure.internal("The reader cannot be closed before the deletion has ended")
    }
    let isUnplugged = device.reader == nil && !core.seat.isNearSleep
    await Self.end(claim, of: device)
    if isUnplugged { throw Failure.internal(Refusal(.noReader).message) }
    device.isClosing = true
    defer { device.isClosing = false }
    if let reader = device.reader, let failure = await core.readers.resultOfClosing(reader) {
      throw Failure.internal(failure.message)
    }
  }

  private static func end(_ claim: Claim, of device: BusDevice) async {
    claim.abandon()
    await claim.stop()
    device.end(claim)
  }

  // MARK: Scans

  private func startVerifying() async throws(BusError) {
    let claim = try ownClaim()
    var options = ScanOptions()
    options.tries = 1
    options.waits = true
    options.finger = Finger(name: argument)
    var hasMissed = false
    // For "any" finger, listen on all readers: a locker claims only one device, but its user touches the
    // nearest reader.
    let request = Request(.authenticate(.finger), scan: options)
    let exchange = try await permitted(request, from: claim.client, onAllReaders: options.finger == nil) { event in
      if case .progress(.miss) = event { hasMissed = true }
      relay(event, as: "Verify", to: claim)
    }
    try requireIdle(claim)
    guard options.finger != nil || ["any", ""].contains(argument) else { throw Self.noSuchFinger }
    let expected: Finger?
    do { expected = try await core.requests.preflight.expectedFinger(in: exchange, on: device.info) } catch {
      // Answer NoEnrolledPrints whatever the cause. Every client takes that error to mean "use the password", and none
      // asks again in a loop.
      throw Failure.noEnrolledPrints(error.message)
    }
    try requireIdle(claim)

    claim.activity = .verifying
    // Reply before emitting any signal, because pam_fprintd drops signals that come before the reply.
    call.reply()
    device.emit("VerifyFingerSelected", .string(expected?.name ?? "any"))
    claim.start(exchange, with: core.requests) { result in
      switch result {
      case .success(.authenticated(let finger?)):
        device.emit("VerifyFingerMatched", .string(finger.name))
        report("Verify", "match", done: true)
      case .success: report("Verify", "unknown-error", done: true)
      case .failure(let refusal):
        report("Verify", hasMissed ? "no-match" : Fprint.verifyStatus(for: refusal), done: true)
      }
    }
  }

  private func startEnrolling() async throws(BusError) {
    let claim = try ownClaim()
    let finger = try await fingerToChange(under: claim)
    let exchange = try await permitted(Request(.enroll(finger)), from: claim.client) { event in
      relay(event, as: "Enroll", to: claim)
    }
    try requireIdle(claim)
    claim.activity = .enrolling
    call.reply()
    claim.start(exchange, with: core.requests) { result in
      let refusal: Refusal? = if case .failure(let refusal) = result { refusal } else { nil }
      report("Enroll", Fprint.enrollStatus(for: refusal), done: true)
    }
  }

  private func relay(_ event: Event, as kind: String, to claim: Claim) {
    guard case .progress(let progress) = event else { return }
    switch progress {
    case .ready: claim.isListening = true
    case .paused: claim.isListening = false
    case .hint(let hint): report(kind, Fprint.status(for: hint), done: false)
    case .stage(let done, let total): if done < total { report(kind, "stage-passed", done: false) }
    case .miss: break
    }
    device.announceChanges()
  }

  private func report(_ kind: String, _ status: String, done: Bool) {
    device.emit(kind + "Status", .string(kind.lowercased() + "-" + status), .bool(done))
  }

  private func stop(_ activity: Claim.Activity) async throws(BusError) {
    let claim = try ownClaim()
    guard claim.activity != .none else { throw Failure.noActionInProgress("There is nothing to stop") }
    guard claim.activity == activity else { throw Failure.alreadyInUse("The reader is busy with another call") }
    claim.activity = .stopping
    await claim.stop()
    if claim.activity == .stopping { claim.activity = .none }
  }

  // MARK: Prints

  private func listFingers() async throws(BusError) -> [String] {
    let exchange = try await permitted(Request(.listFingers), from: try await identifyCaller())
    guard case .success(.fingers(let fingers)) = await core.requests.run(exchange), !fingers.isEmpty else {
      throw Failure.noEnrolledPrints("No finger is enrolled")
    }
    return fingers.map(\.name)
  }

  private func deleteWithoutClaim() async throws(BusError) {
    _ = try ownClaimIfAny()
    let deletion = try await permitted(Request(.deleteFingers(nil)), from: try await identifyCaller())
    if let claim = try ownClaimIfAny() { return try await run(deletion, under: claim) }
    let claim = Claim(by: sender, as: deletion.client, isImplicit: true)
    device.begin(claim)
    defer { device.end(claim) }
    try await run(deletion, under: claim)
  }

  private func delete(_ finger: Finger?, under claim: Claim) async throws(BusError) {
    try await run(try await permitted(Request(.deleteFingers(finger)), from: claim.client), under: claim)
  }

  private func run(_ deletion: Exchange, under claim: Claim) async throws(BusError) {
    try requireIdle(claim)
    claim.activity = .deleting
    defer { if claim.activity == .deleting { claim.activity = .none } }
    var result = Result<Reply, Refusal>.failure(Refusal(.appCancel))
    claim.start(deletion, with: core.requests) { result = $0 }
    await claim.waitForResult()
    switch result {
    case .success(.deleted(let leftOnSensor?)): throw Failure.printsNotDeletedFromDevice(leftOnSensor.message)
    case .success: return
    case .failure(let refusal):
      throw (refusal.cause == .storageFailure ? Failure.printsNotDeleted : .noEnrolledPrints)(refusal.message)
    }
  }
}
