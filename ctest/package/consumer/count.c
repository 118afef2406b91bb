/* Prints how many page faults it takes to touch 1000 pages. */
#include <clpmu.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void need(clpmu_result result) {
    if (result != CLPMU_OK) {
        fprintf(stderr, "%s\n", clpmu_last_error());
        exit(1);
    }
}

int main(void) {
    clpmu_device *device;
    clpmu_group *group;
    const char *names[] = {"page-faults"};
    need(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    need(clpmu_group_create(device, names, 1, &group));

    size_t page = (size_t)getpagesize(), size = 1000 * page;
    volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    need(clpmu_group_begin(group, NULL));
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    need(clpmu_group_end(group, NULL));

    clpmu_value value = {.struct_size = sizeof value};
    need(clpmu_group_read(group, 0, &value));
    printf("%" PRIu64 "\n", value.count);
    return 0;
}
