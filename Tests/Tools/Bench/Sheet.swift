import Foundation
import Rig
import WhorlSystem

/// Measures from the start of a program until its window has the focus. For the sheet, the reader then listens too.
func measureSheet() throws {
  let laptop = try Laptop(.verifying)
  let session = try XSession(in: laptop.sandbox)
  try laptop.sandbox.installNotes()
  let scans = try session.start("exec whorl watch")
  var (empty, opened, listening): ([Double], [Double], [Double]) = ([], [], [])
  for _ in 0..<32 {
    var start = Date()
    func elapsed() -> Double { Date().timeIntervalSince(start) * 1000 }
    let window = try session.start("exec whorl-test-window").expect("ready")
    empty.append(elapsed())
    try window.finish()
    usleep(300_000)

    start = Date()
    let auth = try session.start("exec notes auth --reason Test")
    try eventually("the reader opening") { laptop.reader.isOpen }
    opened.append(elapsed())
    try scans.expect("Started:")
    listening.append(elapsed())
    try auth.signal(SIGTERM, to: "notes")
    try eventually("the sheet's exit") {
      try !laptop.sandbox.processes().contains("whorl-sheet") && !laptop.reader.isOpen
    }
    usleep(300_000)
  }
  let columns = [empty, opened, listening].map { Array($0.dropFirst(2)) }
  let ratio = percentile(columns[2], 0.5) / percentile(columns[0], 0.5)
  printOutput(
    "\n| Milliseconds: median (95th percentile) | An empty GTK window | The reader is open | The sheet is ready | ÷ |")
  printOutput("|---|---|---|---|---|")
  printOutput(
    "| " + (["From the program's start"] + columns.map(summary) + [format(ratio)]).joined(separator: " | ") + " |")
}
