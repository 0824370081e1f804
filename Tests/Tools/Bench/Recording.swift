import Foundation
import Rig
import WhorlSystem

/// Returns the seconds that a real Goodix sensor took over each command, by the command's first two bytes. Each is the
/// median in libfprint's recording, which is a pcapng file of usbmon's packets.
func recordedDelays() throws -> [[UInt8]: Double] {
  guard let testData, let file = try Files.read(testData + "/readers/goodixmoc/custom.pcapng") else {
    throw RigError("WHORL_TEST_DATA does not name the recordings")
  }
  func number(at offset: Int) -> Int {
    Int(file.withUnsafeBytes { $0.loadUnaligned(fromByteOffset: offset, as: UInt32.self) })
  }
  let packetBlock = 6
  let bulk: UInt8 = 3
  var times: [[UInt8]: [Double]] = [:]
  var latest: (command: [UInt8], time: Double)?
  for block in sequence(first: 0, next: { $0 + number(at: $0 + 4) }).prefix(while: { $0 < file.count }) {
    let packet = block + 28
    guard number(at: block) == packetBlock, file[packet + 9] == bulk, number(at: block + 20) >= 64 + 2 else { continue }
    let time = Double(number(at: packet + 16)) + Double(number(at: packet + 24)) / 1e6
    let start = Array(file[packet + 64..<packet + 66])
    if file[packet + 8] == UInt8(ascii: "S") {
      latest = (start, time)
    } else if let latest, latest.command[0] == start[0] {
      times[latest.command, default: []].append(time - latest.time)
    }
  }
  return times.mapValues { percentile($0, 0.5) }
}
