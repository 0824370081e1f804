import Foundation
import Rig
import Testing
import WhorlSystem
import WhorlWire

/// The manual's programs, libwhorl and `whorl simulate`, as an app's author meets them: with no daemon, reader or root.
@Suite(.sandboxed) struct ProgramExampleTests {
  private let sandbox: Sandbox

  init() throws { sandbox = try Sandbox() }

  private func simulate(_ script: String?, _ command: String, as user: String = "bob") throws -> (
    status: Int32, output: String
  ) {
    try sandbox.run(
      "cd; whorl simulate \(script.map { "--script " + $0 } ?? "") -- sh -c \(command.shellWord)", as: user)
  }

  @Test func `each of the manual's programs runs as it is printed, and unlocks only at a match`() throws {
    for (language, file) in [("python", "notes.py"), ("bash", "notes.sh"), ("c", "notes.c"), ("rust", "notes.rs")] {
      try sandbox.write(manualExamples(in: "guides/apps.md", language: language)[0], to: "/home/bob/" + file)
    }
    try sandbox.must("cd; cc notes.c $(pkg-config --cflags --libs whorl) && rustc notes.rs", as: "bob", within: 120)
    let all = "/usr/bin/python3 notes.py; sh notes.sh; ./a.out; ./notes"
    let matched = try simulate("miss,poor,miss,miss,match,match,password,match", all).output
    #expect(matched.lines.count { $0 == "Unlocked." } == 4, "\(matched)")
    let refused = try simulate("miss,miss,miss,cancel,lockout,cancel", all).output
    #expect(
      !refused.contains("Unlocked.") && refused.contains("UserCancel") && refused.contains("Still locked."),
      "\(refused)")
    #expect(try sandbox.must("cd; ./a.out", as: "bob") == "The system bus cannot be reached.\n")
    #expect(try !sandbox.must("ldd /usr/lib/*/libwhorl.so.0").contains("swift"))
  }

  private static let everyCall = #"""
    #include <poll.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <whorl.h>
    #define CHECK(call, status) if ((call) != (status)) return printf("line %d\n", __LINE__), 1
    int main(void) {
      const char *rule[] = {"rule", "biometry-any", NULL}, *unpaired[] = {"rule", NULL};
      void *value; size_t size; char *message;
      CHECK(whorl_check_availability(WHORL_POLICY_BIOMETRICS, NULL), WHORL_OK);
      CHECK(whorl_has_secret("app", "key", NULL, NULL), WHORL_NOT_FOUND);
      CHECK(whorl_store_secret("app", "key", "a\0b", 3, rule, NULL), WHORL_OK);
      CHECK(whorl_has_secret("app", "key", NULL, NULL), WHORL_OK);
      CHECK(whorl_store_secret("app", "\xff", "", 0, NULL, NULL), WHORL_INVALID_ARGUMENT);
      CHECK(whorl_store_secret("app", "key", "", 0, unpaired, NULL), WHORL_INVALID_ARGUMENT);
      CHECK(whorl_authenticate(NULL, NULL, NULL, NULL), WHORL_INVALID_ARGUMENT);
      for (size = 1 << 17; size <= 1 << 27; size <<= 2) {
        value = calloc(size, 1);
        CHECK(whorl_store_secret("app", "large", value, size, NULL, NULL), WHORL_LIMIT_EXCEEDED);
        free(value);
      }

      whorl_call *call = whorl_start_release_secret("app", "key", NULL, NULL);
      struct pollfd ready = {.fd = whorl_call_descriptor(call), .events = POLLIN};
      do poll(&ready, 1, -1); while (!whorl_call_is_done(call));
      CHECK(whorl_call_finish(call, &value, &size, &message), WHORL_OK);
      CHECK(size == 3 && ((char *)value)[2] == 'b' && !message, 1);
      whorl_free_secret(value, size);
      CHECK(whorl_release_secret("app", "key", "Open", NULL, &value, &size, &message), WHORL_USER_FALLBACK);
      CHECK(!value && !size && message, 1);
      free(message);
      CHECK(whorl_release_secret("app", "key", "Open", NULL, &value, &size, NULL), WHORL_LOCKOUT);

      call = whorl_start_authenticate("passcode", "Open", NULL);
      whorl_call_cancel(call);
      CHECK(whorl_call_finish(call, NULL, NULL, NULL), WHORL_APP_CANCEL);
      CHECK(whorl_delete_secret("app", "key", NULL, NULL), WHORL_OK);
      return 7;
    }
    """#

  @Test func `every call of libwhorl works, blocking and in a main loop, and leaks nothing`() throws {
    try sandbox.write(Self.everyCall, to: "/home/bob/calls.c")
    try sandbox.must("cd; cc -fsanitize=address calls.c $(pkg-config --cflags --libs whorl)", as: "bob")
    let (status, output) = try simulate("match,fallback,lockout", "ASAN_OPTIONS= ./a.out")
    #expect(status == 7, "\(output)")
  }

  @Test func `a simulation serves Swift's prompts and an account with no password, and leaves nothing behind`() throws {
    try sandbox.must("mount -t tmpfs tmpfs /tmp; passwd -l root")
    let verify = "whorl verify; echo status $?; whorl verify; echo status $?"
    let output = try simulate("miss,poor,match", verify, as: "root").output
    #expect(output.lines.filter { $0.hasPrefix("status") } == ["status 3", "status 0"], "\(output)")
    #expect(try simulate("lockout", programCall("CheckAvailability", "biometrics")).output.contains("Lockout"))
    #expect(try simulate("macth", "true").output.contains("Did you mean match?"))
    #expect(try sandbox.run("whorl simulate -- absent", as: "bob").output.contains("Cannot run absent"))

    let interrupted = try sandbox.start("exec whorl simulate -- sh -c 'echo started; exec sleep 60'", as: "bob").expect(
      "started")
    try interrupted.signal(SIGTERM, to: "whorl")
    #expect(try interrupted.finish().status == 128 + SIGTERM)
    #expect(
      try sandbox.must("ls -A /tmp") == "" && Set(sandbox.processes()).isDisjoint(with: ["whorld", "dbus-daemon"]))
  }
}
