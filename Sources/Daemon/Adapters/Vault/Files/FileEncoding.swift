import WhorlCore
import WhorlFeatures
import WhorlWire

// How descriptions are encoded in the vault's files, format version 1. The code here lists each field itself, and uses
// only the protocol's integers and strings, so that the protocol's records can change without changing a file.

extension StoredItem {
  package init(fileDescription: SecretBytes, value: SecretBytes?) throws(WireError) {
    var fields = WireReader(fileDescription)
    let name = ItemName(service: try fields.next(), account: try fields.next(), variant: "")
    let rule = AccessRule(fingers: try fields.next(), passcode: try fields.next(), needsBoth: try fields.next())
    self.init(info: ItemInfo(name: name, rule: rule), value: value)
    info.attributes = try fields.next()
    info.created = try fields.next()
    info.modified = try fields.next()
    // One byte is unused.
    _ = try fields.tag()
    enrolment = try fields.next()
    // A description that Whorl 0.1 wrote ends here.
    guard !fields.isAtEnd else { return }
    info.name.variant = try fields.next() as String
    info.sequence = try fields.next()
    // A description that Whorl 0.2 wrote ends here.
    guard !fields.isAtEnd else { return }
    anchor = try fields.next()
    valueSince = try fields.next()
    deleted = try fields.next()
  }

  package var fileDescription: SecretBytes {
    let writer = WireWriter().put(info.name.service).put(info.name.account)
    writer.put(info.rule.fingers).put(info.rule.passcode).put(info.rule.needsBoth)
    writer.put(info.attributes).put(info.created).put(info.modified).tag(0).put(enrolment)
    return writer.put(info.name.variant ?? "").put(info.sequence).put(anchor).put(valueSince).put(deleted).bytes
  }
}

extension CodeRecord {
  init(fileDescription: SecretBytes, key: SecretBytes) throws(WireError) {
    var fields = WireReader(fileDescription)
    self.init(key: key, lastStep: try fields.next())
    failures = try fields.next()
    lastGuess = Instant(text: try fields.next())
  }

  var fileDescription: SecretBytes { WireWriter().put(lastStep).put(failures).put(lastGuess?.text ?? "").bytes }
}

extension KeptPassword {
  init(fileDescription: SecretBytes, password: SecretBytes) throws(WireError) {
    var fields = WireReader(fileDescription)
    self.init(password, hash: try fields.next(), trustedPrints: try fields.next())
  }

  var fileDescription: SecretBytes { WireWriter().put(hash).put(trustedPrints).bytes }
}
