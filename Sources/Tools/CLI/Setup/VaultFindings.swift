import WhorlPAMStacks
import WhorlStateFiles
import WhorlSystem
import WhorlWire

/// What `whorl doctor` says of the user's vault.
extension VaultReport {
  func findings(hiding user: String) -> [Doctor.Finding] {
    var findings: [Doctor.Finding] = []
    func add(_ id: String, _ problem: String, _ fix: String, names: [String] = []) {
      findings.append(Doctor.Finding(id: id, problem: problem, fix: fix, names: names))
    }
    if lostCount > 0 { add("tpm-cleared", Self.lossMessage, "# " + Self.lossAdvice, names: lostNames) }
    if let problemMessage { add("vault-problem", Doctor.anonymous(problemMessage, user: user), "whorl vault status") }
    if condition == .damaged { add("vault-damaged", tr("Vault: %1", summary), "whorl vault --help") }
    if needsPreviousPassword { add("vault-previous-password", tr("Vault: %1", summary), "whorl vault open") }
    guard condition != .notCreated else { return findings }

    if credential == .password, PAMFolders.system.hasService("passwd"),
      !PAMStack(.password, of: "passwd").contains("pam_whorl.so")
    {
      add(
        "passwd-without-module",
        tr("passwd does not tell Whorl of a new password, so the vault may then ask for the previous one."),
        Profiles.areUsed ? "sudo whorl enable" : "man pam_whorl")
    }
    if DiskEncryption().hibernatesUnencrypted {
      add(
        "hibernation-unencrypted",
        tr("Hibernating would write the open vault's key to swap that is not encrypted."),
        "# " + tr("encrypt the swap, or add nohibernate to the kernel's command line"))
    }
    return findings
  }
}
