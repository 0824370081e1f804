import Foundation
import Rig
import Testing

/// A real program that keeps alice out until she authenticates: a lock screen, a greeter or a dialog.
protocol Gate {
  var desktop: Desktop { get }
  /// True if alice has been let in. This is judged by what the user would see or get, never by what PAM returned.
  var isOpen: Bool { get throws }
  /// Locks, and returns when the gate takes input.
  func close() throws
  /// Does what a user does to start the reader, such as pressing a key.
  func askForFinger() throws
  /// Does what a user does to start the reader again, after it has stopped.
  func askForFingerAgain() throws
  /// Brings the password field back, if the gate leaves it after three misses.
  func recoverFromMisses() throws
  func enter(password: String) throws
}

extension Gate {
  var isOpen: Bool { get throws { try desktop.showsSession } }

  func askForFingerAgain() throws { try askForFinger() }

  func recoverFromMisses() throws {}

  func enter(password: String) throws { try desktop.type(password) }

  func waitUntilOpen() throws { try desktop.wait(for: "the gate opening", within: 60) { try isOpen } }

  func waitForReader() throws {
    try desktop.wait(for: "the reader opening") { desktop.reader.isOpen }
  }

  func openWithFinger() throws {
    try desktop.reader.touch("alice")
    try waitUntilOpen()
  }

  func openWithPassword() throws {
    try enter(password: "alice-secret")
    try waitUntilOpen()
  }

  /// Fails if the gate opens within `seconds`. A wrong opening can come late, so the default is longer than PAM's delay
  /// after a failure.
  func expectToStayClosed(seconds: Double = 3, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let end = Date(timeIntervalSinceNow: seconds)
    while Date() < end {
      try #require(try !isOpen, sourceLocation: sourceLocation)
      usleep(200_000)
    }
  }

  func checkWrongFingerThenRight() throws {
    try close()
    try askForFinger()
    try desktop.miss()
    try expectToStayClosed(seconds: 1.5)
    try openWithFinger()
  }

  /// The steps that every gate goes through. Each starts with the gate closing just after it has opened.
  func checkEverything() throws {
    try checkWrongFingerThenRight()
    try checkWrongPasswordThenRight()
    try checkPasswordClearsMisses()
    try checkLockout()
    try checkDaemonRestart()
  }

  private func checkWrongPasswordThenRight() throws {
    try close()
    try expectToStayClosed()
    let failures = try desktop.logLines("authentication failure").count
    try enter(password: "wrong")
    try desktop.wait(for: "pam_unix refusing") { try desktop.logLines("authentication failure").count > failures }
    // Wait 7 s, because KDE takes no password for a further 3 s after PAM's own delay.
    try expectToStayClosed(seconds: 7)
    try openWithPassword()
  }

  private func checkPasswordClearsMisses() throws {
    try close()
    try askForFinger()
    for _ in 0..<3 { try desktop.miss() }
    try expectToStayClosed()
    try recoverFromMisses()
    try openWithPassword()
    try desktop.wait(for: "the misses being cleared") { try desktop.missesLeft == 5 }
  }

  private func checkLockout() throws {
    try desktop.configure("max-misses = 2")
    try close()
    try askForFinger()
    for _ in 0..<2 { try desktop.miss() }
    desktop.reader.sendIfOpen("SCAN alice")
    try expectToStayClosed()
    #expect(try desktop.missesLeft == 0)
    try openWithPassword()
    try desktop.configure("")
    try desktop.wait(for: "the lock being lifted") { try desktop.missesLeft == 5 }
  }

  private func checkDaemonRestart() throws {
    try close()
    try askForFinger()
    try desktop.system.must("systemctl restart whorld")
    try expectToStayClosed()
    try askForFingerAgain()
    try openWithFinger()
  }
}
