import WhorlCLI
import WhorlClient
import WhorlWire

/// The findings of `whorl doctor`.
@MainActor final class ProblemsPage: Page {
  let title = tr("Problems")
  let iconName = "dialog-warning-symbolic"
  let groups = [RowGroup(tr("What Whorl has found"), whenEmpty: tr("Nothing is wrong."))]

  func reload() {
    groups[0].load(
      { Doctor(asking: Result { () throws(Refusal) in try DaemonClient(as: Origin()) }).findings },
      { findings in findings.map { Row($0.problem, $0.names + [tr("See: %1", $0.link), tr("Fix: %1", $0.fix)]) } })
  }
}
