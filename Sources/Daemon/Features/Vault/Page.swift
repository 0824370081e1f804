import WhorlCore
import WhorlSystem
import WhorlWire

/// A part of a listing.
package struct Page<Entry: Sendable>: Sendable {
  package var entries: [Entry]
  /// The cursor for the next page; nil after the last.
  package var next: String?

  package init(_ entries: [Entry] = [], next: String? = nil) {
    self.entries = entries
    self.next = next
  }
}

extension Page {
  /// Fetches page after page, and holds only one at a time.
  @Daemon static func forEachEntry(
    of fetch: (_ cursor: String) async throws(Refusal) -> Page, _ body: (Entry) async throws(Refusal) -> Void
  ) async throws(Refusal) {
    var cursor: String? = ""
    while let after = cursor {
      let page = try await fetch(after)
      for entry in page.entries { try await body(entry) }
      cursor = page.next
    }
  }
}
