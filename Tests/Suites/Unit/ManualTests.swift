import Foundation
import Rig
import Testing
import WhorlSystem

struct ManualTests {
  private func files(in folder: String, ending suffix: String) throws -> [String] {
    try FileManager.default.subpathsOfDirectory(atPath: checkout + "/" + folder).filter { $0.hasSuffix(suffix) }
      .map { "\(checkout)/\(folder)/\($0)" }
  }

  /// The anchors of a page: those that GitHub makes of its headings, and those that it names itself.
  private func anchors(of path: String) -> [String] {
    let text = Files.text(path) ?? ""
    let headings = text.lines.filter { $0.hasPrefix("#") }.map { $0.drop { $0 == "#" }.trimmed.lowercased() }
    return headings.map { $0.replacing(" ", with: "-").filter { $0.isLetter || $0.isNumber || "-_".contains($0) } }
      + text.matches(of: /<a id="([^"]+)">/).map { String($0.1) }
  }

  @Test func `every link leads to a file, and to a heading in it`() throws {
    let pages =
      try files(in: "docs", ending: ".md")
      + Files.list(checkout).filter { $0.hasSuffix(".md") }.map { checkout + "/" + $0 }
    #expect(pages.count > 20)
    for page in pages {
      for link in (Files.text(page) ?? "").matches(of: /\]\(([^)#\s]*)#?([^)\s]*)\)/) where !link.1.contains("://") {
        let target = link.1.isEmpty ? page : page.parentFolder + "/" + link.1
        let leadsThere = Files.exists(target) && (link.2.isEmpty || anchors(of: target).contains(String(link.2)))
        #expect(leadsThere, "\(page.lastPathComponent): \(link.0)")
      }
    }
  }

  @Test func `each guide starts with its command, and has under 500 words`() throws {
    let guides = try files(in: "docs/guides", ending: ".md").compactMap(Files.text)
    #expect(guides.count >= 7)
    for guide in guides { #expect(guide.lines[2] == "```sh" && guide.words.count < 500, "\(guide.lines[0])") }
  }

  @Test func `each finding of whorl doctor has its entry under troubleshooting`() throws {
    let source = ["Doctor", "VaultFindings"].compactMap {
      Files.text("\(checkout)/Sources/Tools/CLI/Setup/\($0).swift")
    }.joined()
    let ids = source.matches(of: /(?:add\(\s*|:\s+\()"([a-z-]+)",/).map { String($0.1) }
    #expect(ids.count > 30 && Set(ids).subtracting(anchors(of: checkout + "/docs/troubleshooting.md")) == [])
  }
}
