/* Calls in random order, against a model of what each must answer. `call_order CASE SEED STEPS` varies it. */
#include "check.h"
#include "host.h"

#include <clpmu.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { SLOTS = 4, MOST_COUNTERS = 3, UNTOUCHED = 0x5555 };

/* Minor faults come first. The kernel's own tally of them is the ground truth. */
static const char *const NAMES[MOST_COUNTERS] = {"minor-faults", "task-clock", "Minor_Faults"};

typedef enum { ABSENT, IDLE, RUNNING, ENDED } state;

/* The faults that we caused, and all that the thread had. A count lies between their growths. */
typedef struct {
    uint64_t caused, all;
} faults;

typedef struct {
    state state;
    /* A released device or group stays here, to be passed again. */
    void *handle;
    size_t counters;
    faults start, window;
} object;

static object devices[SLOTS], groups[SLOTS], samplers[SLOTS];
static uint64_t caused;
static long step;
static int counts_checked;

static size_t below(size_t limit) {
    return (size_t)random() % limit;
}

static faults so_far(void) {
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_THREAD, &usage));
    return (faults){caused, (uint64_t)usage.ru_minflt};
}

static faults since(faults start) {
    faults now = so_far();
    return (faults){now.caused - start.caused, now.all - start.all};
}

#define ANSWERS(call, expected) answers(call, expected, #call, __LINE__)

/* Checks the result, and says whether the call took effect. */
static int answers(clpmu_result result, clpmu_result expected, const char *call, int line) {
    if (result != expected)
        fprintf(stderr, "at step %ld, with the last error \"%s\":\n", step, clpmu_last_error());
    check_near(result, expected, 0, call, __FILE__, line);
    CHECK(result == CLPMU_OK || *clpmu_last_error());
    return result == CLPMU_OK;
}

static clpmu_result verdict(int is_valid, int is_in_turn) {
    return !is_valid ? CLPMU_ERROR_INVALID : !is_in_turn ? CLPMU_ERROR_STATE : CLPMU_OK;
}

static void check_count(uint64_t count, faults window) {
    if (count < window.caused || count > window.all)
        fprintf(stderr, "at step %ld the count is %lu, not %lu to %lu\n", step, count, window.caused,
                window.all);
    CHECK(count >= window.caused && count <= window.all);
    counts_checked += window.caused > 0;
}

static void check_value(const clpmu_value *value, size_t index, faults window) {
    CHECK(value->status == CLPMU_STATUS_EXACT && value->scope == CLPMU_SCOPE_THREAD && !value->reason);
    if (index != 1)
        check_count(value->count, window);
}

static void work(object *unused) {
    (void)unused;
    size_t pages = 1 + below(16);
    fault_pages(pages);
    caused += pages;
}

static void open_device(object *device) {
    if (device->state == ABSENT) {
        clpmu_device *made;
        ANSWERS(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &made), CLPMU_OK);
        *device = (object){.state = IDLE, .handle = made};
    }
}

static void release_device(object *device) {
    ANSWERS(clpmu_device_release(device->handle), verdict(device->state != ABSENT, 1));
    device->state = ABSENT;
}

static void create_group(object *group) {
    object *device = &devices[below(SLOTS)];
    size_t count = below(MOST_COUNTERS + 1);
    clpmu_group *made = NULL;
    if (group->state != ABSENT)
        return;
    if (ANSWERS(clpmu_group_create(device->handle, NAMES, count, &made),
                verdict(device->state != ABSENT && count, 1)))
        *group = (object){.state = IDLE, .handle = made, .counters = count};
    else
        CHECK(!made);
}

static void release_group(object *group) {
    ANSWERS(clpmu_group_release(group->handle), verdict(group->state != ABSENT, 1));
    group->state = ABSENT;
}

static void begin(object *group) {
    faults before = so_far();
    if (ANSWERS(clpmu_group_begin(group->handle, NULL),
                verdict(group->state != ABSENT, group->state != RUNNING))) {
        group->state = RUNNING;
        group->start = before;
    }
}

static void end(object *group) {
    if (ANSWERS(clpmu_group_end(group->handle, NULL),
                verdict(group->state != ABSENT, group->state == RUNNING))) {
        group->state = ENDED;
        group->window = since(group->start);
    }
}

static void await(object *group) {
    clpmu_result expected = verdict(group->state != ABSENT, group->state == ENDED);
    ANSWERS(clpmu_group_poll(group->handle), expected);
    ANSWERS(clpmu_group_wait(group->handle, CLPMU_WAIT_FOREVER), expected);
}

static void read_value(object *group) {
    size_t index = below(MOST_COUNTERS);
    clpmu_value value = {.struct_size = sizeof value, .count = UNTOUCHED};
    clpmu_result expected = verdict(group->state != ABSENT && index < group->counters, group->state == ENDED);
    if (ANSWERS(clpmu_group_read(group->handle, index, &value), expected))
        check_value(&value, index, group->window);
    else
        CHECK_EQ(value.count, UNTOUCHED);
}

static int32_t add_sample(const clpmu_sample *sample, void *sums) {
    ((uint64_t *)sums)[sample->counter] += sample->value;
    return 0;
}

static void walk_samples(object *group) {
    uint64_t sums[MOST_COUNTERS] = {0};
    clpmu_result expected = verdict(group->state != ABSENT, group->state == ENDED);
    if (ANSWERS(clpmu_group_for_each_sample(group->handle, add_sample, sums), expected))
        check_count(sums[0], group->window);
    CHECK_EQ(sums[2], expected == CLPMU_OK && group->counters == 3 ? sums[0] : 0);
}

static void pass_as_another_type(object *group) {
    ANSWERS(clpmu_device_release(group->handle), CLPMU_ERROR_INVALID);
    ANSWERS(clpmu_queue_release(group->handle), CLPMU_ERROR_INVALID);
    ANSWERS(clpmu_group_begin(devices[below(SLOTS)].handle, NULL), CLPMU_ERROR_INVALID);
}

static void create_sampler(object *sampler) {
    size_t count = 1 + below(MOST_COUNTERS);
    if (sampler->state == ABSENT) {
        clpmu_sampler *made;
        ANSWERS(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, NAMES, count, &made), CLPMU_OK);
        *sampler = (object){.state = IDLE, .handle = made, .counters = count};
    }
}

/* A released sampler may not be passed again, so NULL takes its place. */
static void release_sampler(object *sampler) {
    ANSWERS(clpmu_sampler_release(sampler->handle), verdict(sampler->state != ABSENT, 1));
    *sampler = (object){.state = ABSENT};
}

static void run(object *sampler) {
    faults before = so_far();
    if (ANSWERS(clpmu_sampler_run(sampler->handle), verdict(sampler->state != ABSENT, 1))) {
        sampler->state = RUNNING;
        sampler->start = before;
    }
}

static void stop(object *sampler) {
    if (ANSWERS(clpmu_sampler_stop(sampler->handle),
                verdict(sampler->state != ABSENT, sampler->state == RUNNING)))
        sampler->state = IDLE;
}

static void sample(object *sampler) {
    clpmu_value values[MOST_COUNTERS] = {{.struct_size = sizeof *values, .count = UNTOUCHED}};
    size_t room = 1 + below(MOST_COUNTERS);
    clpmu_result expected =
        verdict(sampler->state != ABSENT && room >= sampler->counters, sampler->state == RUNNING);
    faults before = so_far();
    if (!ANSWERS(clpmu_sampler_sample(sampler->handle, values, room), expected)) {
        CHECK_EQ(values[0].count, UNTOUCHED);
        return;
    }
    for (size_t index = 0; index < sampler->counters; index++)
        check_value(&values[index], index, since(sampler->start));
    sampler->start = before;
}

static const struct {
    void (*call)(object *);
    object *objects;
    size_t weight;
} CALLS[] = {
    {work, devices, 4},
    {open_device, devices, 2},
    {release_device, devices, 1},
    {create_group, groups, 4},
    {release_group, groups, 1},
    {begin, groups, 3},
    {end, groups, 4},
    {await, groups, 1},
    {read_value, groups, 4},
    {walk_samples, groups, 2},
    {pass_as_another_type, groups, 1},
    {create_sampler, samplers, 3},
    {release_sampler, samplers, 1},
    {run, samplers, 3},
    {stop, samplers, 1},
    {sample, samplers, 4},
};

CASE(groups_and_samplers_follow_the_model) {
    enum { MOST_WEIGHT = 4 };
    int idle = count_descriptors();
    long steps = case_argument(1, 20000);
    srandom((unsigned)case_argument(0, 1));
    while (step < steps) {
        size_t which = below(sizeof CALLS / sizeof *CALLS);
        if (below(MOST_WEIGHT) < CALLS[which].weight) {
            CALLS[which].call(&CALLS[which].objects[below(SLOTS)]);
            step++;
        }
    }
    for (int slot = 0; slot < SLOTS; slot++) {
        release_device(&devices[slot]);
        release_group(&groups[slot]);
        release_sampler(&samplers[slot]);
    }
    CHECK_EQ(count_descriptors(), idle);
    CHECK(counts_checked > steps / 50);
}
