import WhorlCGLib
import WhorlCSystem
import WhorlWire

/// Unicode normalisation for passwords, since “é” can be typed as one character or as two, depending on the keyboard.
/// Bytes that are not UTF-8 stay as they are.
extension SecretBytes {
  /// Unicode's form NFC.
  package var composed: SecretBytes { normalized(G_NORMALIZE_NFC) }
  /// Unicode's form NFD.
  package var decomposed: SecretBytes { normalized(G_NORMALIZE_NFD) }

  private func normalized(_ mode: GNormalizeMode) -> SecretBytes {
    // Give GLib only valid UTF-8 that is not plain ASCII. Nothing else could change, and GLib does not wipe its working
    // memory.
    guard contains(where: { $0 >= 0x80 }), withCString({ g_utf8_validate($0, gssize(count), nil) }) != 0,
      let text = withCString({ g_utf8_normalize($0, gssize(count), mode) })
    else { return self }
    defer {
      explicit_bzero(text, strlen(text))
      g_free(text)
    }
    return SecretBytes(UnsafeRawBufferPointer(start: text, count: strlen(text)))
  }
}
