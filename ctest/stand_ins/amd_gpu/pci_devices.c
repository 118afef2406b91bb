/* A stand-in for the PCI devices in sysfs. Once preloaded, it puts the folder SIMULATED_PCI_DEVICES in their
 * place, and ends the process if a file there is opened for writing. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char DEVICES[] = "/sys/bus/pci/devices/";

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;
    va_end(rest);

    char moved[PATH_MAX];
    if (!strncmp(path, DEVICES, strlen(DEVICES))) {
        if ((flags & O_ACCMODE) != O_RDONLY)
            abort();
        snprintf(moved, sizeof moved, "%s/%s", getenv("SIMULATED_PCI_DEVICES"), path + strlen(DEVICES));
        path = moved;
    }
    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    return real(path, flags, mode);
}
