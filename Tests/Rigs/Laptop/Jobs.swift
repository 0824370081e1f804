import Foundation
import Rig

/// One command at a time that runs in the laptop's background, as root, while the test works the reader.
extension EmulatedLaptop {
  package func startJob(_ script: String) throws {
    try write(script, to: "/run/job")
    try must(
      """
      rm -f /run/job.status
      setsid sh -c 'stdbuf -oL sh /run/job; echo $? >/run/job.status' >/run/job.out 2>&1 & echo $! >/run/job.group
      """)
  }

  package var hasFinishedJob: Bool { get throws { try run("test -s /run/job.status").status == 0 } }

  /// Waits for the job's end, and returns its output. With `finger`, touches the reader whenever it listens.
  @discardableResult package func finishJob(touchingWith finger: String? = nil, within seconds: Int = 120) throws
    -> String
  {
    try wait(for: "the job's end", within: seconds) {
      if let finger, reader.isInviting {
        reader.press(finger)
        usleep(200_000)
        reader.lift()
      }
      return try hasFinishedJob
    }
    return try must("cat /run/job.out")
  }

  package func cancelJob() throws { try run("kill -KILL -$(cat /run/job.group)") }
}
