import WhorlCSystem
import WhorlSystem
import WhorlWire

// whorl-reader runs libfprint for whorld, which is at the other end of its standard input. Drivers parse what a USB
// device sends, so this process has no privileges and no secrets, and sees prints only for the length of one call.

private func fail(_ message: String) -> Never {
  printError("whorl-reader: " + message)
  exit(2)
}

/// Unsets libfprint's `FP_` variables. Whoever can set them can pass a socket off as a reader, load other drivers, or
/// have the USB traffic logged.
private func clearTestVariables() {
  for variable in Subprocess.environment where variable.hasPrefix("FP_") {
    unsetenv(String(variable.prefix { $0 != "=" }))
  }
}

private func run() -> Never {
  useLocale()
  guard Peer(ofSocket: STDIN_FILENO) != nil else { fail(tr("whorld runs this program. See: man whorld")) }
  let allowsVirtualReaders = CommandLine.arguments.contains("--allow-virtual-readers")
  if !allowsVirtualReaders { clearTestVariables() }
  setenv("GIO_USE_VFS", "local", 1)

  do { try Privileges.dropRoot(withVirtualReaders: allowsVirtualReaders) } catch { fail(error.message) }
  // Call these two after dropping root, because a change of user undoes them. Core dumps are forbidden because they
  // would hold prints.
  whorl_forbid_dumps()
  whorl_die_with_parent()
  whorl_ignore_signal(SIGPIPE)
  // Ignore Ctrl-C at whorld's terminal, which reaches this process too. whorld closes the readers first, and then ends
  // this process.
  whorl_ignore_signal(SIGINT)
  Server(on: Descriptor(owning: STDIN_FILENO)).run()
}

run()
