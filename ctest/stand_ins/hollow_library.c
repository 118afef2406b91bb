/* Stands in for any vendor's library. It lacks nearly every symbol, and tells when it is loaded. */
#include <dlfcn.h>
#include <stdio.h>

int pfm_initialize(void) {
    return 0;
}

__attribute__((constructor)) static void tell(void) {
    Dl_info own;
    if (dladdr((void *)tell, &own))
        printf("loaded %s\n", own.dli_fname);
    fflush(stdout);
}
