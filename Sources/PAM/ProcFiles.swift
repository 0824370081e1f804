import WhorlCSystem

/// The number on the line of a /proc file that begins with `label`.
func procNumber(_ path: String, _ label: String) -> Int? {
  let lines = (try? Descriptor(open: path, O_RDONLY).readAll(limit: 1 << 20))?.split(separator: 0x0A)
  let digits = lines?.first { $0.starts(with: label.utf8) }?.filter { (0x30...0x39).contains($0) }
  return digits?.reduce(0) { $0 &* 10 &+ Int($1 - 0x30) }
}

/// How many descriptors a process has open on /dev/tty. `process` is a process id, or `self`.
func terminalsOpen(in process: String) -> Int {
  (3..<64).count { linkTarget("/proc/" + process + "/fd/" + String($0))?.hasSameBytes(as: "/dev/tty") == true }
}
