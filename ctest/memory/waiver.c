/* The linker passes a sanitized harness's checks through this. */
#include "check.h"

__typeof__(check_near) __real_check_near;

/* The sanitizer's own page faults and time are counted with the program's, so checks that have a tolerance
 * are left to the plain run. */
void __wrap_check_near(int64_t actual, int64_t expected, int64_t tolerance, const char *what,
                       const char *file, int line) {
    if (tolerance == 0)
        __real_check_near(actual, expected, tolerance, what, file, line);
}
