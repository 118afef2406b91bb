/* Calls that go to one library's own exports, whichever comes first in the program's look-up order. */
#ifndef LIBRARY_H
#define LIBRARY_H

#include "check.h"

#include <dlfcn.h>
#include <stdlib.h>

#define IN(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* Loads the file that the variable names, as a loader loads a driver or a layer. */
static inline void *load(const char *variable) {
    CHECK(getenv(variable));
    void *library = dlopen(getenv(variable), RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    return library;
}

#endif
