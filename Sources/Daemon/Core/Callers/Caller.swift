import WhorlSettings
import WhorlSystem
import WhorlWire

/// Who is asking, and for which user. `CallerIdentifier` makes it once, from what the kernel says.
package struct Caller: Sendable {
  /// Whose rules apply. `bus` is fprintd's interface. Whorl's own interface on the bus counts as the socket.
  package enum Door: Sendable { case socket, bus }

  /// The process whose location decides whether the user is at the reader, and what the client said about that
  /// location.
  package struct LocationHints: Sendable {
    /// The caller, or the polkit agent that it works for.
    package var pid: Int32
    package var looksRemote = false
    /// Its prompt is on its terminal, so nobody is attending while it is a background job.
    package var promptsOnTerminal = false
    /// Its prompt is in a window.
    package var isGraphical = false
    /// Where a root host says that it is logging someone in.
    package var claimedSeat = ""
    /// The process that the caller says it is asking for.
    package var servedProcess: Int32?

    package init(pid: Int32) { self.pid = pid }
  }

  /// A handle on the process that connected. Many facts are looked up by its pid, which the kernel can give to another
  /// process once this one has ended. So those facts count only if the process is still alive after the lookup.
  package enum Hold: Sendable {
    case held(HeldProcess)
    /// The process had ended before it could be held.
    case lost
    /// The process is outside the daemon's PID namespace, and has no pid by which anything could be looked up.
    case noPID

    package init(_ process: HeldProcess?, of peer: Peer) {
      self = peer.pid > 0 ? process.map(Self.held) ?? .lost : .noPID
    }

    var hasEnded: Bool {
      switch self {
      case .held(let process): process.hasEnded
      case .lost: true
      case .noPID: false
      }
    }
  }

  package let door: Door
  /// The account that the request is about.
  package let user: String
  /// Nil if there is no such account. Only fprintd's interface allows that.
  package let uid: UInt32?
  package let peer: Peer
  var hold = Hold.noPID
  /// The user who ran the process. For a setuid program that is its real uid; `UInt32.max` if it cannot be told.
  package let invoker: UInt32
  /// The full path of the process's executable.
  package let program: String
  /// The PAM service; empty for the CLI and the library.
  package let service: String
  package let kind: HostKind
  /// For `whorl lock-screen`, the PAM services of the locker that it would open.
  package var lockerServices: [String] = []
  /// On Whorl's own interface, the Flatpak that the caller is confined in.
  package internal(set) var flatpakID: String?
  package private(set) var locationHints: LocationHints

  package init(
    door: Door, user: String, uid: UInt32?, peer: Peer, invoker: UInt32, program: String, service: String,
    kind: HostKind, locationHints: LocationHints
  ) {
    self.door = door
    self.user = user
    self.uid = uid
    self.peer = peer
    self.invoker = invoker
    self.program = program
    self.service = service
    self.kind = kind
    self.locationHints = locationHints
  }

  var hasEnded: Bool { hold.hasEnded }

  /// The same for all runs of one program, also across an upgrade.
  package var executable: String { withoutDeletedMark(program) }

  var fileName: String { Executable(pid: peer.pid, path: program).fileName }

  /// A copy of this caller with the location hints of the process that it is asking on behalf of; nil if there is none.
  var inPlaceOfServedProcess: Caller? {
    guard let pid = locationHints.servedProcess else { return nil }
    var served = self
    served.locationHints = LocationHints(pid: pid)
    return served
  }

  /// Root itself, and never a setuid program that somebody else ran.
  package var isRoot: Bool { peer.uid == 0 && invoker == 0 }

  /// A setuid program, such as su, that one user has run to become another.
  var isRunByAnotherUser: Bool { peer.uid == 0 && invoker != 0 && invoker != uid }

  /// An unprivileged PAM host that Whorl does not know, asking about its own user. Most such hosts are lockers.
  var mayBeUnknownLocker: Bool { door == .socket && kind == .other && peer.uid != 0 && peer.uid == uid }

  /// True for a PAM host whose kind Whorl cannot tell. It may be a locker, or a server that checks a remote user's
  /// password. A process that names the service of sudo, su or polkit without running as root is one too, since the
  /// real programs run as root.
  var isUnknownHost: Bool { kind == .other || (peer.uid != 0 && (kind == .elevation || kind == .polkit)) }

  /// login, or a display manager's helper.
  var isLoginHost: Bool {
    invoker == 0 && !kind.yieldsToLockScreen && (kind == .login || !locationHints.claimedSeat.isEmpty)
  }
}

/// One connection on the socket, or one claim on the bus. Its requests can share proofs.
@Daemon package final class Client {
  package let caller: Caller
  /// Set on the bus, where polkit decides who may ask.
  let polkit: (any PolkitAuthority)?
  /// polkit has let this client act for another user. Like fprintd, Whorl asks that once for each claim.
  var mayActForOtherUser = false
  /// Looked up as the client connects, for its first request. Later ones look again.
  var account: Account?
  let proofScope = Proof.Scope.client(newIdentifier())

  init(_ caller: Caller, account: Account?, polkit: (any PolkitAuthority)? = nil) {
    self.caller = caller
    self.account = account
    self.polkit = polkit
  }
}
