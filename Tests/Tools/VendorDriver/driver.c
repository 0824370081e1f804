// Stands in for a vendor's driver: a module that registers one type.
#include <glib-object.h>

typedef GObject VendorDriver;
typedef GObjectClass VendorDriverClass;

G_DEFINE_TYPE(VendorDriver, vendor_driver, G_TYPE_OBJECT)

static void vendor_driver_init(VendorDriver *driver) {}
static void vendor_driver_class_init(VendorDriverClass *class) {}
