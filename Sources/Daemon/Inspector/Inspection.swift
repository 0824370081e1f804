import WhorlWire

/// What whorld asks whorl-inspect about another process. Each answer takes CAP_SYS_PTRACE, which whorld does not have.
package enum Inspection: Sendable, WireValue {
  /// Answered with the path of the file that the process is running, or with none.
  case executable(pid: Int32)
  /// Answered with yes if the process runs the very file that is at that path, and only root can change that file.
  case runsFileOfRoot(pid: Int32, path: String)
  /// Answered with yes if one of the processes listens on a TCP port, or serves a connection to one.
  case servesNetwork(pids: [Int32])
  /// Answered with yes if the process's environment names a display.
  case namesDisplay(pid: Int32)
  /// Answered with the file names of the PAM modules that the process has loaded.
  case pamModules(pid: Int32)
  /// Answered with the id of the Flatpak that the process runs in, or with none, and with yes if that is certain.
  case flatpakID(pid: Int32)
  /// Answered with yes if the process's environment has SSH_CONNECTION.
  case wasStartedOverSSH(pid: Int32)

  package init(from reader: inout WireReader) throws(WireError) {
    switch try reader.tag() {
    case 1: self = .executable(pid: try reader.next())
    case 2: self = .runsFileOfRoot(pid: try reader.next(), path: try reader.next())
    case 3: self = .servesNetwork(pids: try reader.next())
    case 4: self = .namesDisplay(pid: try reader.next())
    case 5: self = .pamModules(pid: try reader.next())
    case 6: self = .flatpakID(pid: try reader.next())
    case 7: self = .wasStartedOverSSH(pid: try reader.next())
    default: throw .unknownValue
    }
  }

  package func write(to writer: WireWriter) {
    switch self {
    case .executable(let pid): writer.tag(1).put(pid)
    case .runsFileOfRoot(let pid, let path): writer.tag(2).put(pid).put(path)
    case .servesNetwork(let pids): writer.tag(3).put(pids)
    case .namesDisplay(let pid): writer.tag(4).put(pid)
    case .pamModules(let pid): writer.tag(5).put(pid)
    case .flatpakID(let pid): writer.tag(6).put(pid)
    case .wasStartedOverSSH(let pid): writer.tag(7).put(pid)
    }
  }
}

package struct InspectionRequest: Sendable, Message {
  package let number: Int64
  package let inspection: Inspection

  package init(number: Int64, _ inspection: Inspection) {
    self.number = number
    self.inspection = inspection
  }

  package init(from reader: inout WireReader) throws(WireError) {
    self.init(number: try reader.next(), try reader.next())
  }
  package func write(to writer: WireWriter) { writer.put(number).put(inspection) }
}

/// Answers may come in any order, since a user can make the inspection of their own process hang.
package struct InspectionAnswer: Sendable, Message {
  package let number: Int64
  package var isYes = false
  package var names: [String] = []

  package init(number: Int64) { self.number = number }

  package init(from reader: inout WireReader) throws(WireError) {
    number = try reader.next()
    isYes = try reader.next()
    names = try reader.next()
  }

  package func write(to writer: WireWriter) { writer.put(number).put(isYes).put(names) }
}
