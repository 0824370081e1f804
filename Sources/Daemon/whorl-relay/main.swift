import WhorlCSystem
import WhorlCSystemd
import WhorlSystem
import WhorlWire

// whorl-relay: makes the security key's device, and passes its reports to and from the agent of the user at the seat.
// Whoever holds /dev/uhid can also make a virtual keyboard, so only this small program is given it.

useLocale()
guard CommandLine.arguments.count == 1, sd_listen_fds(1) == 1 else {
  printError(tr("%1 is started by systemd. See whorld(8).", "whorl-relay"))
  exit(2)
}
do {
  var relay = try Relay(listener: Descriptor(owning: SD_LISTEN_FDS_START))
  while true { try relay.serveNextEvent() }
} catch {
  printError("whorl-relay: " + error.text)
  exit(1)
}
