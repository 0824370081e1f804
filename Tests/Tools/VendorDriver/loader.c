// Stands in for the loader in Ubuntu's libfprint (TOD). Preloaded, it opens a driver's module with each context, and
// closes it when that context is freed. The module's types outlive it, so a second context in one process loses the
// driver, and a third hangs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glib-object.h>
#include <gmodule.h>

static void close_module(gpointer module) { g_module_close(module); }

GObject *fp_context_new(void) {
  GObject *context = ((GObject * (*)(void)) dlsym(RTLD_NEXT, "fp_context_new"))();
  GModule *module = g_module_open("/opt/vendor-driver.so", G_MODULE_BIND_LOCAL);
  GType (*get_type)(void) = NULL;
  if (module == NULL || !g_module_symbol(module, "vendor_driver_get_type", (gpointer *)&get_type)) return context;
  g_printerr("The vendor's driver is %s.\n", get_type() != 0 ? "loaded" : "lost");
  g_object_set_data_full(context, "vendor-driver", module, close_module);
  return context;
}
