import WhorlCSystem
import WhorlSystem
import WhorlWire

// whorl-tpm TCTI|none: works with the TPM, or with a key from the vault. whorld starts it, and talks to it over a
// socket on standard input. It is a separate program so that a slow TPM, and the libraries for it, stay out of the
// daemon.

/// Answers whorld's requests until it hangs up. Every TPM handle has been released when this returns.
func serve(_ daemon: Channel, tpm address: String) throws(Refusal) {
  var worker: any Worker = address == "none" ? SoftwareWorker() : try TPMWorker(at: address)
  while let request: TPMRequest = try? daemon.receive(until: nil) {
    daemon.send(TPMReply.results(try worker.results(of: request)), until: Deadline(in: 5000))
  }
}

whorl_forbid_dumps()
useLocale()
setenv("TSS2_LOG", "all+none", 0)
guard CommandLine.arguments.count == 2, Peer(ofSocket: STDIN_FILENO) != nil else {
  printError(tr("%1 is started by whorld. See whorld(8).", "whorl-tpm"))
  exit(2)
}
let daemon = Channel(Descriptor(owning: STDIN_FILENO))
do {
  try serve(daemon, tpm: CommandLine.arguments[1])
} catch {
  daemon.send(TPMReply.refused(error))
}
