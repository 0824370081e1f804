import Rig
import Testing
import WhorlCore

/// Checks the scheduler against a model of the readers and the requests. The model acts only on the
/// scheduler's commands.
struct SchedulerTests {
  private struct World {
    enum Operation: Equatable {
      case opening
      case running(request: Int, wasInterrupted: Bool)

      var request: Int? { if case .running(let request, _) = self { request } else { nil } }
    }

    var scheduler = ReaderScheduler()
    var plugged: Set<Int> = []
    var open: Set<Int> = []
    var closing: Set<Int> = []
    var claimed: Set<Int> = []
    /// The operation that is running on each reader.
    var operations: [Int: Operation] = [:]
    var isAsleep = false
    /// The open requests, oldest first.
    var requests: [(id: Int, priority: ReaderScheduler.Priority)] = []
    var choices: [Int: [Int]] = [:]

    /// The request that should have the readers: housekeeping first, then the newest scan, then a lift watch.
    var rightful: Int? {
      let able = requests.filter { !isAsleep && !plugged.isDisjoint(with: choices[$0.id] ?? []) }
      return (able.first { $0.priority == .housekeeping } ?? able.last { $0.priority == .scan } ?? able.first)?.id
    }

    @discardableResult mutating func send(_ event: ReaderScheduler.Event) throws -> [ReaderScheduler.Command] {
      let commands = scheduler.handle(event)
      for command in commands { try perform(command) }
      // A match counts only for the rightful request, and never again once that has been interrupted.
      for reader in open {
        if case .running(let request, wasInterrupted: false) = operations[reader] {
          try #require(scheduler.listener(on: reader) == request && rightful == request && wanted.contains(reader))
        } else {
          try #require(scheduler.listener(on: reader) == nil)
        }
      }
      try #require(Set(operations.values.compactMap(\.request)).count <= 1)
      return commands
    }

    var wanted: Set<Int> { plugged.intersection(rightful.flatMap { choices[$0] } ?? []) }

    private mutating func perform(_ command: ReaderScheduler.Command) throws {
      switch command {
      case .open(let reader, let request):
        try #require(operations[reader] == nil && !open.union(closing).contains(reader) && request == rightful)
        operations[reader] = .opening
      case .start(let request, let reader):
        try #require(operations[reader] == nil && open.contains(reader) && request == rightful)
        operations[reader] = .running(request: request, wasInterrupted: false)
      case .interrupt(let reader):
        guard case .running(let request, wasInterrupted: false) = operations[reader] else {
          throw RigError("an interrupt with nothing to interrupt")
        }
        operations[reader] = .running(request: request, wasInterrupted: true)
      case .close(let reader):
        try #require(open.remove(reader) != nil && operations[reader] == nil)
        closing.insert(reader)
      case .displace(let request, let winner): try #require(winner == rightful && request != winner)
      case .distrustNextTouch: break
      }
    }

    /// Lets a driver answer. A scan ends only if `endsScan` or if it has been interrupted.
    mutating func answer(_ reader: Int, fails: Bool = false, endsScan: Bool = false) throws {
      switch operations[reader] {
      case .opening:
        operations[reader] = nil
        if !fails { open.insert(reader) }
        try send(.opened(reader, succeeded: !fails))
      case .running(_, let wasInterrupted) where wasInterrupted || endsScan:
        operations[reader] = nil
        try send(.finished(reader, reopen: fails))
      default: break
      }
    }

    mutating func finishClosing(_ reader: Int) throws { if closing.remove(reader) != nil { try send(.closed(reader)) } }

    /// Lets the drivers answer. Then checks that the rightful request listens on all its readers, and that no reader is
    /// open without a reason.
    mutating func settle() throws {
      for _ in 0..<4 {
        for reader in operations.keys.sorted() { try answer(reader) }
        for reader in closing.sorted() { try finishClosing(reader) }
      }
      try #require(scheduler.listener == rightful)
      try #require(wanted.allSatisfy { scheduler.listener(on: $0) == rightful })
      try #require(open.isSubset(of: wanted.union(isAsleep ? [] : claimed.intersection(plugged))))
      try #require(scheduler.isAllClosed == open.isEmpty)
    }

    mutating func touch(_ reader: Int) throws {
      guard let toucher = operations[reader]?.request else { return }
      let distrusting = try send(.touched(reader))
      guard requests.contains(where: { $0.id == toucher && $0.priority == .scan }) else { return }
      try #require(distrusting == requests.filter { $0.id != toucher }.map { .distrustNextTouch($0.id) })
    }
  }

  @Test(arguments: 0..<rounds(60, long: 5000))
  func `over any history of requests, touches, sleep and unplugging, only the rightful request listens`(seed: Int)
    throws
  {
    var random = Seeded(seed)
    var world = World()
    var everPlugged: [Int] = []
    for step in 0..<300 {
      let reader = everPlugged.isEmpty ? -1 : random.pick(Array(everPlugged.suffix(3)))
      switch random.below(16) {
      case 0 where world.plugged.count < 2:
        everPlugged.append(step)
        world.plugged.insert(step)
        try world.send(.plugged(step))
      case 1 where random.below(2) == 0 && world.plugged.remove(reader) != nil: try world.send(.unplugged(reader))
      case 2 where world.isAsleep || random.below(3) == 0:
        world.isAsleep.toggle()
        try world.send(world.isAsleep ? .sleep : .wake)
      case 3 where world.claimed.remove(reader) != nil: try world.send(.released(reader))
      case 3 where world.plugged.contains(reader):
        world.claimed.insert(reader)
        try world.send(.claimed(reader))
      case 4, 5:
        let priority = random.pick([ReaderScheduler.Priority.scan, .scan, .scan, .housekeeping, .liftWatch])
        world.requests.append((step, priority))
        try world.send(.requestAdded(step, priority))
      case 6 where !world.requests.isEmpty, 7 where !world.requests.isEmpty:
        let ended = world.requests.remove(at: random.below(world.requests.count))
        try world.send(.requestEnded(ended.id))
      case 8, 9:
        for request in world.requests where world.choices[request.id] == nil || random.below(4) == 0 {
          world.choices[request.id] = everPlugged.suffix(3).filter { _ in random.below(3) > 0 }
        }
        try world.send(.assessed(world.choices))
      case 10, 11: try world.answer(reader, fails: random.below(5) == 0, endsScan: true)
      case 12: try world.finishClosing(reader)
      case 13: try world.touch(reader)
      default: try world.settle()
      }
    }
  }

  @Test func `a claimed reader stays open between scans, and closes for sleep`() throws {
    var world = World()
    world.plugged = [1]
    world.claimed = [1]
    world.requests = [(7, .scan)]
    for event in [.plugged(1), .claimed(1), .requestAdded(7, .scan)] as [ReaderScheduler.Event] {
      try world.send(event)
    }
    world.choices = [7: [1]]
    try world.send(.assessed(world.choices))
    try world.settle()
    world.requests = []
    try world.send(.requestEnded(7))
    try world.settle()
    #expect(world.open == [1])
    world.isAsleep = true
    #expect(try world.send(.sleep) == [.close(1)])
  }
}
