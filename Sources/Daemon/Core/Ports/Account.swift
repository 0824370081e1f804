import WhorlWire

/// What the system's list of accounts says of one.
package struct Account: Sendable {
  package let name: String
  package let uid: UInt32
  /// False for an empty or a locked password. Accounts that a directory service keeps have one.
  package let hasPassword: Bool
  /// A directory server keeps the account, and may lock it without this machine being told.
  package var isInDirectory = false
  /// Changes whenever the password does, and gives no way to test a guess. Nil if a change cannot be seen.
  package var passwordStamp: String?
  /// From the shadow entry, in days since 1970: the first day on which the account is closed, and the first on which
  /// the password has to be changed.
  package var expiryDay: Int64?
  package var passwordExpiryDay: Int64?

  package init(name: String, uid: UInt32, hasPassword: Bool) {
    self.name = name
    self.uid = uid
    self.hasPassword = hasPassword
  }

  /// What pam_unix's account step would object to.
  func expiry(at now: Instant) -> Refusal? {
    let today = now.wall / 86400
    if let expiryDay, today >= expiryDay { return Refusal(.accountExpired) }
    if let passwordExpiryDay, today >= passwordExpiryDay { return Refusal(.passwordExpired) }
    return nil
  }
}
