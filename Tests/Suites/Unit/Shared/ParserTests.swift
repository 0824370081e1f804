import FuzzTargets
import Rig
import Testing
import WhorlCore
import WhorlReaders
import WhorlSettings
import WhorlSystem
import WhorlWire

struct ParserTests {
  @Test(arguments: Parser.allCases) func `no bytes make a parser trap or break its promise`(parser: Parser) {
    var random = Seeded(1)
    for sample in parser.samples {
      for length in 0...sample.count { #expect(parser.feed(Array(sample.prefix(length)))) }
      for _ in 0..<rounds(150, long: 20_000) {
        var bytes = sample
        for _ in 0...random.below(4) { bytes[random.below(bytes.count)] = UInt8(random.below(256)) }
        let noise = random.bytes(random.below(60))
        let framed = [0, 0, 0, UInt8(noise.count + 1), UInt8(1 + random.below(2))] + noise
        for input in [bytes, noise, framed] { #expect(parser.feed(input), "\(input.hexadecimal)") }
      }
    }
  }

  @Test func `a print is accepted whole, and refused at every shorter length`() {
    for sample in Parser.print.samples {
      #expect((try? PrintGuard.inspect(sample))?.readerID == "driver/0")
      for length in 0..<sample.count {
        #expect((try? PrintGuard.inspect(Array(sample.prefix(length)))) == nil, "\(length)")
      }
    }
  }

  @Test func `version 2 of the protocol has these bytes`() {
    #expect(Parser.request.samples[0].hexadecimal == "0000001b02010000001500000005616c696365000000000000000000000000")
    #expect(Parser.reply.samples[0].hexadecimal == "00000009020200000003020107")
  }

  @Test func `any record can grow, even one inside another, and a client passes over a new event`() throws {
    // A plan that ends in two unknown bytes, with an obstacle inside it that also ends in two unknown bytes.
    let obstacle: [UInt8] = [0, 0, 0, 7, Cause.lidShut.rawValue, 0, 0, 0, 0, 0xEE, 0xEE]
    let plan: [UInt8] = [0, 0, 0, 23, Mode.together.rawValue, 1] + obstacle + [1, 0, 1, 0, 0, 0, 0, 0, 0xEE, 0xEE]
    let newEvent: [UInt8] = [0, 0, 0, 8, 2, 1, 0, 0, 0, 2, 99, 0xEE]
    let frames = SecretBytes(newEvent + [0, 0, 0, 34, 2, 1, 0, 0, 0, 28, 1] + plan)
    guard case .event(.unknown)? = try frames.popFrame() as DaemonMessage?,
      case .event(.plan(let read))? = try frames.popFrame() as DaemonMessage?
    else { throw RigError("not the two events") }
    #expect(read.obstacle?.cause == .lidShut && read.concernsUser && !read.wantsPassword && read.acceptsRelay)
  }

  @Test func `a wrong module option is named, and a wrong mode turns the module off`() {
    let options = ModuleOptions(["mode=finger-frist", "max-tries=0", "timeout=15s", "socket=relative", "bogus"])
    #expect(
      options.mode == .off && options.tries == 3 && options.timeout == 15 && options.socket == Channel.defaultPath)
    #expect(options.problems.count == 4 && options.problems[3].contains("“bogus”: unknown option"))
  }

  @Test(arguments: ["off", "mod=off", "Mode=password-only"])
  func `a mistyped option that restricts turns the module off`(
    word: String
  ) { #expect(ModuleOptions([word, "mode=together"]).mode == .off) }

  @Test func `pam_fprintd's spellings of the options work`() {
    let options = ModuleOptions(["max_tries=2", "timeout=-1", "debug", "debug=off"])
    #expect(options.tries == 2 && options.timeout == 0 && !options.debug && options.problems == [])
    #expect(ModuleOptions(["max-tries=-1"]).tries == 100 && ModuleOptions(["debug=maybe"]).problems.count == 1)
  }

  private func read(_ text: String) -> SettingsFile { SettingsFile(Array(text.utf8), name: "whorl.conf") }

  @Test(arguments: [
    "\u{FEFF}max-misses=3\r\npassword-after-boot=true\r\npassword-every=48 hours\r\nmode.mail=ask-first\r\n",
    "# Mine\n\n  MAX-MISSES \t=  3  # strict\nPassword_After_Boot = On\npassword every = 2 Days ; Apple's\nMode.Mail = \"Ask First\"",
    "max-misses:\u{A0}3\rpassword-after-boot yes\rpassword-every = 1d 24h\rmode.\"mail\" = “ask_first”\u{1A}",
  ]) func `settings read the same however they were typed or saved`(text: String) {
    let clean = read("max-misses = 3\npassword-after-boot = yes\npassword-every = 48h\nmode.mail = ask-first").settings
    #expect(
      clean.maxMisses == 3 && clean.passwordAfterBoot && clean.passwordEvery == .interval(.seconds(172_800))
        && clean.mode(for: "mail") == .askFirst)
    #expect(read(text).settings == clean && read(text).problems == [])
  }

  @Test(arguments: [0x00, 0xE9, 0xFF] as [UInt8]) func `a bad byte spoils only its own line`(byte: UInt8) {
    let file = SettingsFile(
      Array("max-misses = 3\npassword-every = 2".utf8) + [byte] + "h\npassword-after-boot = on".utf8, name: "")
    #expect(file.settings.maxMisses == 3 && file.settings.passwordAfterBoot && file.settings.unreadLines.count == 1)
    #expect(file.problems.count == 1)
  }

  @Test(arguments: ["\u{FEFF}", ""]) func `a file in UTF-16 is not taken for an empty one`(mark: String) {
    for order in [[0, 8], [8, 0]] {
      let bytes = (mark + (mark.isEmpty ? "" : "# Здесь только один промах до блокировки\n") + "max-misses = 1").utf16
        .flatMap { unit in order.map { UInt8(truncatingIfNeeded: unit >> $0) }
        }
      let file = SettingsFile(bytes, name: "whorl.conf")
      #expect(
        file.settings.unreadLines.map(\.cause) == [.settingsNotUTF8] && file.problems.count == 1
          && file.problems[0].contains("iconv"))
    }
  }

  @Test(arguments: [
    ("max-mises = 50", "“max-misses”"), ("max-misses = 0", "from 1 to 100"),
    ("max-misses = 99999999999999999999", "from 1 to 100"),
    ("password-after-boot = yse", "“yes”"), ("password-every = 48", "“48 hours”"),
    ("password-every = 2 dyas", "“2 days”"),
    ("mode.sudo = togther", "“together”"), ("mdoe.sudo = off", "“mode.sudo”"), ("[whorl]", "has no value"),
    ("mode.a, b = off", "one PAM service"), ("mode.* = off", "one PAM service"), ("mode. = off", "one PAM service"),
    ("mode./etc/pam.d/sudo = off", "one PAM service"), ("mode.whorl-passcode = together", "has no mode"),
    ("password-after-boot = enabled", "Use one of: yes, no"), ("password-after-boot = of", "Use one of"),
    ("password-every = daily", "Give a number"), ("password-every = 1 month", "Give a number"),
    ("password-every = 1 mo", "Give a number"), ("password-every = 1 huor", "“1 hour”"),
    ("mode.all = off", "one PAM service"), ("mode.common-auth = off", "one PAM service"),
    ("mode.sudo = on", "Use one of: auto, together"), ("max-tries = 3", "Use one of: max-misses"),
  ]) func `a wrong line is reported with its number and safe advice, and keeps the finger from sudo`(
    line: String, advice: String
  ) {
    let file = read("\n" + line)
    var settings = file.settings
    let isHarmless = line == "[whorl]" || line.contains(passcodeService)
    #expect((settings.obstacle(toServices: ["sudo-i"]) == nil) == isHarmless)
    settings.unreadLines = []
    #expect(settings == Settings() && file.problems.count == 1)
    #expect(
      file.problems.allSatisfy { $0.hasPrefix("whorl.conf, line 2: ") && $0.contains(advice) }, "\(file.problems)")
  }

  @Test func `every cause has a message of its own, and other people's text stays text`() {
    let messages = Cause.allCases.filter { $0 != .readerProtocol }.map { Refusal($0, "x").message }
    #expect(Set(messages).count == messages.count)
    #expect(tr("%1 and %2", "a\u{1B}[2J\n%2", "\u{202E}b") == "a\u{FFFD}[2J %2 and \u{FFFD}b")
  }
}
