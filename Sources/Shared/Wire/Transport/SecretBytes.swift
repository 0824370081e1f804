import WhorlCSystem

/// A growable run of bytes that is wiped when it shrinks, moves or is released, and is kept out of swap and core dumps.
///
/// Passwords and secrets are held only in this type, and so is every frame, since a frame may hold one. It is not
/// thread-safe: one owner uses it at a time.
package final class SecretBytes: RandomAccessCollection, @unchecked Sendable {
  private var storage = UnsafeMutableRawBufferPointer(start: nil, count: 0)
  package private(set) var endIndex = 0
  package var startIndex: Int { 0 }

  private let isLocked: Bool

  /// Pass `locked: false` for bytes that are known to hold no secret. That saves the system calls which map and lock
  /// pages for them.
  package init(locked: Bool = true) { isLocked = locked }

  package convenience init(_ bytes: some Collection<UInt8>) {
    self.init()
    append(contentsOf: bytes)
  }

  deinit { release() }

  package subscript(index: Int) -> UInt8 {
    get { storage[index] }
    set { storage[index] = newValue }
  }

  package func append(_ byte: UInt8) {
    reserve(1)
    storage[endIndex] = byte
    endIndex += 1
  }

  package func append(contentsOf bytes: some Collection<UInt8>) {
    reserve(bytes.count)
    let copied = bytes.withContiguousStorageIfAvailable { source in
      UnsafeMutableRawBufferPointer(rebasing: storage[endIndex...]).copyMemory(from: UnsafeRawBufferPointer(source))
      return source.count
    }
    if let copied { endIndex += copied } else { for byte in bytes { append(byte) } }
  }

  // This fast path for copying is left out of the PAM module: Embedded Swift has no `rethrows`, and the module copies
  // little.
  #if !hasFeature(Embedded)
    package func withContiguousStorageIfAvailable<Result>(_ body: (UnsafeBufferPointer<UInt8>) throws -> Result)
      rethrows
      -> Result?
    {
      defer { withExtendedLifetime(self) {} }
      return try body(
        UnsafeBufferPointer(start: storage.baseAddress?.assumingMemoryBound(to: UInt8.self), count: count))
    }
  #endif

  /// Lets `fill` write up to `limit` bytes at the end. It returns how many it wrote, or a negative number, as read(2)
  /// does.
  @discardableResult package func append(upTo limit: Int, _ fill: (UnsafeMutableRawPointer) -> Int) -> Int {
    reserve(Swift.max(limit, 1))
    guard let base = storage.baseAddress else { return -1 }
    let written = fill(base + endIndex)
    endIndex += Swift.min(Swift.max(written, 0), limit)
    return written
  }

  package func discard(first number: Int) {
    guard let base = storage.baseAddress, number > 0 else { return }
    let kept = Swift.max(count - number, 0)
    memmove(base, base + (count - kept), kept)
    truncate(to: kept)
  }

  package func truncate(to length: Int) {
    guard let base = storage.baseAddress, length >= 0, length < count else { return }
    explicit_bzero(base + length, count - length)
    endIndex = length
  }

  /// Calls `body` with a pointer to the bytes. They are followed by a NUL, so they also serve as a C string.
  package func withPointer<Result>(_ body: (UnsafeRawPointer) -> Result) -> Result {
    reserve(1)
    guard let base = storage.baseAddress else { abort() }
    return withExtendedLifetime(self) { body(base) }
  }

  package func withBytes<Result>(_ body: (UnsafePointer<UInt8>) -> Result) -> Result {
    withPointer { body($0.assumingMemoryBound(to: UInt8.self)) }
  }

  package func withCString<Result>(_ body: (UnsafePointer<CChar>) -> Result) -> Result {
    withPointer { body($0.assumingMemoryBound(to: CChar.self)) }
  }

  /// Makes room for `extra` more bytes. Bytes past `endIndex` are always zero.
  private func reserve(_ extra: Int) {
    guard endIndex + extra > storage.count else { return }
    let size = (Swift.max(endIndex + extra, storage.count * 2) + 4095) & ~4095
    guard
      let base = isLocked
        ? mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : calloc(size, 1),
      Int(bitPattern: base) != -1
    else { abort() }  // Out of memory, as for any other allocation in Swift.
    if isLocked {
      mlock(base, size)
      madvise(base, size, MADV_DONTDUMP)
    }
    if let old = storage.baseAddress { memcpy(base, old, endIndex) }
    release()
    storage = UnsafeMutableRawBufferPointer(start: base, count: size)
  }

  private func release() {
    guard let base = storage.baseAddress else { return }
    explicit_bzero(base, endIndex)
    if isLocked { munmap(base, storage.count) } else { free(base) }
  }
}
