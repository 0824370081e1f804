/// The file `/.flatpak-info`, which Flatpak puts in each sandbox, and which the app inside cannot change.
package enum FlatpakInfo {
  /// The app's id, with which Flatpak begins the file. Nil unless it is fit to be a part of a file's name.
  package static func appID(in file: [UInt8]) -> String? {
    let start = Array("[Application]\nname=".utf8)
    guard file.starts(with: start) else { return nil }
    let id = String(decoding: file.dropFirst(start.count).prefix { $0 != 0x0A }, as: UTF8.self)
    let isPlain = id.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "._-".contains($0)) }
    return isPlain && (1...255).contains(id.count) ? id : nil
  }
}
