import Testing
import WhorlCore
import WhorlReaderProtocol
import WhorlReaders
import WhorlWire

struct CallCheckTests {
  @Test func `a listing with an unusable print fails, so that no print is taken for lost`() throws {
    var check = CallCheck(of: .listStorage, on: "driver/device")
    #expect(try check.accept(CallEnding.done).get().isEmpty)
    try check.accept(PrintBytes(Array("FP3 damaged".utf8)))
    #expect(throws: ReaderError.self) { try check.accept(CallEnding.done).get() }
  }
}
