import WhorlPAMStacks
import WhorlSettings
import WhorlSystem
import WhorlWire

/// The PAM stacks that bear on one caller's request, as they are when the request arrives.
struct CallerStacks {
  /// The stack that the module is running in. It is empty for every other caller, and for a host that reads its stack
  /// from a folder of its own.
  let own: FingerPlacement
  /// The host has a stack of its own for the finger, and takes the password through another.
  let isFingerOnlyHost: Bool
  /// The finger is asked for as a second factor, and the same stack checks the password.
  let passwordIsRequiredToo: Bool
  /// The caller is pam_fprintd, in a stack that requires Whorl's finger beside the password.
  let wouldReplaceRequiredPassword: Bool
  /// The services whose `mode` settings apply.
  let services: [String]

  /// The stacks whose account restrictions apply: whatever would refuse the password in one of them must refuse the
  /// finger.
  private let deciding: [PAMStack]
  private let folders: PAMFolders

  /// `loadedModules` are the PAM modules in the caller's process; nil if that has not been looked at.
  init(of caller: Caller, loadedModules: [String]?, in folders: PAMFolders) {
    self.folders = folders
    isFingerOnlyHost = Self.isFingerOnlyHost(caller, loadedModules: loadedModules, in: folders)
    let runsModule = caller.door == .socket && !["", lockScreenService].contains(caller.service) && !isFingerOnlyHost
    own = FingerPlacement(in: PAMStack(of: caller.service, in: runsModule ? folders : .none))

    let passcode = PAMStack(of: passcodeService, in: folders)
    if caller.door == .bus {
      // pam_fprintd names no service, so every stack in which this program could be running it has to agree.
      let stacks = HostKind.services(ofProgram: caller.fileName).filter(folders.hasService)
        .map { PAMStack(of: $0, in: folders) }.filter { $0.rules.contains(where: \.isFprintd) }
      let placements = stacks.map(FingerPlacement.init)
      wouldReplaceRequiredPassword = placements.contains(where: \.refusesFprintd)
      passwordIsRequiredToo =
        !stacks.isEmpty && !wouldReplaceRequiredPassword && placements.allSatisfy(\.isOnlySecondFactor)
      services = stacks.map(\.service)
      deciding = stacks + [passcode]
    } else {
      wouldReplaceRequiredPassword = false
      passwordIsRequiredToo = own.isOnlySecondFactor
      services = [caller.service] + caller.lockerServices
      deciding = [own.stack, passcode] + caller.lockerServices.map { PAMStack(of: $0, in: folders) }
    }
  }

  /// Whether the host's stack is for the finger alone. The stack may be in a folder of the host's own, which libpam
  /// does not reveal, so this goes by the modules that the process has loaded: libpam loads all of a stack's modules at
  /// the start, so if none checks passwords, the stack takes none. A host that has a password stack open too is
  /// recognised by the service's name.
  private static func isFingerOnlyHost(_ caller: Caller, loadedModules: [String]?, in folders: PAMFolders) -> Bool {
    guard let loadedModules, loadedModules.contains("pam_whorl.so") else { return false }
    if !loadedModules.contains(where: { ModuleRole(of: $0).mayCheckPassword }) { return true }
    let fingerNames = ["finger", "fingerprint", "fprint", "fprintd"]
    let words = caller.service.split { "-_.".contains($0) }.map(String.init)
    return !folders.hasService(caller.service) && words.contains(where: fingerNames.contains)
      && !words.contains { $0.hasPrefix("pass") }
  }

  /// The rules of pam_faillock that can refuse this user's password.
  var faillocks: [Faillock] {
    var seen: Set<[String]> = []
    return deciding.flatMap(\.rules).filter { $0.module == "pam_faillock.so" && seen.insert($0.arguments).inserted }
      .compactMap(Faillock.init)
  }

  /// Whether something that the daemon cannot read for itself could bar this account, or keep its home closed.
  func needsAccountCheck(of account: Account) -> Bool {
    let opensHomes = deciding.contains { $0.contains("pam_ecryptfs.so") || $0.contains("pam_fscrypt.so") }
    return opensHomes
      || PAMStack(.account, of: passcodeService, in: folders).rules.contains {
        $0.mayBarAccount || ($0.asksDirectory && account.isInDirectory)
      }
  }
}
