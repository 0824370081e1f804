import WhorlAgent
import WhorlCFprint
import WhorlCLI
import WhorlCore
import WhorlFeatures
import WhorlGLib
import WhorlInspector
import WhorlPAMEditing
import WhorlPAMStacks
import WhorlPresence
import WhorlReaderProtocol
import WhorlReaders
import WhorlRecords
import WhorlSettings
import WhorlSocket
import WhorlStorage
import WhorlSystem
import WhorlVault
import WhorlWire

/// Every parser of untrusted bytes, each with the invariants of its result. libFuzzer and the seeded tests both
/// feed them.
package enum Parser: String, CaseIterable, Sendable {
  case request, reply, helper, options, settings, state, print, stack, archive, credential, agent, hosts,
    ctap, hid, tally, sockets, item, reader, history, desktop, program

  /// Parses `bytes`, and returns true if the parser's invariants hold.
  package func feed(_ bytes: [UInt8]) -> Bool {
    let text = String(decoding: bytes, as: UTF8.self)
    switch self {
    case .request: return Self.survivesRoundTrip(ClientMessage.self, bytes)
    case .helper:
      return Self.survivesRoundTrip(HelperMessage.self, bytes) && Self.survivesRoundTrip(TPMRequest.self, bytes)
        && Self.survivesRoundTrip(TPMReply.self, bytes) && Self.survivesRoundTrip(ReaderCommand.self, bytes)
        && Self.survivesRoundTrip(InspectionRequest.self, bytes) && Self.survivesRoundTrip(InspectionAnswer.self, bytes)
    case .reader: return Self.feedReaderReplies(bytes)
    case .history: return Self.feedHistory(bytes)
    case .desktop: return Self.feedDesktop(bytes)
    case .program: return Self.feedProgramCall(bytes) && Self.feedAssuan(bytes)
    case .agent: return Self.feedAgent(bytes)
    case .ctap: return Self.feedCTAP(bytes)
    case .hid: return Self.feedHID(bytes)
    case .hosts:
      let hosts = KnownHosts { HostNames.candidates(commandLine: text.words, configuration: text.lines) }
      guard let name = hosts.name(of: [1, 2, 3], in: text.lines) else { return true }
      return name == name.printable() && !name.hasPrefix("|")
    case .reply: return Self.survivesRoundTrip(DaemonMessage.self, bytes)
    case .options:
      let options = ModuleOptions(text.words)
      return options.tries > 0 && options.socket.utf8.first == 0x2F && options.reason == options.reason.printable()
    case .settings:
      let settings = SettingsFile(bytes, name: "fuzz").settings
      return (1...100).contains(settings.maxMisses) && settings.mode(for: passcodeService) == .off
    case .state:
      // Fuzzed input would almost never pass the checksum, so also try the input as the fields of a valid record.
      let fields = Dictionary(
        text.lines.map { (String($0.prefix { $0 != " " }), String($0.drop { $0 != " " }.dropFirst())) }
      ) { $1 }
      let record = StateRecord(kind: "lockout", fields)
      if let key = StoredKey(record), key.info.reuseSeconds > Limits.keyReuseSeconds { return false }
      if let wrapped = WrappedKey(record), WrappedKey(wrapped.record)?.record.bytes != wrapped.record.bytes {
        return false
      }
      var passkey = KeyInfo(name: "a", rule: .userPresence)
      passkey.attributes = StateRecord(kind: "passkey", fields).bytes
      _ = Passkey(StoredKey(info: passkey))
      let owner = OwnerRecord(bytes: StateRecord(kind: "account", fields).bytes)
      guard OwnerRecord(bytes: owner.bytes) == owner else { return false }
      let lines = bytes.split(separator: 0x0A).map { String(decoding: $0, as: UTF8.self).words }
      let portFields = lines.map { ($0.first ?? "boot", $0.dropFirst().joined(separator: " ")) }
      let ports = PortTrust(bytes: StateRecord(kind: "reader-ports", Dictionary(portFields) { $1 }).bytes)
      guard ports.flatMap({ PortTrust(bytes: $0.bytes) }) == ports else { return false }
      return [bytes, record.bytes].compactMap(Lockout.init(bytes:)).allSatisfy { lockout in
        var settings = Settings()
        settings.passwordEvery = .interval(.seconds(60))
        _ = lockout.obstacle(for: nil, under: settings, at: Instant(boot: "b", sinceBoot: .seconds(1), wall: 1))
        _ = lockout.acceptsRelay(at: Instant(boot: "b", sinceBoot: .seconds(1), wall: 1))
        return Lockout(bytes: lockout.bytes) == lockout
      }
    case .print:
      guard (try? PrintGuard.inspect(bytes)) != nil else { return true }
      // The first byte after the magic is the print's kind. Skip kind 3, which forks add and stock libfprint refuses.
      if bytes[3] == 3 { return true }
      guard let print = fp_print_deserialize(bytes, gsize(bytes.count), nil) else { return false }
      g_object_unref(UnsafeMutableRawPointer(print))
      return true
    case .archive: return Self.feedArchive(bytes)
    case .item:
      guard let item = try? StoredItem(fileDescription: SecretBytes(bytes), value: nil) else { return true }
      let written = item.fileDescription
      return (try? StoredItem(fileDescription: written, value: nil))?.fileDescription.elementsEqual(written) == true
    case .credential:
      let credential = GitCredential(SecretBytes(bytes))
      _ = credential.user(in: text)
      guard let account = credential.account else { return true }
      return account == account.printable(limit: .max) && credential.user(in: account) != nil
    case .stack: return Self.feedStack(Array(bytes.prefix(600)))
    case .tally:
      let faillock = Faillock(settings: text, arguments: ["deny=1"])
      return !faillock.locks(tally: bytes, isRoot: false, at: 1000) || bytes.count >= 64
    case .sockets: return !NetworkSockets.isServer(holding: ["7"], table: text) || bytes.contains(UInt8(ascii: "7"))
    }
  }

  private static func feedArchive(_ bytes: [UInt8]) -> Bool {
    // Fuzzed input would almost never pass the checksum, so also try the input with the right checksum appended.
    let checksum = Checksum()
    checksum.add(bytes)
    for file in [bytes, bytes + checksum.finish()] {
      let archive = try? ArchiveReader(size: file.count) { Array(file[$0]) }
      var isForged = false
      try? archive?.items(under: SecretBytes(randomBytes(32)))({ _ in isForged = true })
      if isForged { return false }
    }
    var isStable = true
    try? ArchiveReader.items(inFormat1: SecretBytes(bytes))({ item in
      var reader = WireReader(Archive.encode(item))
      if try Archive.decodeItem(from: &reader).info.name.identity != item.info.name.identity { isStable = false }
    })
    return isStable
  }

  private static func feedStack(_ bytes: [UInt8]) -> Bool {
    let file = PAMFile(bytes, at: "/nonexistent/fuzz")
    let stack = PAMStack(of: "fuzz", in: PAMFolders(paths: ["/nonexistent"], isDebian: true).replacing([file]))
    let placement = FingerPlacement(in: stack)
    _ = (stack.placementProblem, stack.opensKeyringAfterMatch, placement.modes(usual: .together))
    guard file.applying([]).bytes == bytes, !(placement.isOnlySecondFactor && placement.mayOpenByFingerAlone) else {
      return false
    }
    // An edit leaves every rule in its place, and changes no other rule's words.
    let edited = file.applying(file.rules.filter(\.isWhorl).map { .replace($0, control: nil, module: "pam_deny.so") })
    return file.problem != nil
      || edited.rules.map(\.spelling)
        == file.rules.map { $0.isWhorl ? $0.spelling.prefix(2) + ["pam_deny.so"] : $0.spelling }
  }

  /// Valid inputs, to mutate.
  package var samples: [[UInt8]] {
    let secret = SecretBytes("secret".utf8)
    let name = ItemName(service: "whorl", account: "key")
    let info = ItemInfo(name: name, rule: .userPresence)
    switch self {
    case .request:
      let operations: [WhorlWire.Operation] = [
        .authenticate(.finger), .relayPassword(secret), .enroll(.leftThumb), .passwordChanged(old: secret, new: secret),
        .restoreSecret(name, version: 1),
        .updateSecret(name, to: info, value: secret), .tidySensor(reader: "a/0", .prune),
        .registerPasskey(PasskeyRegistration()), .signInWithPasskey(PasskeySignIn()),
        .createKey(KeyInfo(name: "a", rule: .passcode)),
        .useKey(KeyRequest(name: "a", publicKey: [4], use: .sign(digest: Array(0..<32)))),
      ]
      let others: [ClientMessage] = [.hello(Origin(user: "alice")), .startScan(ScanOptions()), .answer(secret)]
      return (others + operations.map { .request(Request($0)) }).map(Self.frame)
    case .reply:
      let messages: [DaemonMessage] = [
        .reply(.authenticated(.rightIndex)), .event(.plan(Plan())), .reply(.status(Status())),
        .event(.progress(.paused(Refusal(.displaced, "sudo")))), .reply(.items([info], next: "a")),
        .reply(.readers([ReaderReport()])), .reply(.accounts([AccountReport()], next: nil)),
        .reply(.vault(VaultReport())), .event(.losses(Losses())),
        .reply(.deletedItems([DeletedItem(info, deleted: 1, version: 2)], next: nil)),
        .event(.question(Question(.hidden, "Password:"))),
        .event(
          .openDialog(user: "alice", steps: [.finger], Purpose(program: "git", pid: 2, action: .readSecret), token: 1)),
        .reply(.history([Self.historyEntry], next: nil)),
        .reply(.uses([UseReport(.keys, isOn: true, barredServices: ["su"])])),
      ]
      return messages.map(Self.frame) + [Self.frame(ConnectionRefusal(Refusal(.tooManyConnections, "64")))]
    case .helper:
      return [HelperMessage.user("alice"), .account("alice"), .secret(secret), .question(Question(.notice, "a"))].map(
        Self.frame)
        + [
          Self.frame(TPMRequest.open(.named([1]), saved: [2])),
          Self.frame(TPMRequest.useKey(.sign(digest: Array(0..<32)))), Self.frame(TPMReply.results([secret])),
          Self.frame(ReaderCommand.start(call: 1, reader: 1, .scan([PrintBytes([1])], identifying: true))),
          Self.frame(InspectionRequest(number: 1, .runsFileOfRoot(pid: 2, path: "/a"))),
          Self.frame(InspectionAnswer(number: 1)),
        ]
    case .reader: return Self.readerSamples
    case .history: return [Array("1\t1\t0\t1\t0\t2\t7\t0\t5\trelease secret\t\t/bin/a\tkey\t\tann\t\t\n".utf8)]
    case .desktop: return Self.desktopSamples
    case .program: return Self.programSamples
    case .agent: return Self.agentSamples
    case .ctap: return Self.ctapSamples
    case .hid: return Self.hidSamples
    case .hosts:
      let lines = "# note\n|1|a|b ssh-ed25519 AQID\n*.a,|b ssh-ed25519 AQID\n*.a,[b]:22\tssh-ed25519 AQID c\r\n"
      return [Array(lines.utf8)]
    case .options: return [Array("mode=finger-only max-tries=2 timeout=10s reason=x socket=/run/s debug".utf8)]
    case .settings:
      return [Array("max-misses = 3\npassword-every = 1d 12 hours\nmode.x = 'off' # y\npassword-after-boot: on".utf8)]
    case .state:
      return [
        Lockout().bytes,
        Array(
          "misses 2\nlock none\nrelay-failures 2\nlast-password b 10 20\nenrolled b 1 2\nuid 7\nset-aside-as a:deleted"
            .utf8),
        Array("name a\nrule 010100\nreuse 30\npublic 04\nprogram \nattributes \ncreated 1\nenrolment ".utf8),
        Array("salt \(String(repeating: "00", count: 16))\npasses 3\nmebibytes 64\nsealed 01\nstamp 7 a".utf8),
        Array("id 01\nsite 61\naccount 02\nname 62\ndisplay-name \nprotection 2\nsequence 1".utf8),
      ]
    case .print:
      return [
        Self.print(kind: 1, "<<'finger'>>"), Self.print(kind: 2, "<([([1, 2], [3, 4], [5, 6])],)>"),
        Self.print(kind: 3, "<<([byte 1, 2],)>>"), Self.print(kind: 3, "<([([byte 1, 2],)],)>"),
      ]
    case .archive:
      let chunk: [UInt8] = [0, 0, 0, 20] + Array(0..<20)
      return [
        [0, 0, 0, 1] + Archive.encode(WholeItem(info, value: secret)),
        Array("whorl export 2\n".utf8) + Array(0..<40) + chunk,
      ]
    case .item: return [Array(StoredItem(info: info, value: nil).fileDescription)]
    case .credential: return [Array("protocol=https\nhost=a.example:8\npath=b/c\nusername=d@e\npassword=f\n\n".utf8)]
    case .stack:
      let shared = "-auth [success=1 default=ignore] pam_whorl.so\nauth sufficient \\\n pam_unix.so # x\n@include y"
      return [shared, "auth required pam_unix.so [a\\]b]\nAUTH REQUISITE pam_fprintd.so\nauth substack z"].map {
        Array($0.utf8)
      }
    case .tally: return [Array("deny = 1\nunlock_time never\n".utf8) + [UInt8](repeating: 1, count: 128)]
    case .sockets: return [Array(" 0: 0100007F:170C 00000000:0000 0A 0:0 00:0 0 1000 0 7 1 0 100\n".utf8)]
    }
  }

  static func frame(_ message: some OutgoingMessage) -> [UInt8] {
    let bytes = SecretBytes()
    bytes.appendFrame(message)
    return Array(bytes)
  }

  /// True if the message in `bytes` is rejected, or is written back in a form that reads as the same message.
  static func survivesRoundTrip<Content: Message & Sendable>(_: Content.Type, _ bytes: [UInt8]) -> Bool {
    func parse(_ bytes: [UInt8]) -> Content? { do { return try SecretBytes(bytes).popFrame() } catch { return nil } }
    guard let message = parse(bytes) else { return true }
    return parse(frame(message)).map(frame) == frame(message)
  }

  private static func print(kind: Int, _ data: String) -> [UInt8] {
    let text = "(\(kind), 'driver', '0', false, byte 7, @ms 'alice', @ms nothing, 739000, @a{sv} {}, \(data))"
    let variant = g_variant_parse(nil, text, nil, nil, nil)
    defer { g_variant_unref(variant) }
    return Array("FP3".utf8)
      + UnsafeRawBufferPointer(start: g_variant_get_data(variant), count: Int(g_variant_get_size(variant)))
  }
}

private let chosen = environmentValue("WHORL_FUZZ_PARSER").flatMap(Parser.init)

/// libFuzzer calls this first. It puts the samples into the corpus.
@_cdecl("LLVMFuzzerInitialize") public func startFuzzing(_: OpaquePointer?, _: OpaquePointer?) -> Int32 {
  guard let chosen, let corpus = environmentValue("WHORL_FUZZ_CORPUS") else { abort() }
  for (index, sample) in chosen.samples.enumerated() {
    try? Files.write(sample, to: "\(corpus)/sample-\(index)", synced: false)
  }
  return 0
}

/// libFuzzer calls this with each input.
@_cdecl("LLVMFuzzerTestOneInput") public func fuzz(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
  if chosen?.feed(Array(UnsafeBufferPointer(start: start, count: count))) != true { abort() }
  return 0
}
