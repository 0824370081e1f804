#define _GNU_SOURCE
#include <dlfcn.h>
#include <security/pam_appl.h>
