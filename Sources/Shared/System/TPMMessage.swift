import WhorlWire

/// Which of the TPM's storage keys to work under.
package enum TPMParent: Sendable, Hashable, WireValue {
  /// The best storage key that this TPM offers.
  case forNewObjects
  /// The owner hierarchy's primary key, which Whorl 0.1 and 0.2 used.
  case ownersPrimary
  /// The key with this anchor. An anchor is the bytes by which an earlier `open` identified its storage key.
  case named([UInt8])

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .forNewObjects
    case 2: self = .ownersPrimary
    case 3: self = .named(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .forNewObjects: writer.tag(1)
    case .ownersPrimary: writer.tag(2)
    case .named(let anchor): writer.tag(3).put(anchor)
    }
  }
}

/// What whorld asks of whorl-tpm, one request after another. The first is `open`.
package enum TPMRequest: Sendable, Message {
  /// Opens a storage key, from its saved form if that is still good. The results are the key's anchor, and the form to
  /// save. The request is refused with `tpmCleared` if there is no such key.
  case open(TPMParent, saved: [UInt8])
  /// Seals a secret to the TPM. The one result is the sealed form.
  case seal(SecretBytes)
  case unseal([UInt8])
  /// Makes a key. The results are its private part and its public key. If a TPM made the key, it has encrypted the
  /// private part.
  case createKey
  /// Loads a key from its private part, for `useKey`. There is no result.
  case loadKey(SecretBytes)
  /// Uses the key that has been loaded. The one result is the signature or the shared secret.
  case useKey(KeyUse)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .open(try reader.next(), saved: try reader.next())
    case 2: self = .seal(try reader.next())
    case 3: self = .unseal(try reader.next())
    case 4: self = .createKey
    case 5: self = .loadKey(try reader.next())
    case 6: self = .useKey(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .open(let parent, let saved): writer.tag(1).put(parent).put(saved)
    case .seal(let secret): writer.tag(2).put(secret)
    case .unseal(let sealed): writer.tag(3).put(sealed)
    case .createKey: writer.tag(4)
    case .loadKey(let privatePart): writer.tag(5).put(privatePart)
    case .useKey(let use): writer.tag(6).put(use)
    }
  }
}

package enum TPMReply: Sendable, Message {
  case results([SecretBytes])
  case refused(Refusal)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .results(try reader.next())
    case 2: self = .refused(try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .results(let results): writer.tag(1).put(results)
    case .refused(let refusal): writer.tag(2).put(refusal)
    }
  }
}
