import Foundation
import Rig
import Testing
import WhorlCPAM
import WhorlPAMEditing
import WhorlPAMStacks
import WhorlSystem
import WhorlWire

/// A folder of PAM files that the real libpam runs, with stub modules under the real modules' names.
final class Libpam {
  /// Gives the status of a module, by its file name and its arguments.
  typealias Modules = (_ module: String, _ arguments: [String]) -> PAMStatus

  /// Where `make` has built the stub.
  static let stub = environmentValue("WHORL_TEST_STUB_MODULE")

  let folder: String
  private let moduleFolder: String

  init() throws {
    folder = try Files.makeTemporaryFolder()
    moduleFolder = try Files.makeTemporaryFolder()
    let stub = try #require(try Files.read(Self.stub ?? "", limit: 1 << 24))
    for name in StackGenerator.stubs { try Files.write(stub, to: moduleFolder + "/" + name, synced: false) }
  }

  deinit { for path in [folder, moduleFolder] { try? Files.removeTree(path) } }

  var folders: PAMFolders { PAMFolders(paths: [folder], isDebian: true) }

  /// The path under which a rule runs the stub in this module's place.
  func path(of module: String) -> String {
    StackGenerator.stubs.contains(module) ? moduleFolder + "/" + module : module
  }

  func write(_ bytes: [UInt8], to name: String) throws {
    try Files.write(bytes, to: folder + "/" + name, synced: false)
  }

  /// Writes edited files, with the stub in place of a pam_whorl.so that an edit has named.
  func write(_ files: [PAMFile]) throws {
    for file in files {
      let added = file.rules.filter { $0.modulePath == "pam_whorl.so" }
      let edited = file.applying(added.map { .rename($0, module: path(of: $0.module)) })
      try write(edited.bytes, to: file.path.lastPathComponent)
    }
  }

  /// Loads a service's files into libpam. The loaded stack is not affected by anything that is written later.
  func load(_ service: String) throws -> LoadedStack { try LoadedStack(service, in: folder) }

  final class LoadedStack {
    private var handle: OpaquePointer?
    fileprivate var modules: Modules = { _, _ in .permissionDenied }

    fileprivate init(_ service: String, in folder: String) throws {
      var conversation = pam_conv(conv: answerStub, appdata_ptr: Unmanaged.passUnretained(self).toOpaque())
      let status = pam_start_confdir(service, "alice", &conversation, folder, &handle)
      guard status == PAM_SUCCESS else { throw RigError("pam_start failed with \(status)") }
    }

    deinit { if let handle { pam_end(handle, PAM_SUCCESS) } }

    func authenticate(with modules: @escaping Modules) throws -> PAMStatus {
      self.modules = modules
      return PAMStatus(pam_authenticate(try #require(handle), 0))
    }
  }
}

private func answerStub(
  count: Int32, messages: UnsafeMutablePointer<UnsafePointer<pam_message>?>?,
  responses: UnsafeMutablePointer<UnsafeMutablePointer<pam_response>?>?, data: UnsafeMutableRawPointer?
) -> Int32 {
  let texts = UnsafeBufferPointer(start: messages, count: Int(count)).compactMap { $0?.pointee.msg }
    .map { String(cString: $0) }
  guard let data, let path = texts.first else { return PAM_ABORT }
  let stack = Unmanaged<Libpam.LoadedStack>.fromOpaque(data).takeUnretainedValue()
  return Int32(stack.modules(path.lastPathComponent, Array(texts.dropFirst())).rawValue)
}

extension Trait where Self == ConditionTrait {
  static var needsStubModule: Self { .enabled(if: Libpam.stub != nil, "needs the stub module that make test builds") }
}
