import WhorlWire

/// OpenSSH's name for P-256 keys and their signatures.
package let sshKeyType = "ecdsa-sha2-nistp256"

/// An ECDSA signature, and the forms in which other programs want it.
package struct Signature: Sendable {
  /// r and s, in 32 bytes each.
  package let raw: [UInt8]

  package init(raw: some Sequence<UInt8>) { self.raw = Array(raw) }

  /// X9.62's form, which OpenSSL, Apple and WebAuthn use: a sequence of the two integers.
  package var der: [UInt8] {
    let body: [UInt8] = integers.flatMap { (integer: [UInt8]) in [0x02, UInt8(integer.count)] + integer }
    return [0x30, UInt8(body.count)] + body
  }

  /// RFC 5656's form.
  package var ssh: [UInt8] {
    let numbers = WireWriter()
    for integer in integers { numbers.put(integer) }
    return Array(WireWriter().put(sshKeyType).put(numbers.bytes).bytes)
  }

  /// r and s as DER and SSH both write them: in the fewest bytes that leave the sign bit clear.
  private var integers: [[UInt8]] {
    [raw.prefix(32), raw.suffix(32)].map { number in
      let digits = Array(number.drop { $0 == 0 })
      return digits.first ?? 0x80 >= 0x80 ? [0] + digits : digits
    }
  }
}

extension KeyInfo {
  /// The public key in RFC 5656's form. `WireWriter` can write it, because SSH encodes strings as Whorl's own protocol
  /// does.
  package var sshPublicKey: [UInt8] { Array(WireWriter().put(sshKeyType).put("nistp256").put(publicKey).bytes) }

  /// A line for authorized_keys.
  package func authorizedKeysLine() throws(Refusal) -> String {
    [sshKeyType, try base64(sshPublicKey), name].joined(separator: " ")
  }
}
