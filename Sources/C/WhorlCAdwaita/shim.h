#pragma once
// Whorl keeps to what Debian 12 has, so newer headers need not warn of what they have deprecated since.
#define GDK_VERSION_MIN_REQUIRED GDK_VERSION_4_8
#define ADW_VERSION_MIN_REQUIRED ADW_VERSION_1_2
#include <adwaita.h>
#include <glib-unix.h>
