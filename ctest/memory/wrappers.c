/* While this is preloaded, Valgrind passes the calls of two functions through it. */
#include <stdint.h>
#include <valgrind/memcheck.h>

/* Valgrind's own page faults and time are counted with the program's, so checks that have a tolerance are
 * left to the plain run. */
void I_WRAP_SONAME_FNNAME_ZU(NONE, check_near)(int64_t actual, int64_t expected, int64_t tolerance,
                                               const char *what, const char *file, int line) {
    OrigFn check;
    VALGRIND_GET_ORIG_FN(check);
    if (tolerance == 0)
        CALL_FN_v_6W(check, actual, expected, tolerance, what, file, line);
}

/* HSA reserves 4 GiB that only kernels use. Searching it for pointers would take ten seconds. */
long I_WRAP_SONAME_FNNAME_ZU(libhsakmtZdsoZa, hsaKmtAllocMemory)(long node, uint64_t bytes, long flags,
                                                                 void **address) {
    OrigFn allocate;
    long status;
    VALGRIND_GET_ORIG_FN(allocate);
    CALL_FN_W_WWWW(status, allocate, node, bytes, flags, address);
    if ((int)status == 0 && bytes >= 4ull << 30)
        VALGRIND_MAKE_MEM_NOACCESS(*address, bytes);
    return status;
}
