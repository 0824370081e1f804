/// A line above an open prompt, which can be rewritten while the prompt, the cursor and what was typed stay as they
/// are.
package struct StatusLine {
  private let terminal: Terminal
  private var exists = false

  package init(on terminal: Terminal) { self.terminal = terminal }

  package mutating func show(_ text: String) {
    guard terminal.understandsEscapes else { return terminal.write("\n" + text + "\n") }
    let save = "\u{1B}7"
    let restore = "\u{1B}8"
    let up = "\u{1B}[A"
    let down = "\u{1B}[B"
    let line = "\r\u{1B}[K" + terminal.fitting(text)
    // The first call has to insert the line. It moves the cursor down and up again, which scrolls if the prompt is on
    // the last row, and then pushes the prompt down a row.
    terminal.write(exists ? save + up + line + restore : "\u{1B}D" + up + save + "\u{1B}[L" + line + restore + down)
    exists = true
  }
}
