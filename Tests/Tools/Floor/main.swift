import WhorlCFprint
import WhorlSystem
import WhorlWire

// whorl-test-floor COUNT PRINT: the benchmark's floor, which uses libfprint with no daemon. It finds the reader, and
// waits for the end of its standard input. Then it makes the fewest calls of libfprint that serve COUNT requests, 2 s
// apart. It prints the time of each request and of each match.

let devices = fp_context_get_devices(fp_context_new())
guard let device = devices?.pointee.pdata.pointee?.assumingMemoryBound(to: FpDevice.self),
  let count = CommandLine.arguments.dropFirst().first.flatMap({ Int($0) }),
  let bytes = try Files.read(CommandLine.arguments.last ?? "")
else { exit(1) }
let print = fp_print_deserialize(bytes, gsize(bytes.count), nil)
while readLine() != nil {}

for request in 0..<count {
  let isFirst = request == 0
  if !isFirst { sleep(2) }
  printOutput("request \(microsecondsAwake())")
  if isFirst, fp_device_open_sync(device, nil, nil) == 0 { exit(1) }
  var isMatch: gboolean = 0
  while isMatch == 0 {
    let report: FpMatchCb = { _, match, _, _, _ in if match != nil { printOutput("match \(microsecondsAwake())") } }
    guard fp_device_verify_sync(device, print, nil, report, nil, &isMatch, nil, nil) != 0 else { exit(1) }
  }
}
fp_device_close_sync(device, nil, nil)

func microsecondsAwake() -> Int { Int(g_get_monotonic_time()) }
