import Synchronization
import WhorlSystem

/// The agent's open requests. Only some are with the daemon at a time, and the others wait in the order of their arrival.
final class RequestQueue<Request: AnyObject & Sendable>: Sendable {
  private struct Entry {
    let request: Request
    let client: Int32?
    let admit: @Sendable () -> Void
    var isAdmitted = false
  }

  /// Each takes one of the user's limited connections to whorld, and some must be left for sudo and the lock screen.
  private static var mostAtOnce: Int { 24 }
  /// A server to which ssh forwards the agent can send requests at will, and must not crowd out other programs.
  private static var mostOfOneClient: Int { 8 }

  private let entries = Mutex<[Entry]>([])

  var all: [Request] { entries.withLock { $0.map(\.request) } }

  /// Calls `admit` when it is the request's turn. One with no `client`, such as a passkey's, never waits.
  func add(_ request: Request, from client: Int32?, admit: @escaping @Sendable () -> Void) {
    entries.withLock {
      $0.append(Entry(request: request, client: client, admit: admit))
      Self.admitNext(in: &$0)
    }
  }

  func remove(_ request: Request) {
    entries.withLock {
      $0.removeAll { $0.request === request }
      Self.admitNext(in: &$0)
    }
  }

  private static func admitNext(in entries: inout [Entry]) {
    var admitted = entries.filter(\.isAdmitted).map(\.client)
    for index in entries.indices where !entries[index].isAdmitted {
      let client = entries[index].client
      guard client == nil || (admitted.count < mostAtOnce && admitted.count { $0 == client } < mostOfOneClient) else {
        continue
      }
      admitted.append(client)
      entries[index].isAdmitted = true
      entries[index].admit()
    }
  }
}
