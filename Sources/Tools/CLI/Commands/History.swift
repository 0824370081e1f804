import WhorlClient
import WhorlSystem
import WhorlWire

extension Command {
  static var history: Command {
    Command(
      name: "history", summary: tr("Show what your finger and password have approved lately, and what was refused."),
      options: [.user, .json]
    ) { call in
      let entries = try call.connect().history().reversed()
      let rows = entries.map {
        [
          localTime($0.time, format: "%F %T"), withoutDeletedMark($0.purpose.program).printable(), $0.sentence,
          $0.verdict,
        ]
      }
      call.report(.object(["history": .array(entries.map(describe))]), columns(rows))
    }
  }

  private static func describe(_ entry: HistoryEntry) -> JSON {
    let purpose = entry.purpose
    let factors = [(Factors.finger, "finger"), (.passcode, "passcode"), (.code, "code")]
    return .object([
      "time": .number(Int(entry.time)), "program": .string(purpose.program), "flatpak": .optional(purpose.flatpakID),
      "service": .string(entry.service), "operation": .string("\(purpose.action)"), "object": .string(purpose.object),
      "claim": .string(purpose.claim), "text": .string(entry.sentence),
      "outcome": .string("\(entry.refusal?.outcome ?? .success)"),
      "cause": .optional(entry.refusal.map { "\($0.cause)" }),
      "factors": .strings(factors.filter { entry.factors.contains($0.0) }.map(\.1)), "misses": .number(entry.misses),
      "count": .number(entry.count),
    ])
  }
}
