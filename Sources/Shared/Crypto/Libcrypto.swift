import WhorlCSystem
import WhorlWire

/// The functions of OpenSSL 3's libcrypto that Whorl calls, each under its C name.
///
/// They are looked up at run time, so that a program builds on Whorl's libraries with no C development package. Whorl's
/// own programs link libcrypto, and get that copy. Any other program loads it when it first uses a key, and so does
/// whorld, which needs it only for passkeys.
// swift-format-ignore: AlwaysUseLowerCamelCase
struct Libcrypto: Sendable {
  typealias Object = OpaquePointer?
  typealias Text = UnsafePointer<CChar>?
  typealias Input = UnsafePointer<UInt8>?
  typealias Output = UnsafeMutablePointer<UInt8>?
  typealias Size = UnsafeMutablePointer<Int>?
  typealias Reader = @convention(c) @Sendable (Object, UnsafeMutablePointer<Input>, Int) -> Object
  typealias Writer = @convention(c) @Sendable (Object, UnsafeMutablePointer<Output>) -> Int32
  typealias Starter = @convention(c) @Sendable (Object) -> Int32
  typealias Releaser = @convention(c) @Sendable (Object) -> Void

  let EVP_Q_digest: @convention(c) @Sendable (Object, Text, Text, Input, Int, Output, Size) -> Int32
  let EVP_EncodeBlock: @convention(c) @Sendable (Output, Input, Int32) -> Int32
  let EVP_get_digestbyname: @convention(c) @Sendable (Text) -> Object
  let ECDH_KDF_X9_62: @convention(c) @Sendable (Output, Int, Input, Int, Input, Int, Object) -> Int32

  let HMAC: @convention(c) @Sendable (Object, Input, Int32, Input, Int, Output, Object) -> Output
  let CRYPTO_memcmp: @convention(c) @Sendable (Input, Input, Int) -> Int32
  let EVP_aes_256_cbc: @convention(c) @Sendable () -> Object
  let EVP_aes_128_gcm: @convention(c) @Sendable () -> Object
  let EVP_CIPHER_CTX_ctrl: @convention(c) @Sendable (Object, Int32, Int32, Output) -> Int32
  let EVP_CipherFinal_ex: @convention(c) @Sendable (Object, Output, UnsafeMutablePointer<Int32>) -> Int32
  let EVP_CIPHER_CTX_new: @convention(c) @Sendable () -> Object
  let EVP_CIPHER_CTX_free: Releaser
  let EVP_CipherInit: @convention(c) @Sendable (Object, Object, Input, Input, Int32) -> Int32
  let EVP_CIPHER_CTX_set_padding: @convention(c) @Sendable (Object, Int32) -> Int32
  let EVP_CipherUpdate: @convention(c) @Sendable (Object, Output, UnsafeMutablePointer<Int32>, Input, Int32) -> Int32

  let EVP_PKEY_CTX_new: @convention(c) @Sendable (Object, Object) -> Object
  let EVP_PKEY_CTX_new_from_name: @convention(c) @Sendable (Object, Text, Text) -> Object
  let EVP_PKEY_CTX_set_group_name: @convention(c) @Sendable (Object, Text) -> Int32
  let EVP_PKEY_CTX_free: Releaser
  let EVP_PKEY_free: Releaser
  let EVP_PKEY_keygen_init: Starter
  let EVP_PKEY_generate: @convention(c) @Sendable (Object, UnsafeMutablePointer<Object>) -> Int32
  let EVP_PKEY_sign_init: Starter
  let EVP_PKEY_sign: @convention(c) @Sendable (Object, Output, Size, Input, Int) -> Int32
  let EVP_PKEY_verify_init: Starter
  let EVP_PKEY_verify: @convention(c) @Sendable (Object, Input, Int, Input, Int) -> Int32
  let EVP_MD_CTX_new: @convention(c) @Sendable () -> Object
  let EVP_MD_CTX_free: Releaser
  let EVP_DigestVerifyInit: @convention(c) @Sendable (Object, Object, Object, Object, Object) -> Int32
  let EVP_DigestVerify: @convention(c) @Sendable (Object, Input, Int, Input, Int) -> Int32
  let EVP_PKEY_derive_init: Starter
  let EVP_PKEY_derive_set_peer: @convention(c) @Sendable (Object, Object) -> Int32
  let EVP_PKEY_derive: @convention(c) @Sendable (Object, Output, Size) -> Int32

  let d2i_AutoPrivateKey: Reader
  let i2d_PrivateKey: Writer
  let d2i_PUBKEY: Reader
  let i2d_PUBKEY: Writer
  let d2i_ECDSA_SIG: Reader
  let ECDSA_SIG_get0:
    @convention(c) @Sendable (Object, UnsafeMutablePointer<Object>, UnsafeMutablePointer<Object>) -> Void
  let ECDSA_SIG_free: Releaser
  let BN_bn2binpad: @convention(c) @Sendable (Object, Output, Int32) -> Int32

  static var shared: Libcrypto { get throws(Refusal) { try loaded.get() } }
  private static let loaded = Result(catching: Libcrypto.init)

  /// The program itself if it has libcrypto already, and otherwise the oldest version from 3 on that is installed.
  private static func openLibrary() -> UnsafeMutableRawPointer? {
    if let program = whorl_load_library(nil), whorl_library_symbol(program, "EVP_Q_digest") != nil { return program }
    return (3..<100).lazy.compactMap { whorl_load_library("libcrypto.so.\($0)") }.first
  }

  private init() throws(Refusal) {
    guard let library = Self.openLibrary() else { throw Refusal(.cryptoFailure, "libcrypto") }
    func find<Function>(_ name: String) throws(Refusal) -> Function {
      guard let address = whorl_library_symbol(library, name) else { throw Refusal(.cryptoFailure, name) }
      return unsafeBitCast(address, to: Function.self)
    }
    EVP_Q_digest = try find("EVP_Q_digest")
    EVP_EncodeBlock = try find("EVP_EncodeBlock")
    EVP_get_digestbyname = try find("EVP_get_digestbyname")
    ECDH_KDF_X9_62 = try find("ECDH_KDF_X9_62")
    HMAC = try find("HMAC")
    CRYPTO_memcmp = try find("CRYPTO_memcmp")
    EVP_aes_256_cbc = try find("EVP_aes_256_cbc")
    EVP_aes_128_gcm = try find("EVP_aes_128_gcm")
    EVP_CIPHER_CTX_ctrl = try find("EVP_CIPHER_CTX_ctrl")
    EVP_CipherFinal_ex = try find("EVP_CipherFinal_ex")
    EVP_CIPHER_CTX_new = try find("EVP_CIPHER_CTX_new")
    EVP_CIPHER_CTX_free = try find("EVP_CIPHER_CTX_free")
    EVP_CipherInit = try find("EVP_CipherInit")
    EVP_CIPHER_CTX_set_padding = try find("EVP_CIPHER_CTX_set_padding")
    EVP_CipherUpdate = try find("EVP_CipherUpdate")
    EVP_PKEY_CTX_new = try find("EVP_PKEY_CTX_new")
    EVP_PKEY_CTX_new_from_name = try find("EVP_PKEY_CTX_new_from_name")
    EVP_PKEY_CTX_set_group_name = try find("EVP_PKEY_CTX_set_group_name")
    EVP_PKEY_CTX_free = try find("EVP_PKEY_CTX_free")
    EVP_PKEY_free = try find("EVP_PKEY_free")
    EVP_PKEY_keygen_init = try find("EVP_PKEY_keygen_init")
    EVP_PKEY_generate = try find("EVP_PKEY_generate")
    EVP_PKEY_sign_init = try find("EVP_PKEY_sign_init")
    EVP_PKEY_sign = try find("EVP_PKEY_sign")
    EVP_PKEY_verify_init = try find("EVP_PKEY_verify_init")
    EVP_PKEY_verify = try find("EVP_PKEY_verify")
    EVP_MD_CTX_new = try find("EVP_MD_CTX_new")
    EVP_MD_CTX_free = try find("EVP_MD_CTX_free")
    EVP_DigestVerifyInit = try find("EVP_DigestVerifyInit")
    EVP_DigestVerify = try find("EVP_DigestVerify")
    EVP_PKEY_derive_init = try find("EVP_PKEY_derive_init")
    EVP_PKEY_derive_set_peer = try find("EVP_PKEY_derive_set_peer")
    EVP_PKEY_derive = try find("EVP_PKEY_derive")
    d2i_AutoPrivateKey = try find("d2i_AutoPrivateKey")
    i2d_PrivateKey = try find("i2d_PrivateKey")
    d2i_PUBKEY = try find("d2i_PUBKEY")
    i2d_PUBKEY = try find("i2d_PUBKEY")
    d2i_ECDSA_SIG = try find("d2i_ECDSA_SIG")
    ECDSA_SIG_get0 = try find("ECDSA_SIG_get0")
    ECDSA_SIG_free = try find("ECDSA_SIG_free")
    BN_bn2binpad = try find("BN_bn2binpad")
  }
}

/// Throws unless libcrypto has returned 1, its sign of success.
func check(_ result: Int32, in function: String = #function) throws(Refusal) {
  guard result == 1 else { throw Refusal(.cryptoFailure, function) }
}

extension SecretBytes {
  /// Lets libcrypto write up to `limit` bytes. `fill` returns how many it wrote.
  convenience init(upTo limit: Int, in function: String = #function, _ fill: (Libcrypto.Output) -> Int) throws(Refusal)
  {
    self.init()
    guard append(upTo: limit, { fill($0.assumingMemoryBound(to: UInt8.self)) }) > 0 else {
      throw Refusal(.cryptoFailure, function)
    }
  }
}
