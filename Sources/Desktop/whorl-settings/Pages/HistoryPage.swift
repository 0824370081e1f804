import WhorlClient
import WhorlSheetModel
import WhorlSystem
import WhorlWire

@MainActor final class HistoryPage: Page {
  let title = tr("History")
  let iconName = "document-open-recent-symbolic"
  let groups = [RowGroup(tr("Recent approvals and refusals"), whenEmpty: tr("Nothing yet."))]

  func reload() {
    groups[0].load(Self.entriesWithApps) { entries in
      entries.map { entry, app in Row(entry.sentence, [app, entry.verdict, localTime(entry.time, format: "%x %R")]) }
    }
  }

  /// Looks each program's name up once, since that reads every desktop entry.
  @Sendable private nonisolated static func entriesWithApps() throws -> [(HistoryEntry, app: String)] {
    var names: [[String?]: String] = [:]
    return try connectToDaemon().history().map { entry in
      let purpose = entry.purpose
      guard !purpose.isFromUnknownProgram else { return (entry, "") }
      let key = [purpose.program, purpose.flatpakID, String(purpose.isInstalled)]
      let name = names[key] ?? App(behind: purpose).name
      names[key] = name
      return (entry, name)
    }
  }
}
