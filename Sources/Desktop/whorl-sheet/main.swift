import WhorlCSystem
import WhorlGTK
import WhorlSystem
import WhorlWire

// whorl-sheet shows the requests of one user on one display. The first program that needs it starts it, with a listening
// socket as its standard input, and it exits when it has nothing left to show.

var isListening: Int32 = 0
var optionSize = socklen_t(MemoryLayout<Int32>.size)
guard getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &isListening, &optionSize) == 0, isListening != 0 else {
  printError(
    "whorl-sheet: " + tr("Whorl starts this program when it is needed. To see it, run: whorl auth --reason Test"))
  exit(2)
}
// Let go of the program that started the sheet: its pipes, its terminal and its folder. Other programs use the sheet too.
closefrom(3)
setsid()
_ = chdir("/")
unsetenv("LD_PRELOAD")

guard MainLoop.start(programName: "org.whorl.Sheet") else { exit(1) }
let sheet = Sheet(listeningOn: Descriptor(owning: STDIN_FILENO))
withExtendedLifetime(sheet) { MainLoop.run() }
