import Foundation
import Rig
import Testing
import WhorlSystem

/// org.whorl.Whorl1, called by GLib's and systemd's tools. With no display, the agent prompts on the caller's terminal, or
/// else on its own output.
@Suite(.sandboxed) struct ProgramDoorTests {
  private let laptop: Laptop
  private let logind: MockLogind
  private let agent: Program
  private var sandbox: Sandbox { laptop.sandbox }
  private let authenticate = programCall("Authenticate", "biometrics", "Open your notes", "{}")

  init() throws {
    let sandbox = try Sandbox()
    logind = try MockLogind(on: sandbox.startBus())
    laptop = try Laptop.withBus(in: sandbox)
    agent = try sandbox.startAgent()
  }

  private func call(_ script: String, as user: String = "alice") throws -> String {
    try sandbox.start(script, as: user).callResult()
  }

  @Test func `a touch approves one call, which may take longer than D-Bus's default limit`() throws {
    let slow = try sandbox.start("\(authenticate) && \(authenticate)", as: "alice")
    try agent.expect("/usr/bin/gdbus").expect("reader")
    sleep(26)
    try sandbox.must("whorl sim match")
    try slow.expect("()")
    for _ in 0..<3 { try sandbox.must("whorl sim miss") }
    #expect(try slow.callResult() == "Failed" && laptop.missesLeft() == 2)
  }

  @Test func `the password is typed to the agent, lifts a lockout, and never reaches the program`() throws {
    try sandbox.must("whorl lock --user alice")
    #expect(try call(programCall("CheckAvailability", "biometrics")) == "Lockout" && call(authenticate) == "Lockout")
    #expect(try call(programCall("CheckAvailability", "biometrics-or-passcode")) == "()")
    let either = try laptop.terminal(programCall("Authenticate", "biometrics-or-passcode", "Open", "{}"))
    try either.expect("Password:").type("alice-secret\n")
    #expect(try either.expect("()").finish().status == 0 && !either.output.contains("alice-secret"))
    #expect(try call(programCall("CheckAvailability", "biometrics")) == "()")

    let titles = "{'cancel-title': 'Not now', 'fallback-title': 'Use my PIN'}"
    for (keys, error) in [("\n", "UserFallback"), ("\u{3}", "UserCancel")] {
      let finger = try laptop.terminal(programCall("Authenticate", "biometrics", "Open", titles))
      try finger.expect("Use my PIN").expect("reader").type(keys)
      #expect(try finger.callResult() == error)
    }
  }

  @Test func `a secret is stored, released by a touch each time, and deleted, for its own user only`() throws {
    try sandbox.openVault()
    let has = programCall("HasSecret", "notes", "key", "{}")
    let release = programCall("ReleaseSecret", "notes", "key", "", "{}")
    #expect(try call(has) == "(false,)" && call(release) == "NotFound")
    #expect(
      try call(programCall("StoreSecret", "notes", "key", "[1, 0, 255]", "{'rule': 'biometry-current-set'}")) == "()")
    #expect(try call(has) == "(true,)" && call(has, as: "bob") == "(false,)" && call(has, as: "root") == "(false,)")
    let released = try sandbox.start(release, as: "alice")
    try sandbox.must("whorl sim match")
    #expect(try released.callResult() == "([byte 0x01, 0x00, 0xff],)")
    #expect(try call(programCall("ReleaseSecret", "notes", "key", "", "{'interactive': 'false'}")) == "NotInteractive")

    try sandbox.must("whorl sim enrolled on left-thumb --user alice")
    #expect(try call(has) == "(false,)" && call(release) == "Void")
    let delete = programCall("DeleteSecret", "notes", "key", "{}")
    #expect(try call(delete) == "()" && call(delete) == "NotFound")
  }

  @Test func `a caller that is not at an open screen gets no reader`() throws {
    #expect(try call("SSH_CONNECTION=x " + authenticate) == "NotAvailable")
    let job = try laptop.terminal("set -m; \(authenticate) & wait")
    #expect(try job.callResult() == "NotAvailable" && job.output.contains("background"))
    try logind.change { $0.sessions[0].isRemote = true }
    #expect(try call(authenticate) == "NotAvailable")
    try logind.change { $0.sessions[0].isRemote = false }
    let waiting = try sandbox.start(authenticate, as: "alice")
    try agent.expect("reader")
    try logind.change { $0.sessions[0].isLocked = true }
    #expect(try waiting.callResult() == "NotAvailable" && call(authenticate) == "NotAvailable")
  }

  @Test func `a call ends when its caller or the agent goes, and only its own connection can cancel it`() throws {
    let killed = try sandbox.start("exec " + authenticate, as: "alice")
    try agent.expect("reader")
    #expect(try call(programCall("Cancel", "''")) == "()" && killed.status == nil)
    try killed.signal(SIGKILL, to: "gdbus")
    try laptop.daemon.expect("appCancel")

    let orphaned = try sandbox.start(authenticate, as: "alice")
    try agent.expect("reader")
    try agent.signal(SIGKILL, to: "whorl-agent")
    #expect(try orphaned.callResult() == "NotInteractive" && call(authenticate) == "NotInteractive")

    // An agent with no display, and only a log to write to, has no place for a prompt.
    try sandbox.start("XDG_RUNTIME_DIR=/run/user/4001 exec /usr/libexec/whorl-agent", as: "alice")
    try eventually("the agent") { try sandbox.run(authenticate, as: "alice").output.contains("There is no way to ask") }
  }

  /// Starts one call. At a line of input it starts the others, and at another it cancels the first. Prints how they all ended.
  private static let manyCalls = """
    import collections, sys
    from gi.repository import Gio, GLib
    bus, results, count = Gio.bus_get_sync(Gio.BusType.SYSTEM), [], int(sys.argv[1])
    def call(method, arguments, done):
        bus.call("org.whorl.Whorl1", "/org/whorl/Whorl1", "org.whorl.Whorl1", method, arguments, None, 0, GLib.MAXINT, None, done)
    def done(bus, result):
        try:
            bus.call_finish(result)
            results.append("ok")
        except GLib.Error as error:
            results.append(Gio.DBusError.get_remote_error(error).split(".")[-1])
    for number in range(count):
        call("Authenticate", GLib.Variant("(ssa{ss})", ("biometrics", f"Call {number}.", {"handle": str(number)})), done)
        bus.flush_sync()
        if number in (0, count - 1): input()
    call("Cancel", GLib.Variant("(s)", ("0",)), None)
    while len(results) < count: GLib.MainContext.default().iteration(True)
    print(*sorted(collections.Counter(results).items()))
    """

  @Test func `an app has one prompt at a time, is stopped after five that are not approved, and delays no other`()
    throws
  {
    try laptop.configure("max-misses = 100")
    try sandbox.write(Self.manyCalls, to: "/run/many.py")
    let flood = try sandbox.start("/usr/bin/python3 /run/many.py 50", as: "alice")
    try agent.expect("Call 0.").expect("reader")
    flood.type("\n")
    let other = try sandbox.start(authenticate, as: "alice")
    try agent.expect("Open your notes").expect("reader")
    try sandbox.must("whorl sim match")
    #expect(try other.callResult() == "()" && agent.output.components(separatedBy: "Call ").count == 2)

    flood.type("\n")
    for _ in 1...4 {
      try agent.expect("Call ")
      for _ in 0..<3 { try sandbox.must("whorl sim miss") }
    }
    #expect(try flood.finish().output == "('AppCancel', 1) ('Failed', 4) ('LimitExceeded', 45)\n")
  }

  @Test func `a malformed or oversized call gets an error that names the cause`() throws {
    try sandbox.openVault()
    let cases = [
      (programCall("Authenticate", "finger", "Open", "{}"), "“finger” is not one of biometrics-or-passcode"),
      (programCall("Authenticate", "biometrics", "' '", "{}"), "must not be empty"),
      (programCall("StoreSecret", "a", "b", "[1]", "{'rules': 'passcode'}"), "“rules” is not one of"),
      (programCall("StoreSecret", "''", "b", "[1]", "{}"), "needs a service"),
      (programCall("HasSecret", "a", String(repeating: "b", count: 1025), "{}"), "LimitExceeded"),
      (programCall("StoreSecret", "a", "b", "b'" + String(repeating: "x", count: 65536) + "'", "{}"), "LimitExceeded"),
      ("busctl call org.whorl.Whorl1 /org/whorl/Whorl1 org.whorl.Whorl1 Authenticate u 1", "wrong types"),
      (
        "busctl call org.whorl.Whorl1 /org/whorl/Whorl1 org.whorl.Whorl1 Authenticate 'ssa{ss}' a b 9000 $(seq 18000)",
        "too large"
      ),
      ("busctl get-property org.whorl.Whorl1 /org/whorl/Whorl1 org.whorl.Whorl1 Version", "u 1"),
      ("busctl introspect org.whorl.Whorl1 /org/whorl/Whorl1", "ssaya{ss}"),
    ]
    for (script, words) in cases {
      let output = try sandbox.run(script, as: "alice").output
      #expect(output.contains(words), "\(output.prefix(300))")
    }
    #expect(try sandbox.must("whorl secret list", as: "alice") == "")
  }
}

@Suite(.sandboxed) struct ProgramAvailabilityTests {
  @Test func `asking whether a finger is available opens no reader`() throws {
    let sandbox = try Sandbox()
    try sandbox.startBus()
    let laptop = try Laptop(.verifying, in: sandbox)
    try eventually("the reader closing") { !laptop.reader.isOpen }
    try sandbox.must(programCall("CheckAvailability", "biometrics"), as: "alice")
    usleep(300_000)
    #expect(!laptop.reader.isOpen)
    #expect(try sandbox.start(programCall("CheckAvailability", "biometrics"), as: "bob").callResult() == "NotEnrolled")
  }
}
