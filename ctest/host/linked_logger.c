/* A program that links the library and asks it to count no kernels. */
#include "check.h"

#include <clpmu.h>
#include <fcntl.h>
#include <unistd.h>

/* A failed call is logged at the level "info". */
CASE(logs_after_reusing_descriptor_2) {
    close(2);
    CHECK_EQ(open("own", O_WRONLY | O_CREAT | O_TRUNC, 0600), 2);
    clpmu_sampler *sampler;
    const char *name = "nosuch";
    CHECK(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, &name, 1, &sampler) != CLPMU_OK);
}
