import Foundation
import Rig
import WhorlGLib
import WhorlSystem

// `make picture`: runs real sudo in tmux, on the simulated reader, and writes what the screen showed as an animated SVG.
// It also saves a picture of the sheet in the file that its argument names.

try takeSheetPicture(to: CommandLine.arguments.last ?? "")

let laptop = try Laptop(nil)
let sandbox = laptop.sandbox
var frames: [(screen: [String], caption: String)] = []

@MainActor func capture(when text: String, caption: String) throws {
  var screen = ""
  try eventually("“\(text)” on the screen") {
    screen = try sandbox.must("tmux -S ~/tmux capture-pane -p", as: "alice")
    return screen.contains(text)
  }
  frames.append((screen.lines, caption))
}

try sandbox.must(
  "PS1='$ ' tmux -S ~/tmux new-session -d -x 64 -y 6 sh; tmux -S ~/tmux send-keys 'sudo id' Enter", as: "alice")
try capture(when: invitation, caption: "One prompt takes a finger or the password.")
try sandbox.must("whorl sim miss")
try capture(when: "No match", caption: "A wrong finger touches the simulated reader.")
try sandbox.must("whorl sim match")
try capture(when: "uid=0", caption: "The right one gets in.")

printOutput(
  #"<svg xmlns="http://www.w3.org/2000/svg" width="620" height="160" font-family="monospace" font-size="15">"#)
printOutput(##"<rect width="620" height="160" rx="8" fill="#1d1f21"/>"##)
for (number, frame) in frames.enumerated() {
  // Only the first frame starts opaque, so that it is the one shown by a viewer that does not animate.
  let values = frames.indices.map { $0 == number ? "1" : "0" }.joined(separator: ";")
  printOutput(##"<g opacity="\##(number == 0 ? 1 : 0)" fill="#e8e8e8">"##)
  printOutput(
    #"<animate attributeName="opacity" values="\#(values)" calcMode="discrete" dur="9s" repeatCount="indefinite"/>"#)
  for (row, line) in frame.screen.enumerated() where !line.isEmpty {
    printOutput(#"<text x="16" y="\#(28 + 20 * row)" xml:space="preserve">\#(line.escapedForMarkup)</text>"#)
  }
  printOutput(##"<text x="16" y="144" fill="#8abeb7" font-family="sans-serif">\##(frame.caption)</text></g>"##)
}
printOutput("</svg>")
