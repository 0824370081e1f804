import WhorlCSystem
import WhorlSystem
import WhorlWire

/// Connects the virtual security key to one user's whorl-agent at a time. Both directions carry reports of 64 bytes,
/// and nothing else.
struct Relay {
  private struct Agent {
    let uid: UInt32
    let socket: Descriptor
  }

  private static let mostAbsentUsers = 256

  private let listener: Descriptor
  private let seat: Seat
  /// The connected agents of users who are not at the seat: one for each user, the oldest first. Nothing is read from
  /// them.
  private var agentsOfAbsentUsers: [Agent] = []
  /// The agent of the user at the seat, and its device. The device exists only while that agent is served, so it
  /// disappears when the user leaves the seat, and every open handle to it stops working.
  private var served: (agent: Agent, device: HIDDevice)?
  private var partialReport: [UInt8] = []

  init(listener: Descriptor) throws(FileError) {
    self.listener = listener
    whorl_set_nonblocking(listener.number)
    seat = try Seat()
  }

  mutating func serveNextEvent() throws(FileError) {
    let others = served.map { [$0.agent.socket.number, $0.device.descriptor] } ?? []
    let ready = waitForInput(on: [seat.descriptor, listener.number] + others, until: nil)
    // Handle a change of the seat first, so that no report is passed to a user who has just left it.
    if ready.contains(seat.descriptor), served?.agent.uid != seat.readActiveUser() { served = nil }
    if let (agent, device) = served {
      if ready.contains(device.descriptor), let report = device.receive() {
        // Send without blocking. If the agent is not reading, the report is lost, as it would be with a busy device.
        whorl_send(agent.socket.number, report, report.count)
      }
      if ready.contains(agent.socket.number) { passReport(from: agent, to: device) }
    }
    if ready.contains(listener.number) { accept() }
    if served == nil { try serveActiveUser() }
  }

  private mutating func passReport(from agent: Agent, to device: HIDDevice) {
    var bytes = [UInt8](repeating: 0, count: HIDDevice.reportSize - partialReport.count)
    let count = whorl_receive(agent.socket.number, &bytes, bytes.count)
    guard count > 0 else {
      served = nil
      return
    }
    partialReport += bytes.prefix(count)
    guard partialReport.count == HIDDevice.reportSize else { return }
    device.send(partialReport)
    partialReport = []
  }

  /// Accepts an agent's connection. If that user has an agent connected already, the first one stays and the new one is
  /// turned away.
  private mutating func accept() {
    guard let number = try? Errno.check({ whorl_accept(listener.number) }) else { return }
    let socket = Descriptor(owning: number)
    let hungUp = waitForInput(on: agentsOfAbsentUsers.map(\.socket.number), until: Deadline(in: 0), events: POLLHUP)
    agentsOfAbsentUsers.removeAll { hungUp.contains($0.socket.number) }
    guard let uid = Peer(ofSocket: number)?.uid, uid != served?.agent.uid,
      !agentsOfAbsentUsers.contains(where: { $0.uid == uid })
    else { return }
    agentsOfAbsentUsers = agentsOfAbsentUsers.suffix(Self.mostAbsentUsers - 1) + [Agent(uid: uid, socket: socket)]
  }

  private mutating func serveActiveUser() throws(FileError) {
    guard let uid = seat.readActiveUser(), let index = agentsOfAbsentUsers.firstIndex(where: { $0.uid == uid }) else {
      return
    }
    served = (agentsOfAbsentUsers.remove(at: index), try HIDDevice())
    partialReport = []
  }
}
