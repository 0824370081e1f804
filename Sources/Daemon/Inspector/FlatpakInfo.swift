/// The file `/.flatpak-info`, which Flatpak puts in each sandbox, and which the app inside cannot change.
package enum FlatpakInfo {
  /// The id with which Flatpak begins the file: the app's, or that of a runtime which is run with no app. Nil unless it is
  /// fit to be a part of a file's name.
  package static func appID(in file: [UInt8]) -> String? {
    let starts = ["[Application]\nname=".utf8, "[Runtime]\nname=".utf8]
    guard let start = starts.first(where: file.starts) else { return nil }
    let id = String(decoding: file.dropFirst(start.count).prefix { $0 != 0x0A }, as: UTF8.self)
    let isPlain = id.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "._-".contains($0)) }
    return isPlain && (1...255).contains(id.count) ? id : nil
  }
}
