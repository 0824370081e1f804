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
        // Leave the daemon time to see that the last finger has gone. Elan's driver does not report a lift.
        if reader.sensor.model == .elanmoc { try must("sleep 0.5") }
        reader.press(finger)
        usleep(200_000)
        reader.lift()
      }
      return try hasFinishedJob
    }
    return try must("cat /run/job.out")
  }

  /// Lifts the finger for long enough, by the laptop's own clock, that the next touch counts as a new one.
  package func liftFinger() throws {
    reader.lift()
    try must("sleep 2")
  }

  package func cancelJob() throws { try run("kill -KILL -$(cat /run/job.group)") }
}
