import WhorlSystem
import WhorlWire

/// Guesses the names under which ssh may have recorded a server. A wrong guess does no harm: only one that known_hosts
/// confirms is ever shown.
package enum HostNames {
  private static let gitHosts = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org"]

  static func likely(for commandLine: [String]) -> [String] {
    let folder = (environmentValue("HOME") ?? "") + "/.ssh"
    // Read the folders that `Include` usually names, too.
    let included = [folder + "/config.d", folder + "/conf.d", "/etc/ssh/ssh_config.d"].flatMap { parent in
      ((try? Files.list(parent)) ?? []).map { parent + "/" + $0 }
    }
    let files = [folder + "/config", "/etc/ssh/ssh_config"] + included
    return candidates(commandLine: commandLine, configuration: files.compactMap(Files.text).flatMap(\.lines))
  }

  /// The likeliest come first. A server on another port than 22 is recorded as `[HOST]:PORT`.
  package static func candidates(commandLine: [String], configuration: [String]) -> [String] {
    func pieces(_ text: String) -> [String] {
      text.lowercased().split { $0.isWhitespace || "@/=,\"".contains($0) }.map(String.init)
    }
    let words = commandLine.dropFirst().prefix(200).flatMap(pieces).flatMap { (word: String) -> [String] in
      // `-p2222`, and the `host:2222` of a URL or a jump host.
      if word.hasPrefix("-p") { return [String(word.dropFirst(2))] }
      return [word] + word.split(separator: ":").map { String($0) }
    }
    let settings = configuration.map(pieces).filter { ["host", "hostname", "hostkeyalias", "port"].contains($0.first) }
    var seen: Set<String> = []
    let all = (words + settings.flatMap { $0.dropFirst() } + gitHosts).filter { seen.insert($0).inserted }
    let ports = all.filter { UInt16($0) != nil }.prefix(8)
    return all.filter { UInt16($0) == nil && !$0.hasPrefix("-") }.flatMap { host in
      [host] + ports.map { "[\(host)]:\($0)" }
    }
  }
}
