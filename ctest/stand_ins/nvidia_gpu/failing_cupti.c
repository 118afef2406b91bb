/* The real CUPTI, but for the decodes from FAIL_FROM to FAIL_UNTIL, which fail. Its other functions are found
 * through this library's dependency on it. */
#include <dlfcn.h>
#include <stdlib.h>

enum { CUPTI_ERROR_UNKNOWN = 999 };

int cuptiPmSamplingDecodeData(void *parameters) {
    static long calls;
    calls++;
    if (calls >= atol(getenv("FAIL_FROM")) && calls <= atol(getenv("FAIL_UNTIL")))
        return CUPTI_ERROR_UNKNOWN;
    int (*decode)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, __func__);
    return decode(parameters);
}
