import WhorlCAdwaita
import WhorlCSystem
import WhorlGTK
import WhorlSystem
import WhorlWire

// whorl-settings: the user's fingers, what they are used for, and what they have approved. It has no privilege, and the
// daemon decides every change.

useLocale()
do {
  let arguments = try Arguments(Array(CommandLine.arguments.dropFirst()), known: ["help", "version"])
  if let extra = arguments.operands.first { throw UsageError(tr("Unexpected argument “%1”.", extra)) }
  if arguments.has("help") || arguments.has("version") {
    let help = tr("Usage: whorl-settings") + "\n" + tr("Manage your fingers, keys and secrets in a window.")
    printOutput(arguments.has("help") ? help : "whorl-settings \(version)")
    exit(0)
  }
} catch let error as UsageError {
  printError("whorl-settings: " + error.message)
  exit(2)
}

let appID = "org.whorl.Settings"
guard MainLoop.start(programName: appID) else {
  printError("whorl-settings: " + tr("There is no display to open a window on. See: whorl --help"))
  exit(1)
}
// A second start only activates the first.
let application = Object(gtk_application_get_type(), ["application-id": appID])
var settings: SettingsWindow?
application.on("activate") {
  if settings == nil { settings = SettingsWindow(of: application) }
  settings?.present()
}
exit(g_application_run(application.pointer(), 0, nil))
