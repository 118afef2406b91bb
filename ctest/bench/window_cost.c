/* What AMD's API adds to a kernel, against clFinish and a bare read of the same threads on each side. */
#include "amd.h"
#include "timing.h"

static rig bench;
static cl_kernel kernel;
static cl_perfcounter_amd counter;
static int leaders[1024], leader_count, pairs_per_finish;

static void finish_batch(int done) {
    if ((done + 1) % pairs_per_finish == 0)
        CHECK_OK(clFinish(bench.queue));
}

static void bare(int repeats) {
    for (int i = 0; i < repeats; i++) {
        enqueue_empty(bench.queue, kernel);
        finish_batch(i);
    }
}

static void finish_and_read(void) {
    CHECK_OK(clFinish(bench.queue));
    for (int i = 0; i < leader_count; i++)
        read_bare_group(leaders[i]);
}

static void blocking(int repeats) {
    for (int i = 0; i < repeats; i++) {
        finish_and_read();
        enqueue_empty(bench.queue, kernel);
        finish_and_read();
    }
}

static void queued(int repeats) {
    for (int i = 0; i < repeats; i++) {
        begin(&bench, 1, &counter);
        enqueue_empty(bench.queue, kernel);
        end(&bench, 1, &counter);
        finish_batch(i);
    }
}

static cl_int give_a_number(cl_perfcounter_amd handle, cl_perfcounter_info name, size_t size, void *value,
                            size_t *size_ret) {
    (void)handle, (void)name, (void)size, (void)size_ret;
    *(cl_ulong *)value = 1;
    return CL_SUCCESS;
}

static void ask(__typeof__(clGetPerfCounterInfoAMD) *volatile function, int repeats) {
    cl_ulong value;
    cl_int errors = 0;
    for (int i = 0; i < repeats; i++)
        errors |= function(counter, CL_PERFCOUNTER_DATA, sizeof value, &value, NULL);
    CHECK_OK(errors);
}

static void ask_nobody(int repeats) {
    ask(give_a_number, repeats);
}

static void ask_clpmu(int repeats) {
    ask(clGetPerfCounterInfoAMD, repeats);
}

CASE(get_info) {
    bench = open_rig(CL_DEVICE_TYPE_CPU, 0);
    counter = new_counter(&bench, SOFTWARE, PAGE_FAULTS);
    begin(&bench, 1, &counter);
    end(&bench, 1, &counter);
    CHECK_OK(clFinish(bench.queue));
    contender ways[] = {{.run = ask_nobody}, {.run = ask_clpmu}};
    race(ways, 2, 101, 100000);
    report("clGetPerfCounterInfoAMD / a call through a pointer", ways[1].ns, ways[0].ns, 0);
}

static int32_t take_a_name(const char *name) {
    return !name;
}

static int32_t take_nothing(void) {
    return 0;
}

static void enter_and_leave(int32_t (*volatile push)(const char *), int32_t (*volatile pop)(void),
                            int repeats) {
    int32_t errors = 0;
    for (int i = 0; i < repeats; i++) {
        errors |= push("solve");
        errors |= pop();
    }
    CHECK_OK(errors);
}

static void no_range(int repeats) {
    enter_and_leave(take_a_name, take_nothing, repeats);
}

static void range(int repeats) {
    enter_and_leave(clpmu_range_push, clpmu_range_pop, repeats);
}

CASE(ranges) {
    contender ways[] = {{.run = no_range}, {.run = range}};
    race(ways, 2, 101, 100000);
    report("clpmu_range_push and _pop / two calls through pointers", ways[1].ns, ways[0].ns, 0);
}

CASE(begin_and_end) {
    bench = open_rig(CL_DEVICE_TYPE_CPU, 0);
    kernel = new_kernel(bench.program, "empty");
    counter = new_counter(&bench, SOFTWARE, PAGE_FAULTS);
    leader_count = open_bare_groups_on_workers(leaders, 1024, 1);
    pairs_per_finish = (int)case_argument(0, 20);
    contender ways[] = {{.run = bare}, {.run = blocking}, {.run = queued}};
    race(ways, 3, 101, 200);
    report("Begin/End pair, added / clFinish and read, added", ways[2].ns - ways[0].ns,
           ways[1].ns - ways[0].ns, 0.5);
}
