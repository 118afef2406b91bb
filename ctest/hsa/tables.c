/* What the tool does with the tables of other releases of the runtime. */
#include "check.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t major, bytes, step, reserved;
    void *slots[128];
} table;

enum { SET_CU_MASK = 10 };

bool OnLoad(table *root, uint64_t version, uint64_t failed_count, const char *const *failed);
void OnUnload(void);

/* Whether the tool takes tables in which AMD's has its three functions for queues at `intercept_offset`. */
static bool is_taken(uint32_t root_major, uint32_t major, uint32_t amd_bytes, size_t intercept_offset) {
    table core = {.major = major, .bytes = 1016}, amd = {.major = major, .bytes = amd_bytes};
    table root = {.major = root_major, .bytes = 48, .slots = {&core, &amd}};
    memset(core.slots, 1, sizeof core.slots);
    memset((char *)&amd + intercept_offset, 1, 3 * sizeof(void *));
    amd.slots[SET_CU_MASK] = &amd;
    table before = core;
    bool taken = OnLoad(&root, root_major, 0, NULL);
    CHECK_EQ(memcmp(&before, &core, sizeof core) != 0, taken && getenv("CLPMU_EVENTS"));
    OnUnload();
    return taken;
}

CASE(only_known_versions_are_hooked) {
    setenv("CLPMU_EVENTS", "SQ_WAVES", 1);
    CHECK(is_taken(1, 1, 424, 296) && !is_taken(1, 1, 424, 312));
    CHECK(is_taken(1, 1, 456, 312) && !is_taken(1, 1, 456, 296));
    CHECK(is_taken(3, 2, 600, 312));
    CHECK(!is_taken(1, 1, 440, 296) && !is_taken(1, 1, 440, 312) && !is_taken(1, 1, 200, 296));
    CHECK(!is_taken(4, 2, 600, 312) && !is_taken(3, 3, 600, 312));
    CHECK(!OnLoad(NULL, 0, 0, NULL));
}

CASE(nothing_is_hooked_unless_counters_are_asked_for) {
    CHECK(is_taken(1, 1, 424, 296));
}
