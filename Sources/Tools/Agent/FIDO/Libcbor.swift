import WhorlCCBOR
import WhorlCSystem

/// The functions of libcbor that Whorl calls: those that read or write the head of one item, and allocate nothing.
///
/// Each release of libcbor has a new file name, though these functions have not changed. The library is therefore
/// loaded at run time, so that one package of Whorl serves several releases of a distribution.
struct Libcbor: Sendable {
  typealias Output = UnsafeMutablePointer<UInt8>
  typealias HeadWriter = @convention(c) @Sendable (UInt64, Output, Int) -> Int

  let decode:
    @convention(c) @Sendable (UnsafePointer<UInt8>, Int, UnsafePointer<cbor_callbacks>, UnsafeMutableRawPointer) ->
      cbor_decoder_result
  nonisolated(unsafe) let emptyCallbacks: UnsafePointer<cbor_callbacks>
  let encodeUnsigned: HeadWriter
  let encodeNegative: HeadWriter
  let encodeBytesHead: HeadWriter
  let encodeTextHead: HeadWriter
  let encodeArrayHead: HeadWriter
  let encodeMapHead: HeadWriter
  let encodeBool: @convention(c) @Sendable (Bool, Output, Int) -> Int

  static let shared = try? Libcbor()

  private struct Missing: Error {}

  private init() throws {
    guard let library = (8...13).lazy.compactMap({ whorl_load_library("libcbor.so.0.\($0)") }).first else {
      throw Missing()
    }
    func find<Symbol>(_ name: String) throws -> Symbol {
      guard let address = whorl_library_symbol(library, name) else { throw Missing() }
      return unsafeBitCast(address, to: Symbol.self)
    }
    decode = try find("cbor_stream_decode")
    emptyCallbacks = try find("cbor_empty_callbacks")
    encodeUnsigned = try find("cbor_encode_uint")
    encodeNegative = try find("cbor_encode_negint")
    encodeBytesHead = try find("cbor_encode_bytestring_start")
    encodeTextHead = try find("cbor_encode_string_start")
    encodeArrayHead = try find("cbor_encode_array_start")
    encodeMapHead = try find("cbor_encode_map_start")
    encodeBool = try find("cbor_encode_bool")
  }
}
