// Describes two ports of the emulated laptop's USB controller, as a laptop's firmware does. The kernel then calls the
// first "fixed" and the second "removable". The controller numbers its USB 2 ports from 5.
DefinitionBlock ("", "SSDT", 2, "WHORL", "PORTS", 1) {
  External (\_SB.PCI0.S28, DeviceObj)
  Scope (\_SB.PCI0.S28) {
    Device (RHUB) {
      Name (_ADR, 0)
      Device (HS01) {
        Name (_ADR, 5)
        Name (_UPC, Package () { 0xFF, 0xFF, 0, 0 })
        Name (_PLD, Package () { ToPLD (PLD_Revision = 2, PLD_UserVisible = 0) })
      }
      Device (HS02) {
        Name (_ADR, 6)
        Name (_UPC, Package () { 0xFF, 0, 0, 0 })
        Name (_PLD, Package () { ToPLD (PLD_Revision = 2, PLD_UserVisible = 1) })
      }
    }
  }
}
