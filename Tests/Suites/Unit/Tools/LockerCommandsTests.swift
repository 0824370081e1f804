import Testing
import WhorlCLI

struct LockerCommandsTests {
  /// `@` stands where the locker is run, and `lok` where it is only named.
  @Test(arguments: [
    "bindsym l exec @ -f", "set $lock @ -f", "exec swayidle timeout 300 @ lock @ before-sleep '@ -f'",
    "before_sleep_cmd=@", "lock_cmd = pidof lok || @", "bind=SUPER,K,exec,@", "bind = SUPER, K, exec, @\r",
    "exec --no-startup-id xss-lock --transfer-sleep-lock -- @ --nofork", #"exec pgrep -u $USER -x "lok" || @"#,
    #"exec notify-send "lok is starting""#, #"set $name "lok""#, "for_window [app_id=lok title=x] kill",
    "# exec lok", "exec whorl lock-screen -- lok", "exec lokd",
  ]) func `the locker is replaced only where it is run`(line: String) {
    let replaced = LockerCommands.replacing("lok", with: "~/script", in: Array(line.replacing("@", with: "lok").utf8))
    #expect(String(decoding: replaced, as: UTF8.self) == line.replacing("@", with: "~/script"))
  }
}
