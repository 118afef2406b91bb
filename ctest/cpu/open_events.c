/* Opens a sampler for each argument, and prints what became of it, for a test that watches the system calls.
 * A line is the argument's number, a member's name, and why it is not counted. getsid ends each argument. */
#include "clpmu.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        clpmu_sampler *sampler = NULL;
        size_t members = 0;
        const char *name = arguments[i];
        clpmu_result result = clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, &name, 1, &sampler);
        if (result != CLPMU_OK)
            printf("%d\t%s\t%s\n", i, result == CLPMU_ERROR_UNAVAILABLE ? "unavailable" : "refused",
                   clpmu_last_error());
        else if (clpmu_sampler_count(sampler, &members) != CLPMU_OK)
            return 1;
        for (size_t member = 0; member < members; member++) {
            clpmu_event_info info = {.struct_size = sizeof info};
            if (clpmu_sampler_describe(sampler, member, &info) != CLPMU_OK)
                return 1;
            printf("%d\t%s\t%s\n", i, info.name, info.reason ? info.reason : "");
        }
        if (sampler)
            clpmu_sampler_release(sampler);
        syscall(SYS_getsid, 0);
    }
    return 0;
}
