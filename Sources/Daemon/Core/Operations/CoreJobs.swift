import WhorlSystem
import WhorlWire

/// Makes the jobs of the operations that the core keeps to itself: those that let a user in, or change the lockout.
@Daemon package struct CoreJobs {
  let parts: CoreParts
  let features: any FeatureSet
  let passwords: Passwords
  let screenLocks: ScreenLocks

  package func authenticate(_ challenge: Challenge, onlyWith finger: Finger?) -> any Job {
    Authentication(challenge, onlyWith: finger, core: self)
  }

  package func relay(_ password: SecretBytes) -> any Job { PasswordRelay(password, core: self) }
  package func lock() -> any Job { Locking(.lock, core: self) }
  package func unlock() -> any Job { Locking(.unlock, core: self) }
}
