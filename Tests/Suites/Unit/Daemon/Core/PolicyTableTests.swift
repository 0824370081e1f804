import Testing
import WhorlCore
import WhorlSystem
import WhorlWire

/// Every kind of caller against every operation. Each asks about alice, who has proven nothing yet.
///
/// | Cell | The caller |
/// |---|---|
/// | `-` | is not permitted |
/// | `yes` | needs no proof |
/// | `F`, `P`, `F/P`, `F+P` | needs a finger, the password, either of them, or both |
/// | `!F` | would need a finger, and is not given the reader |
/// | `v`, `e`, `s` before a colon | first needs polkit's `verify`, `enroll` or `setusername`. `v/e` is either |
///
/// On the bus, polkit asks for the password before it allows `enroll`.
@Daemon struct PolicyTableTests {
  private static let callers: [(name: String, caller: Caller)] = [
    // The CLI or the library, run by alice, by bob and by root.
    ("alice", PolicyBench.caller()),
    ("bob", PolicyBench.caller(uid: 8)),
    ("root", PolicyBench.caller(uid: 0)),
    // A setuid program that bob has run, and that names no PAM service.
    ("suid", PolicyBench.caller(uid: 0, invoker: 8)),
    // PAM hosts: alice's sudo, bob's su, login, alice's locker, her host of no known kind, and Whorl's own password check.
    ("sudo", PolicyBench.caller(.elevation, uid: 0, invoker: 7)),
    ("su", PolicyBench.caller(.elevation, uid: 0, invoker: 8)),
    ("login", PolicyBench.caller(.login, uid: 0)),
    ("lock", PolicyBench.caller(.locker)),
    ("host", PolicyBench.caller(.other)),
    ("check", PolicyBench.caller(.passcodeCheck, uid: 0)),
    // Clients of fprintd's interface.
    ("bus", PolicyBench.caller(.other, at: .bus)),
    ("bus bob", PolicyBench.caller(.other, at: .bus, uid: 8)),
  ]

  private static let table = """
    operation            alice  bob  root  suid  sudo  su   login  lock  host  check  bus      bus bob
    authenticate         F      -    F     !F    F     !F   F      F     F     !F     v:F      vs:F
    relay a password     yes    -    yes   yes   yes   yes  yes    yes   yes   yes    -        -
    lock                 yes    -    yes   yes   yes   yes  yes    yes   yes   yes    -        -
    unlock               P      -    yes   P     P     P    yes    P     P     yes    -        -
    status               yes    -    yes   yes   yes   yes  yes    yes   yes   yes    -        -
    list problems        yes    -    yes   yes   yes   yes  yes    yes   yes   yes    -        -
    await screen lock    yes    -    yes   yes   yes   yes  yes    yes   yes   yes    -        -
    watch scans          yes    -    yes   -     -     -    -      -     -     -      -        -
    cancel a scan        yes    -    yes   -     -     -    -      -     -     -      -        -
    describe a dialog    yes    -    yes   -     -     -    -      -     -     -      -        -
    show a prompt        yes    -    yes   -     -     -    -      -     -     -      -        -
    list the history     yes    -    yes   -     -     -    -      -     -     -      -        -
    list uses            yes    -    yes   -     -     -    -      -     -     -      -        -
    switch a use off     yes    -    yes   -     -     -    -      -     -     -      -        -
    switch a use on      P      -    yes   -     -     -    -      -     -     -      -        -
    list fingers         yes    -    yes   yes   yes   yes  yes    yes   yes   yes    v:yes    vs:yes
    enroll               P      -    yes   P     P     P    yes    P     P     yes    e:yes    es:yes
    delete fingers       P      -    yes   P     P     P    yes    P     P     yes    e:yes    es:yes
    list readers         yes    -    yes   yes   yes   yes  yes    yes   yes   yes    yes      yes
    claim a reader       yes    -    yes   yes   yes   yes  yes    yes   yes   yes    v/e:yes  v/es:yes
    tidy a sensor        -      -    yes   -     -     -    yes    -     -     yes    -        -
    simulate             -      -    yes   -     -     -    yes    -     -     yes    -        -
    list secrets         yes    -    yes   -     -     -    -      -     -     -      -        -
    describe a secret    yes    -    yes   -     -     -    -      -     -     -      -        -
    read a secret        F/P    -    F/P   -     -     -    -      -     -     -      -        -
    replace a value      yes    -    yes   -     -     -    -      -     -     -      -        -
    replace a rule       F/P    -    F/P   -     -     -    -      -     -     -      -        -
    update a secret      F/P    -    F/P   -     -     -    -      -     -     -      -        -
    delete a secret      yes    -    yes   -     -     -    -      -     -     -      -        -
    delete if equal      yes    -    yes   -     -     -    -      -     -     -      -        -
    list deleted         yes    -    yes   -     -     -    -      -     -     -      -        -
    restore a secret     F/P    -    F/P   -     -     -    -      -     -     -      -        -
    purge deleted        P      -    P     -     -     -    -      -     -     -      -        -
    export               P      -    P     -     -     -    -      -     -     -      -        -
    export, with finger  F+P    -    F+P   -     -     -    -      -     -     -      -        -
    import               yes    -    yes   -     -     -    -      -     -     -      -        -
    describe the vault   yes    -    yes   -     -     -    -      -     -     -      -        -
    open the vault       yes    -    yes   -     -     -    -      -     -     -      -        -
    reset the vault      P      -    P     -     -     -    -      -     -     -      -        -
    recover a vault      yes    -    yes   -     -     -    -      -     -     -      -        -
    set a passphrase     P      -    P     -     -     -    -      -     -     -      -        -
    follow passwd        -      -    yes   yes   yes   yes  yes    -     -     yes    -        -
    list keys            yes    -    yes   -     -     -    -      -     -     -      -        -
    create a key         yes    -    yes   -     -     -    -      -     -     -      -        -
    sign with a key      F/P    -    F/P   -     -     -    -      -     -     -      -        -
    delete a key         P      -    P     -     -     -    -      -     -     -      -        -
    list passkeys        yes    -    yes   -     -     -    -      -     -     -      -        -
    delete passkeys      P      -    P     -     -     -    -      -     -     -      -        -
    register a passkey   F/P    -    F/P   -     -     -    -      -     -     -      -        -
    sign in              F/P    -    F/P   -     -     -    -      -     -     -      -        -
    probe for a passkey  yes    -    yes   -     -     -    -      -     -     -      -        -
    get agreement key    yes    -    yes   -     -     -    -      -     -     -      -        -
    check for codes      yes    -    yes   -     -     -    -      -     -     -      -        -
    set up codes         P      -    yes   -     -     -    -      -     -     -      -        -
    remove codes         P      -    yes   -     -     -    -      -     -     -      -        -
    describe keyring     yes    -    yes   -     -     -    -      -     -     -      -        -
    keep the password    P      -    P     -     -     -    -      -     -     -      -        -
    erase the password   yes    -    yes   -     -     -    -      -     -     -      -        -
    list accounts        -      -    yes   -     -     -    yes    -     -     yes    -        -
    move an account      -      -    yes   -     -     -    yes    -     -     yes    -        -
    delete an account    -      -    yes   -     -     -    yes    -     -     yes    -        -
    """

  @Test func `every caller needs what the table says for every operation`() async throws {
    var bench = try await PolicyBench()
    var rows = [["operation"] + Self.callers.map(\.name)]
    for (name, operation) in Self.operations {
      var row = [name]
      for (_, caller) in Self.callers { row.append(try await cell(for: operation, by: caller, on: &bench)) }
      rows.append(row)
    }
    let widths = rows[0].indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
    let lines = rows.map { row in
      zip(row, widths).map { $0 + String(repeating: " ", count: $1 - $0.count) }.joined(separator: "  ").trimmed
    }
    #expect(lines.count == Self.table.lines.count, "\n\(lines.joined(separator: "\n"))")
    for (actual, expected) in zip(lines, Self.table.lines) { #expect(actual == expected) }
  }

  @Test func `the table has a row for every operation of the protocol`() {
    // A record is its length in four bytes, and an operation begins with its tag.
    let tagsInTable = Self.operations.map { WireWriter().put($0.operation).bytes[4] }
    let tagsOfProtocol = (UInt8.min...UInt8.max).filter { tag in
      var reader = WireReader(SecretBytes([0, 0, 0, 1, tag]))
      do throws(WireError) { _ = try Operation(from: &reader) } catch .unknownValue { return false } catch {}
      return true
    }
    #expect(Set(tagsInTable) == Set(tagsOfProtocol))
  }

  /// Lets polkit allow whatever it is asked, and describes what is left.
  private func cell(for operation: Operation, by caller: Caller, on bench: inout PolicyBench) async throws -> String {
    bench.facts.polkitHasAllowed = []
    var asked = ""
    while true {
      switch try await bench.decide(operation, for: caller) {
      case .askPolkit(let actions):
        asked += actions.map { $0.rawValue.prefix(1) }.joined(separator: "/")
        bench.facts.polkitHasAllowed.formUnion(actions)
      case .refuse(let refusal): return refusal.cause == .notPermitted ? "-" : "\(refusal.cause)"
      case .require(let requirement): return (asked.isEmpty ? "" : asked + ":") + Self.describe(requirement)
      }
    }
  }

  private static func describe(_ requirement: Requirement) -> String {
    guard !requirement.isMet else { return "yes" }
    let letters: [(Factors, String)] = [(.finger, requirement.readerObstacle == nil ? "F" : "!F"), (.passcode, "P")]
    let alternatives = requirement.alternatives.map { factors in
      letters.filter { factors.contains($0.0) }.map(\.1).joined(separator: "+")
    }
    return alternatives.joined(separator: "/")
  }

  private static var operations: [(name: String, operation: Operation)] {
    let value = SecretBytes("value".utf8)
    let (secret, name) = (PolicyBench.secret, PolicyBench.secret.name)
    var registration = PasskeyRegistration()
    registration.site = "example.org"
    registration.clientDataHash = Array(0..<32)
    var signIn = PasskeySignIn()
    signIn.site = registration.site
    signIn.clientDataHash = registration.clientDataHash
    var probe = signIn
    probe.isSilent = true
    let signature = KeyRequest(name: PolicyBench.key.name, publicKey: [], use: .sign(digest: Array(0..<32)))
    return [
      ("authenticate", .authenticate(.finger)), ("relay a password", .relayPassword(value)),
      ("lock", .lock), ("unlock", .unlock),
      ("status", .status), ("list problems", .listProblems), ("await screen lock", .awaitScreenLock),
      ("watch scans", .watchScans), ("cancel a scan", .cancelScan(id: 1)),
      ("describe a dialog", .describeDialog(token: 1, account: 0)), ("show a prompt", .showPrompt(token: 1)),
      ("list the history", .listHistory(after: "")),
      ("list uses", .listUses), ("switch a use off", .setUse(.admin, isOn: false)),
      ("switch a use on", .setUse(.keys, isOn: true)),
      ("list fingers", .listFingers), ("enroll", .enroll(.leftThumb)), ("delete fingers", .deleteFingers(nil)),
      ("list readers", .listReaders(lookingInside: true)), ("claim a reader", .claimReader),
      ("tidy a sensor", .tidySensor(reader: "a/0", .clear)), ("simulate", .simulate(.match, nil)),
      ("list secrets", .listSecrets(after: "")), ("describe a secret", .describeSecret(name)),
      ("read a secret", .readSecret(name)), ("replace a value", .storeSecret(secret, value: value, replacing: true)),
      ("replace a rule", .storeSecret(ItemInfo(name: name, rule: .unrestricted), value: value, replacing: true)),
      ("update a secret", .updateSecret(name, to: secret, value: nil)), ("delete a secret", .deleteSecret(name)),
      ("delete if equal", .deleteSecretIfEqual(name, value: value)), ("list deleted", .listDeletedSecrets(after: "")),
      ("restore a secret", .restoreSecret(name, version: nil)), ("purge deleted", .purgeDeletedSecrets(nil)),
      ("export", .exportSecrets(after: "", withFinger: false)),
      ("export, with finger", .exportSecrets(after: "", withFinger: true)),
      ("import", .importSecrets([], replacing: true)),
      ("describe the vault", .describeVault), ("open the vault", .openVault), ("reset the vault", .resetVault),
      ("recover a vault", .recoverVault), ("set a passphrase", .setVaultPassphrase),
      ("follow passwd", .passwordChanged(old: value, new: value)),
      ("list keys", .listKeys(after: "", onlyThisProgram: false, askingTPM: true)),
      ("create a key", .createKey(PolicyBench.key)),
      ("sign with a key", .useKey(signature)), ("delete a key", .deleteKey(PolicyBench.key.name)),
      ("list passkeys", .listPasskeys(after: "")), ("delete passkeys", .deletePasskey(nil)),
      ("register a passkey", .registerPasskey(registration)), ("sign in", .signInWithPasskey(signIn)),
      ("probe for a passkey", .signInWithPasskey(probe)), ("get agreement key", .passkeyAgreementKey),
      ("check for codes", .checkCodesAreSetUp), ("set up codes", .setUpCodes), ("remove codes", .removeCodes),
      ("describe keyring", .describeKeyring), ("keep the password", .enableKeyring(allowingUnencryptedDisk: true)),
      ("erase the password", .disableKeyring),
      ("list accounts", .listAccounts(after: "")), ("move an account", .moveAccount(from: "a", to: "b")),
      ("delete an account", .deleteAccount("a")),
    ]
  }
}
