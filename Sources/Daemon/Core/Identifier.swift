import WhorlSystem

@Daemon private var lastIdentifier = 0

/// A number that this daemon has not used before. An object's address would not do, because addresses get reused.
@Daemon func newIdentifier() -> Int {
  lastIdentifier += 1
  return lastIdentifier
}
