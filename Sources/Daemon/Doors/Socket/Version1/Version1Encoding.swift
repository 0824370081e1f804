import WhorlWire

extension Version1.Reply: OutgoingMessage {
  var version: UInt8 { 1 }

  func write(to writer: WireWriter) {
    switch self {
    case .pong: writer.tag(1)
    case .progress(let progress): writer.tag(2).progress(progress)
    case .verdict(.success(let finger)): writer.tag(3).tag(1).put(finger)
    case .verdict(.failure(let refusal)): writer.tag(3).tag(2).refusal(refusal)
    case .question(let question): writer.tag(4).put(question.style).put(question.text)
    case .screenLocked: writer.tag(5)
    case .done: writer.tag(6)
    case .refused(let refusal): writer.tag(7).refusal(refusal)
    case .plan(let plan):
      // This version has one mode, so a required finger gets the one that can match.
      writer.tag(8).put(plan.modeAfterPassword == .fingerOnly ? .fingerOnly : plan.mode).optionalRefusal(plan.obstacle)
      writer.put(plan.concernsUser).put(plan.wantsPassword).put(plan.acceptsRelay)
    case .status(let status):
      writer.tag(9).put(status.user).put(status.reader).put(status.fingers).put(status.missesLeft)
      writer.optionalRefusal(status.biometrics).optionalRefusal(status.biometricsOrPasscode)
      writer.put(status.domainState).put(status.busProblem).put(status.vaultKey).put(status.warnings)
    case .readers(let readers):
      writer.tag(10).put(readers.count)
      for reader in readers {
        writer.put(reader.id).put(reader.name).put(reader.canIdentify).put(reader.hasStorage)
        writer.put(reader.prints).put(reader.lost).put(reader.strays).optionalRefusal(reader.problem)
      }
    case .proofs(let factors): writer.tag(11).put(factors)
    case .item(let info, let value): writer.tag(12).itemInfo(info).put(value)
    case .items(let infos, let next):
      writer.tag(13).put(infos.count)
      for info in infos { writer.itemInfo(info) }
      writer.put(next)
    case .key(let key): writer.tag(14).put(key)
    }
  }
}

extension WireWriter {
  /// A client shows a cause that it does not know as "not supported", followed by the detail.
  @discardableResult fileprivate func refusal(_ refusal: Refusal) -> WireWriter {
    switch refusal.cause {
    case .settingsNotUTF8, .dueAfterChange, .settingNotUnderstood, .passwordExpired, .accountExpired, .accountLocked,
      .accountRefused:
      put(Cause.lockedOnRequest).put("")
    case .itemAmbiguous: put(Cause.badRequest).put(refusal.message)
    case .accountChanged, .accountLookupSlow: put(Cause.unsupported).put(refusal.message)
    default: put(refusal.cause).put(refusal.detail)
    }
  }

  @discardableResult fileprivate func optionalRefusal(_ value: Refusal?) -> WireWriter {
    guard let value else { return put(false) }
    return put(true).refusal(value)
  }

  fileprivate func progress(_ progress: Progress) {
    switch progress {
    case .ready(let finger, let swipe): tag(1).put(finger).put(swipe)
    case .hint(let hint): tag(2).put(hint)
    case .miss(let triesLeft): tag(3).put(triesLeft)
    case .paused(let reason): tag(4).refusal(reason)
    case .stage(let done, let total): tag(5).put(done).put(total)
    }
  }

  @discardableResult fileprivate func itemInfo(_ info: ItemInfo) -> WireWriter {
    put(info.name.service).put(info.name.account)
    put(info.rule.fingers).put(info.rule.passcode).put(info.rule.needsBoth)
    return put(info.attributes).put(info.created).put(info.modified).put(info.state)
  }
}
