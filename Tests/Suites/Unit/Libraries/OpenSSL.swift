import Foundation
import WhorlSystem

/// The `openssl` command, as the judge of signatures and shared secrets.
final class OpenSSL {
  private let folder = "/tmp/whorl-openssl." + randomBytes(6).hexadecimal

  deinit { try? Files.removeTree(folder) }

  /// Runs openssl in a folder that holds `files`. Returns the content of the file `out`, or nil if openssl fails.
  func run(_ arguments: String, files: [String: Data] = [:]) throws -> Data? {
    for (name, bytes) in files.merging(["out": Data()], uniquingKeysWith: { $1 }) {
      try Files.write(Array(bytes), to: folder + "/" + name, synced: false)
    }
    guard Subprocess.run(["sh", "-c", "cd \(folder) && openssl " + arguments]).status == 0 else { return nil }
    return try Files.read(folder + "/out").map { Data($0) }
  }

  /// True if openssl accepts the signature. `key` is a public key in X.509's form.
  func verifies(_ signature: Data, of message: Data, key: Data, hash: String = "sha256") throws -> Bool {
    let files = ["key": key, "signature": signature, "message": message]
    return try run("dgst -\(hash) -verify key -keyform DER -signature signature message", files: files) != nil
  }

  /// Writes a new private key to the file `own`, and returns its public key in X.509's form.
  func makeKey() throws -> Data? {
    try run("ecparam -name prime256v1 -genkey -out own && openssl pkey -in own -pubout -outform DER -out out")
  }
}
