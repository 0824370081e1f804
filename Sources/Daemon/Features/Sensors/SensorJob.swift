import WhorlCore
import WhorlSystem
import WhorlWire

/// The operations on the readers themselves, and their rules.
@Daemon final class SensorJob: Job {
  enum Operation {
    case list(lookingInside: Bool)
    /// fprintd's `Claim`.
    case claim
    case tidy(reader: String, SensorTidying)
  }

  private let operation: Operation
  private let sensors: Sensors

  init(_ operation: Operation, _ sensors: Sensors) {
    self.operation = operation
    self.sensors = sensors
  }

  var label: Label {
    switch operation {
    case .list: .unlogged("list readers")
    case .claim: .unlogged("claim reader")
    case .tidy(let reader, let tidying): Label("\(tidying) sensor", of: reader)
    }
  }

  var needs: Needs {
    var needs = Needs(callers: .any, usesStoredData: false, reader: .inspection)
    switch operation {
    case .list: needs.polkitActions = []
    case .claim:
      needs.prints = .all
      needs.polkitActions = [.verify, .enroll]
    case .tidy: needs = Needs(callers: .root, usesStoredData: false)
    }
    return needs
  }

  func requirement(under policy: Policy) -> Requirement {
    if case .claim = operation { policy.claimOfReader } else { policy.noProof }
  }

  func perform(_ grant: consuming Grant, in exchange: Exchange) async throws(Refusal) -> Reply {
    await sensors.readers.waitForFirstSearch()
    switch operation {
    case .list(let lookingInside):
      let lidIsShut = exchange.facts.latest.lidIsInTheWay
      return .readers(await sensors.reports(for: grant.caller, lookingInside: lookingInside, lidIsShut: lidIsShut))
    case .claim: try await sensors.openIfScanCouldStart(for: exchange)
    case .tidy(let readerID, let tidying): try await sensors.tidy(readerID, tidying, under: grant)
    }
    return .done
  }
}
