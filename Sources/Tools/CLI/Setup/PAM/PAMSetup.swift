/// One way for `whorl enable` to put the module into a machine's PAM stacks.
protocol PAMSetup {
  var plan: [String] { get }
  var warnings: [String] { get }
  /// What is left for the user to do by hand.
  var manualSteps: [String] { get }

  /// Throws unless the new stacks are safe for every service. It leaves the stacks as they are.
  func check() throws
  func apply(recordingIn changes: inout Changes, wasEnabled: Bool) throws
}

extension PAMSetup {
  var manualSteps: [String] { [] }
}

/// Uses the tool that generates this machine's stacks, if there is one.
func makePAMSetup(after earlier: Changes?) -> any PAMSetup {
  if let selection = Authselect.current { return AuthselectSetup(replacing: selection) }
  return Profiles.areUsed ? ProfileSetup(after: earlier) : DirectSetup(after: earlier)
}
