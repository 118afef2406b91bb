/* The CUDA driver. */
#include "faults.h"
#include "gpu.h"

enum { DEVICES = 2, INVALID_DEVICE = 101, PCI_BUS = 33 };

extern "C" {

int cuInit(unsigned) {
    ENTER(int);
    return 0;
}

/* clpmu only chooses among CUPTIs by this, so it takes no part in the faults. */
int cuDriverGetVersion(int *version) {
    *version = fault("old-driver") ? 12060 : 13000;
    return 0;
}

int cuDeviceGetName(char *name, int size, int) {
    ENTER(int);
    strncpy(name, "Stand-in GPU", size_t(size));
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER(int);
    *value = attribute == PCI_BUS ? int(bus_of(device)) : 0;
    return 0;
}

int cuDeviceGetCount(int *count) {
    ENTER(int);
    *count = lie == "negative" ? -1 : int(lie.bend(DEVICES));
    return 0;
}

int cuDeviceGet(int *device, int index) {
    ENTER(int);
    *device = index;
    return index < DEVICES ? 0 : INVALID_DEVICE;
}

/* Ours is the second device, so that taking the first would show. */
int cuDeviceGetUuid_v2(unsigned char *uuid, int device) {
    ENTER(int);
    memcpy(uuid, UUID, sizeof UUID);
    uuid[15] = device == 0 || fault("no-uuid-match");
    return 0;
}
}
