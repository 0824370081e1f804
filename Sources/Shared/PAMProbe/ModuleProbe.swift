import WhorlCPAM
import WhorlCSystem
import WhorlPAMStacks
import WhorlSystem

/// Asks one rule's module for its answer, through libpam, without running the rest of its stack.
///
/// Use it only for a module that asks the user nothing and changes nothing. Any prompt fails.
package struct ModuleProbe {
  private let user: String

  package init(about user: String) { self.user = user }

  /// Runs the rule's module, and returns its status. `service` is the PAM service's name that the module sees. Returns
  /// `.permissionDenied` if libpam cannot be started.
  package func status(of rule: PAMRule, as service: String) -> PAMStatus {
    guard let folder = try? Files.makeTemporaryFolder() else { return .permissionDenied }
    defer { try? Files.removeTree(folder) }
    do {
      try Files.write(Self.stack(of: rule), to: folder + "/" + service, synced: false)
      // Write an empty `other` service, because libpam logs an error if that file is missing.
      try Files.write([], to: folder + "/other", synced: false)
    } catch {
      return .permissionDenied
    }

    var conversation = pam_conv(conv: { _, _, _, _ in PAM_CONV_ERR }, appdata_ptr: nil)
    var handle: OpaquePointer?
    guard pam_start_confdir(service, user, &conversation, folder, &handle) == PAM_SUCCESS, let handle else {
      return .permissionDenied
    }
    let noDelay: @convention(c) (Int32, UInt32, UnsafeMutableRawPointer?) -> Void = { _, _, _ in }
    pam_set_item(handle, PAM_FAIL_DELAY, unsafeBitCast(noDelay, to: UnsafeRawPointer.self))
    let flags = Int32(PAM_SILENT)
    let status = rule.kind == .account ? pam_acct_mgmt(handle, flags) : pam_authenticate(handle, flags)
    pam_end(handle, status)
    return PAMStatus(status)
  }

  /// A PAM file that holds only this rule. Its control is `default=ok`, so the stack returns whatever the module does.
  private static func stack(of rule: PAMRule) -> [UInt8] {
    let words = [rule.kind == .account ? "account" : "auth", "default=ok", rule.modulePath] + rule.arguments
    let quoted = words.map {
      "[" + $0.split(separator: "]", omittingEmptySubsequences: false).joined(separator: "\\]") + "]"
    }
    return Array((quoted.joined(separator: " ") + "\n").utf8)
  }
}
