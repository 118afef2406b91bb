/* Making and releasing an object many times leaves the process as it was. */
#include "check.h"
#include "host.h"

#include <clpmu_hsa_pmu.h>
#include <malloc.h>
#include <stdio.h>

enum { WARM_UP = 100, CYCLES = 10000, SOFTWARE = 0x1001, PAGE_FAULTS = 2 };

static const char *const NAMES[] = {"page-faults", "task-clock"};
static const HsaServicesApiTable *services;
static clpmu_device *lasting_device;
static clpmu_group *lasting_group;
static HsaPmu lasting_pmu;

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static int count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (int next; (next = getc(maps)) != EOF;)
        count += next == '\n';
    fclose(maps);
    return count;
}

static void check_flat(void (*cycle)(int)) {
    CHECK_OK(HsaGetServicesApiTable(&services));
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &lasting_device));
    for (int i = 0; i < WARM_UP; i++)
        cycle(i);
    int threads = count_threads(), descriptors = count_descriptors(), mappings = count_mappings();
    size_t heap = heap_bytes();
    for (int i = 0; i < CYCLES; i++)
        cycle(i);
    /* The allocator's caches count as used. The smallest leak in every fourth cycle is twice this. */
    CHECK_NEAR(heap_bytes(), heap, 4 * CYCLES);
    CHECK_EQ(count_threads(), threads);
    CHECK_EQ(count_descriptors(), descriptors);
    CHECK_EQ(count_mappings(), mappings);
}

/* Cycles stop after 0, 1, 2 or 3 steps in turn, so that an object is released in each of its states. */
static int reaches(int cycle, int step) {
    return cycle % 4 >= step;
}

static clpmu_scope scope_of(int cycle) {
    return cycle % 5 ? CLPMU_SCOPE_THREAD : CLPMU_SCOPE_PROCESS;
}

static void use_group(clpmu_group *group, int cycle) {
    clpmu_value value = {.struct_size = sizeof value};
    if (reaches(cycle, 1))
        CHECK_OK(clpmu_group_begin(group, NULL));
    if (reaches(cycle, 2))
        CHECK_OK(clpmu_group_end(group, NULL));
    if (reaches(cycle, 3))
        CHECK_OK(clpmu_group_read(group, 0, &value));
}

static void cycle_group(int cycle) {
    clpmu_device *device = lasting_device;
    clpmu_group *group;
    if (cycle % 3)
        CHECK_OK(clpmu_device_open_cpu(scope_of(cycle), NULL, 0, &device));
    CHECK_OK(clpmu_group_create(device, NAMES, 2, &group));
    if (device != lasting_device)
        CHECK_OK(clpmu_device_release(device));
    use_group(group, cycle);
    CHECK_OK(clpmu_group_release(group));
}

CASE(devices_and_groups) {
    check_flat(cycle_group);
}

static void cycle_window(int cycle) {
    if (!lasting_group)
        CHECK_OK(clpmu_group_create(lasting_device, NAMES, 2, &lasting_group));
    use_group(lasting_group, cycle | 2);
}

CASE(windows_of_one_group) {
    check_flat(cycle_window);
}

static void cycle_sampler(int cycle) {
    clpmu_sampler *sampler;
    clpmu_value values[2] = {{.struct_size = sizeof *values}};
    CHECK_OK(clpmu_sampler_create(scope_of(cycle), NULL, 0, NAMES, 2, &sampler));
    if (reaches(cycle, 1))
        CHECK_OK(clpmu_sampler_run(sampler));
    if (reaches(cycle, 2))
        CHECK_OK(clpmu_sampler_sample(sampler, values, 2));
    if (reaches(cycle, 3))
        CHECK_OK(clpmu_sampler_stop(sampler));
    CHECK_OK(clpmu_sampler_release(sampler));
}

CASE(samplers) {
    check_flat(cycle_sampler);
}

static void cycle_refusal(int cycle) {
    const char *names[] = {"page-faults", "task-clock:k"};
    clpmu_group *group;
    clpmu_sampler *sampler;
    CHECK_EQ(clpmu_group_create(lasting_device, names, 2, &group), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_create(scope_of(cycle), NULL, 0, names, 2, &sampler), CLPMU_ERROR_INVALID);
}

CASE(refused_groups_and_samplers) {
    check_flat(cycle_refusal);
}

static HsaCounter new_counter(HsaPmu pmu, HsaCounterBlock *block) {
    HsaCounter counter;
    uint32_t event = PAGE_FAULTS;
    CHECK_OK(services->HsaPmuGetCounterBlockById(pmu, SOFTWARE, block));
    CHECK_OK(services->HsaPmuCreateCounter(*block, &counter));
    CHECK_OK(services->HsaPmuCounterSetParameter(counter, kHsaCounterParameterEventIndex, 4, &event));
    CHECK_OK(services->HsaPmuCounterSetEnabled(counter, true));
    return counter;
}

static void cycle_pmu(int cycle) {
    HsaPmu pmu;
    HsaCounterBlock block;
    uint64_t count;
    CHECK_OK(services->HsaCreatePmu(lasting_device, &pmu));
    HsaCounter counter = new_counter(pmu, &block);
    if (reaches(cycle, 1))
        CHECK_OK(services->HsaPmuBegin(pmu, NULL, true));
    if (reaches(cycle, 2))
        CHECK_OK(services->HsaPmuEnd(pmu, NULL));
    if (reaches(cycle, 3))
        CHECK_OK(services->HsaPmuCounterGetResult(counter, &count));
    CHECK_OK(services->HsaReleasePmu(pmu));
}

CASE(pmus_with_their_blocks_and_counters) {
    check_flat(cycle_pmu);
}

/* One counter stays, is never reset and is never read. The others come and go. */
static void cycle_counter(int cycle) {
    HsaCounterBlock block;
    if (!lasting_pmu) {
        CHECK_OK(services->HsaCreatePmu(NULL, &lasting_pmu));
        new_counter(lasting_pmu, &block);
    }
    HsaCounter counter = new_counter(lasting_pmu, &block);
    if (reaches(cycle, 1)) {
        CHECK_OK(services->HsaPmuBegin(lasting_pmu, NULL, false));
        CHECK_OK(services->HsaPmuEnd(lasting_pmu, NULL));
    }
    CHECK_OK(services->HsaPmuDestroyCounter(block, counter));
}

CASE(counters_and_windows_of_one_pmu) {
    check_flat(cycle_counter);
}
