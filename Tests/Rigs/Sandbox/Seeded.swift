import WhorlWire

/// SplitMix64, so that a failing run can be repeated from its seed.
package struct Seeded: RandomNumberGenerator {
  private var state: UInt64

  /// `WHORL_TEST_SEED` is mixed into every seed, so that setting it gives all tests other random sequences.
  package init(_ seed: Int) {
    state = UInt64(seed) &+ (environmentValue("WHORL_TEST_SEED").flatMap { UInt64($0) } ?? 0) << 32
  }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ mixed >> 27) &* 0x94D0_49BB_1331_11EB
    return mixed ^ mixed >> 31
  }

  package mutating func below(_ limit: Int) -> Int { .random(in: 0..<limit, using: &self) }
  package mutating func pick<Value>(_ values: [Value]) -> Value { values[below(values.count)] }
  package mutating func bytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in UInt8(below(256)) } }
}

/// How often a seeded test repeats: `make stress` runs the long form.
package func rounds(_ quick: Int, long: Int) -> Int { environmentValue("WHORL_TEST_LONG") == nil ? quick : long }
