import Rig
import Testing
import WhorlCLI
import WhorlPAMStacks
import WhorlSystem

/// The parser, the evaluator and the edits, against the real libpam on generated stacks.
@Suite(.needsStubModule, .serialized) struct LibpamTests {
  private let libpam: Libpam
  private let service = StackGenerator.service

  init() throws { libpam = try Libpam() }

  private func generate(_ seed: Int, fingers: [String], makesMistakes: Bool = false) throws -> PAMStack {
    var generator = StackGenerator(seed: seed, in: libpam, fingers: fingers, makesMistakes: makesMistakes)
    try generator.writeFiles()
    return PAMStack(of: service, in: libpam.folders)
  }

  private func describe(_ seed: Int, _ stacks: PAMStack...) -> Comment {
    let files = stacks.flatMap(\.files).map { "== \($0.path)\n" + String(decoding: $0.bytes, as: UTF8.self) }
    return "seed \(seed)\n\(files.joined(separator: "\n"))"
  }

  /// A stack that is loaded in libpam, together with the daemon's analysis of the same stack.
  private struct Pair {
    let loaded: Libpam.LoadedStack
    let placement: FingerPlacement

    func admits(_ user: Circumstances, password: Bool, finger: Bool) throws -> Bool {
      try user.admit(to: loaded, placement, password: password, finger: finger)
    }
  }

  private func load() throws -> Pair {
    Pair(loaded: try libpam.load(service), placement: FingerPlacement(in: PAMStack(of: service, in: libpam.folders)))
  }

  private var users: [Circumstances] { (0..<12).map { Circumstances(seed: $0) } }

  @Test func `the evaluator calls the same modules as libpam, with the same arguments, and returns the same status`()
    throws
  {
    var results: Set<PAMStatus> = []
    for seed in 0..<rounds(400, long: 20_000) {
      let stack = try generate(seed, fingers: ["whorl", "fprintd"], makesMistakes: true)
      try #require(stack.problem == nil, describe(seed, stack))
      let loaded = try libpam.load(service)
      var random = Seeded(seed)
      for _ in 0..<12 {
        let statuses = (0..<100).map { _ in random.pick([.success, .success, .ignore, random.pick(PAMStatus.all)]) }
        var theirCalls: [[String]] = []
        let theirs = try loaded.authenticate { module, arguments in
          theirCalls.append([module] + arguments)
          return statuses[theirCalls.count % statuses.count]
        }
        var ourCalls: [[String]] = []
        let ours = stack.run { index in
          let rule = stack.rules[index]
          if case .constant(let status) = rule.role { return status }
          guard StackGenerator.stubs.contains(rule.module) else { return .moduleUnknown }
          ourCalls.append([rule.module] + rule.arguments)
          return statuses[ourCalls.count % statuses.count]
        }
        try #require(ours == theirs && ourCalls == theirCalls, describe(seed, stack))
        results.insert(ours)
      }
    }
    #expect(results.contains(.success) && results.count > 20)
  }

  @Test func `where a finger is required beside the password, no number of touches does for both`() throws {
    var twoFactorStacks = 0
    for seed in 0..<rounds(400, long: 20_000) {
      let stack = try generate(seed, fingers: ["whorl", "whorl", "fprintd"])
      let pair = try load()
      guard pair.placement.isOnlySecondFactor else { continue }
      twoFactorStacks += 1
      let hasOtherFactor = stack.rules.contains { $0.role == .unknown }
      // In a stack without pam_unix, make every user known: one whom the directory does not know has no password
      // to give.
      let users = users.map { Circumstances(seed: $0.seed, isKnownEverywhere: !stack.contains("pam_unix.so")) }
      for user in users where !hasOtherFactor {
        let opens = try pair.admits(user, password: false, finger: true)
        try #require(try !opens || pair.admits(user, password: false, finger: false), describe(seed, stack))
      }
    }
    #expect(twoFactorStacks > 20)
  }

  @Test func `after enable, a finger stands in for a password that sufficed, and nothing else gets in anew`() throws {
    var opened = 0
    for seed in 0..<rounds(150, long: 5000) {
      let stack = try generate(seed, fingers: ["fprintd"])
      let before = try load()
      try libpam.write(Advice(for: libpam.folders).files)
      let after = try load()
      let files = describe(seed, stack, after.placement.stack)
      for user in users {
        let knownUsers = [nil, "pam_unix.so", "pam_sss.so"].map {
          Circumstances(seed: user.seed, isKnownEverywhere: true, onlyAcceptedBy: $0)
        }
        let passwordSufficed = try ([user] + knownUsers).contains {
          try before.admits($0, password: true, finger: false)
        }
        for password in [true, false] {
          let without = try after.admits(user, password: password, finger: false)
          try #require(try without == before.admits(user, password: password, finger: false), files)
          let opens = try after.admits(user, password: password, finger: true)
          let didOpen = try before.admits(user, password: password, finger: true)
          try #require(!opens || didOpen || passwordSufficed, files)
          if opens, !didOpen { opened += 1 }
        }
      }
    }
    #expect(opened > 100)
  }

  @Test func `after disable, the password gets in wherever it was needed, and nobody new does`() throws {
    var removals = 0
    var waivers = 0
    for seed in 0..<rounds(300, long: 5000) {
      let stack = try generate(seed, fingers: ["whorl", "whorl", "whorl", "fprintd"])
      let before = try load()
      let folders = libpam.folders
      guard let removal = try? Removal(from: folders.services.map { PAMStack(of: $0, in: folders) }, in: folders) else {
        continue
      }
      try libpam.write(removal.files)
      let after = try load()
      let files = describe(seed, stack, after.placement.stack)
      try #require(!after.placement.stack.contains("pam_whorl.so"), files)
      removals += 1
      let hasFprintd = stack.rules.contains(where: \.isFprintd)

      for user in users {
        let byPassword = try after.admits(user, password: true, finger: false)
        let byWrongPassword = try after.admits(user, password: false, finger: false)
        let didByPassword = try before.admits(user, password: true, finger: false)
        let didByBoth = try before.admits(user, password: true, finger: true)
        try #require(try !byWrongPassword || before.admits(user, password: false, finger: false), files)
        try #require(byPassword || !didByPassword, files)
        let asWritten = try before.admits(
          Circumstances(seed: user.seed, ignoresPlan: true), password: true, finger: true)
        let wasMistyped = stack.rules.contains(where: \.refusesEverybody)
        try #require(!byPassword || didByPassword || didByBoth || asWritten || wasMistyped, files)
        guard didByBoth, try !before.admits(user, password: false, finger: true) else { continue }
        let equipped = Circumstances(seed: user.seed, hasOtherFactors: true)
        try #require(try [user, equipped].contains { try after.admits($0, password: true, finger: hasFprintd) }, files)
        if byPassword, !didByPassword { waivers += 1 }
      }
    }
    #expect(removals > 150 && waivers > 100)
  }

  @Test func `a kept password that is released decides nothing`() throws {
    var safeStacks = 0
    for seed in 0..<rounds(400, long: 20_000) {
      let stack = try generate(seed, fingers: ["whorl"])
      guard stack.isSafeForKeptPassword else { continue }
      safeStacks += 1
      let loaded = try libpam.load(service)
      var random = Seeded(seed)
      for _ in 0..<12 {
        var hasMatched = false
        var isCheckedAfterMatch = false
        let result = try loaded.authenticate { module, _ in
          if hasMatched, ModuleRole(of: module) == .password { isCheckedAfterMatch = true }
          let status = random.pick([.success, module == "pam_whorl.so" ? .unavailable : PAMStatus.ignore])
          if module == "pam_whorl.so", status == .success { hasMatched = true }
          return status
        }
        try #require(result != .success || !isCheckedAfterMatch, describe(seed, stack))
      }
    }
    #expect(safeStacks > 20)
  }
}
