import WhorlCAdwaita
import WhorlCSystem
import WhorlGLib
import WhorlWire

/// A field for one answer.
///
/// GTK gives the text of any field, even a password's, to every client of the accessibility bus. So a secret field shows
/// GTK only an asterisk for each character, and keeps the characters itself.
@MainActor package final class TextField {
  package let widget: Object
  private let isSecret: Bool
  private var secret = SecretBytes()
  private var isInsertingAsterisks = false

  package init(isSecret: Bool) {
    self.isSecret = isSecret
    widget = Object(isSecret ? gtk_password_entry_get_type() : gtk_entry_get_type())
    let inner = Object(retaining: gtk_editable_get_delegate(widget.opaque))
    // A password that is pasted often ends in a newline.
    inner.set("truncate-multiline", true)
    guard isSecret else { return }
    // Every edit passes through the signals of the field's inner widget. These handlers are connected before GTK's own.
    inner.handle("insert-text") { [weak self] arguments in
      self?.insert(arguments)
      return false
    }
    inner.handle("delete-text") { [weak self] arguments in
      self?.replace(from: arguments[0].integer, to: arguments[1].integer, with: [])
      return false
    }
  }

  package var isEmpty: Bool { gtk_editable_get_text(widget.opaque)?.pointee ?? 0 == 0 }

  package func clear() {
    widget.set("text", "")
    secret = SecretBytes()
  }

  /// Takes what has been typed, and leaves the field empty.
  package func takeText() -> SecretBytes {
    let text = isSecret ? SecretBytes(secret) : SecretBytes(String(glib: gtk_editable_get_text(widget.opaque)).utf8)
    clear()
    return text
  }

  /// `arguments` are the text, its length in bytes or -1, and a pointer to the position.
  private func insert(_ arguments: [GValue]) {
    guard !isInsertingAsterisks, let text = arguments[0].cString,
      let position = arguments[2].address?.assumingMemoryBound(to: Int32.self)
    else { return }
    let bytes = UnsafeRawBufferPointer(
      start: text, count: arguments[1].integer < 0 ? strlen(text) : arguments[1].integer)
    replace(from: Int(position.pointee), to: Int(position.pointee), with: bytes)

    let inner = gtk_editable_get_delegate(widget.opaque)
    isInsertingAsterisks = true
    gtk_editable_insert_text(inner, String(repeating: "*", count: bytes.count(where: \.startsCharacter)), -1, position)
    isInsertingAsterisks = false
    g_signal_stop_emission_by_name(UnsafeMutableRawPointer(inner), "insert-text")
  }

  /// Positions count characters, as GTK's do. A negative one stands for the end.
  private func replace(from start: Int, to end: Int, with bytes: some Collection<UInt8>) {
    let starts = secret.indices.filter { secret[$0].startsCharacter }
    let offsets = [start, end].map { starts.indices.contains($0) ? starts[$0] : secret.endIndex }.sorted()
    let edited = SecretBytes(secret[..<offsets[0]])
    edited.append(contentsOf: bytes)
    edited.append(contentsOf: secret[offsets[1]...])
    secret = edited
  }
}

extension UInt8 {
  /// False for the later bytes of a character in UTF-8.
  fileprivate var startsCharacter: Bool { self & 0xC0 != 0x80 }
}
