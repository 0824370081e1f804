import WhorlCGLib

// Digests and Base64 from GLib, for programs that link GLib anyway. libcrypto has them too, but loading it would cost
// each such program megabytes of memory.

package func sha256(_ bytes: [UInt8]) -> [UInt8] {
  let checksum = g_checksum_new(G_CHECKSUM_SHA256)
  defer { g_checksum_free(checksum) }
  g_checksum_update(checksum, bytes, gssize(bytes.count))
  var digest = [UInt8](repeating: 0, count: 32)
  var size = gsize(digest.count)
  g_checksum_get_digest(checksum, &digest, &size)
  return digest
}

package func hmacSHA1(of bytes: [UInt8], key: [UInt8]) -> [UInt8] {
  let hmac = g_hmac_new(G_CHECKSUM_SHA1, key, gsize(key.count))
  defer { g_hmac_unref(hmac) }
  g_hmac_update(hmac, bytes, gssize(bytes.count))
  var digest = [UInt8](repeating: 0, count: 20)
  var size = gsize(digest.count)
  g_hmac_get_digest(hmac, &digest, &size)
  return digest
}

extension [UInt8] {
  /// Characters that are no part of Base64 are passed over.
  package init(base64 text: String) {
    var size: gsize = 0
    let bytes = g_base64_decode(text, &size)
    defer { g_free(bytes) }
    self.init(UnsafeBufferPointer(start: bytes, count: Int(size)))
  }

  package var base64Text: String {
    let text = g_base64_encode(self, gsize(count))
    defer { g_free(text) }
    return String(glib: text)
  }
}

extension String {
  /// The text with `<`, `&` and the like escaped, so that a program which renders markup shows it literally.
  package var escapedForMarkup: String {
    let text = g_markup_escape_text(self, -1)
    defer { g_free(text) }
    return String(glib: text)
  }
}
