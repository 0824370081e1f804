import WhorlWire

/// Returns the name if it is safe as the name of a folder. A colon marks the data of a deleted account.
package func validUserName(_ name: String) throws(Refusal) -> String {
  let bytes = name.utf8
  guard (1...255).contains(bytes.count), bytes.first != UInt8(ascii: "."),
    !bytes.contains(where: { $0 == UInt8(ascii: "/") || $0 == UInt8(ascii: ":") || $0 < 0x20 || $0 == 0x7F })
  else { throw Refusal(.invalidUserName, name.printable(limit: 64)) }
  return name
}

/// Which account the data under a name belongs to.
package enum OwnerRecord: Equatable, Sendable {
  case owned(uid: UInt32)
  /// userdel has removed the account, whose data is set aside under `asideName`.
  case deleted(uid: UInt32?, asideName: String)
  /// Data is being copied here from another name.
  case incoming(from: String)
  /// All of the data has been copied to another name. What is left here is about to be removed.
  case copied(to: String)
  case damaged
}
