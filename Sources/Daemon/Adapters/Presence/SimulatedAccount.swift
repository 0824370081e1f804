import WhorlCSystem
import WhorlCore
import WhorlSystem
import WhorlWire

/// The one account of `whorl simulate`: the daemon's own user, with a password. In a container, the real account often
/// has none, or does not exist.
@Daemon package struct SimulatedAccount: AccountDirectory {
  private let account = Account(name: "tester", uid: geteuid(), hasPassword: true)

  package init() {}

  package func account(named name: String) -> Account? { name == account.name ? account : nil }
  package func account(uid: UInt32) -> Account? { uid == account.uid ? account : nil }
  package func passwordHash(of name: String) -> SecretBytes? { nil }
  package func password(_ password: SecretBytes, matches hash: SecretBytes) -> Bool { false }
  package func cost(ofGuessing hash: SecretBytes) -> Duration { .zero }
}
