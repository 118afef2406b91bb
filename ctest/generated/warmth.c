#include "warmth.h"
#include "check.h"
#include "host.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* llvmpipe takes megabytes for each queue, and its workers fault if they allocate beyond the warm heap. */
enum { HEAP_BYTES = 48 << 20 };
/* How much of each anonymous mapping is warmed. TBB, under Intel's runtime, does not use malloc. It maps a
 * heap of several megabytes in advance, and each cold slab that it takes from there costs three faults. */
enum { TOP_BYTES = 16 << 20 };

void keep_one_heap(void) {
    CHECK(mallopt(M_ARENA_MAX, 1) && mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, INT32_MAX));
}

void warm_heap(void) {
    /* Without `volatile`, the compiler removes both calls and the heap does not grow. */
    void *volatile room = malloc(HEAP_BYTES);
    free(room);
    /* Earlier allocations may have left pages untouched anywhere in the heap, not only at its end. */
    static uintptr_t warm_until;
    struct mallinfo2 heap = mallinfo2();
    uintptr_t end = (uintptr_t)sbrk(0), page = page_size();
    uintptr_t start = (warm_until ? warm_until : end - heap.arena) / page * page;
    if (madvise((void *)start, end - start, MADV_POPULATE_WRITE) != 0)
        skip("Linux 5.14 is needed to make memory resident");
    warm_until = end;
}

void warm_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    for (char line[4400], access[5]; fgets(line, sizeof line, maps);) {
        uintptr_t start, end;
        CHECK_EQ(sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s", &start, &end, access), 3);
        bool is_file = strchr(line, '/') != NULL;
        if (access[0] != 'r' || access[3] != 'p')
            continue;
        if (!is_file && end - start > TOP_BYTES)
            start = end - TOP_BYTES;
        /* This fails for a few special mappings, which take no faults anyway. */
        madvise((void *)start, end - start, access[1] == 'w' ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
    }
    fclose(maps);
}
