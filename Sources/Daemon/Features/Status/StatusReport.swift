import WhorlCore
import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// `whorl status`, and the library's availability.
@Daemon struct StatusReport {
  let core: CoreParts

  private var configuration: Configuration { core.configuration }

  func report(under grant: borrowing Grant, from finder: FactFinder) async -> Status {
    var status = Status()
    status.user = grant.caller.user
    if !finder.latest.usableFingers.isEmpty {
      status.domainState = (try? await core.prints.store.enrolmentToken(of: status.user)) ?? []
    }
    await core.relayChecks.waitForCheck(of: status.user, atMost: .milliseconds(300))
    if !finder.latest.usableFingers.isEmpty { await finder.waitForAccountCheck(atMost: .seconds(1)) }
    finder.checkReader()
    status.biometrics = (try? finder.requirement())?.readerObstacle

    let facts = finder.latest
    status.biometricsOrPasscode = facts.hasPassword ? nil : Refusal(.passcodeNotSet)
    status.reader = finder.readers.first?.info.name
    status.fingers = Finger.allCases.filter { finger in facts.usableFingers.contains { $0.finger == finger } }
    status.missesLeft = facts.user.lockout.missesLeft(under: facts.settings)
    status.busProblem = configuration.busProblem()
    status.warnings = warnings(given: facts)
    return status
  }

  private func warnings(given facts: Facts) -> [String] {
    var warnings = Array((configuration.problems + settingsWithNoEffect).prefix(20))
    switch facts.fingers {
    case .success(let fingers): warnings += fingers.compactMap { $0.problem?.message }.prefix(20)
    case .failure(let refusal): if facts.ownershipConflict == nil { warnings.append(refusal.message) }
    }
    if !facts.user.lockout.acceptsRelay(at: facts.now) {
      warnings.append(tr("For now, passwords typed at other prompts do not lift the lock. Run: whorl unlock"))
    }
    return warnings
  }

  /// Warnings for settings that name a reader or a PAM service which is not there. The settings stay in force, since it
  /// may appear later, as a dock's reader does.
  private var settingsWithNoEffect: [String] {
    let settings = configuration.settings
    var warnings: [String] = []
    if let wanted = settings.preferredReader, !core.readers.all.contains(where: { $0.info.isNamed(wanted) }) {
      warnings.append(tr("The setting “reader = %1” matches no reader that is plugged in. See: whorl reader", wanted))
    }
    for service in settings.modes.keys.sorted().prefix(100) where !core.adapters.pamFolders.hasService(service) {
      let isReported = configuration.problems.contains { $0.words.contains("“mode.\(service)”") }
      guard !HostKind.serviceNames.contains(service), !isReported else { continue }
      let advice =
        service.likelyMeaning(among: HostKind.serviceNames).map { tr("Did you mean “mode.%1”?", $0) }
        ?? tr("Give each service a line of its own. See: ls /etc/pam.d")
      warnings.append(tr("The setting “mode.%1” names no PAM service.", service) + " " + advice)
    }
    return warnings
  }
}
