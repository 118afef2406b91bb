/* What the sampler costs, against a bare group read and PAPI on the same software events. */
#include "sampling.h"
#include "timing.h"

#include <dlfcn.h>
#include <papi.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 4001, REPEATS = 25, MOST_THREADS = 256 };

static const char *const OUR_NAMES[] = {"page-faults", "task-clock", "minor-faults", "major-faults"};
static const char *const PAPI_NAMES[] = {"perf::PAGE-FAULTS", "perf::TASK-CLOCK", "perf::MINOR-FAULTS",
                                         "perf::MAJOR-FAULTS"};

static clpmu_sampler *sampler;
static int leaders[MOST_THREADS], leader_count, papi_set;
static long long papi_values[4];

/* PAPI refuses even software events on a processor that is newer than its libpfm4. There, this passes off
 * the raw PMU as the core's. PAPI asks only while it sets up, so nothing that is timed changes. */
pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *info) {
    pfm_err_t (*next)(pfm_pmu_t, pfm_pmu_info_t *) = dlsym(RTLD_NEXT, "pfm_get_pmu_info");
    pfm_err_t result = next(pmu, info);
    if (result != PFM_SUCCESS || strcmp(info->name, "perf_raw") != 0)
        return result;
    for (pfm_pmu_t other = PFM_PMU_NONE; other < PFM_PMU_MAX; other++) {
        pfm_pmu_info_t known = {0};
        if (next(other, &known) == PFM_SUCCESS && known.is_present && known.type == PFM_PMU_TYPE_CORE)
            return result;
    }
    info->type = PFM_PMU_TYPE_CORE;
    info->num_cntrs = 6;
    return result;
}

static void bare_read(int repeats) {
    for (int i = 0; i < repeats; i++)
        for (int group = 0; group < leader_count; group++)
            read_bare_group(leaders[group]);
}

static void our_sample(int repeats) {
    for (int i = 0; i < repeats; i++)
        if (clpmu_sampler_sample(sampler, values, MOST_VALUES))
            abort();
}

static void our_window(int repeats) {
    for (int i = 0; i < repeats; i++)
        if (clpmu_sampler_run(sampler) || clpmu_sampler_sample(sampler, values, MOST_VALUES) ||
            clpmu_sampler_stop(sampler))
            abort();
}

static void papi_read(int repeats) {
    for (int i = 0; i < repeats; i++)
        if (PAPI_read(papi_set, papi_values))
            abort();
}

static void papi_window(int repeats) {
    for (int i = 0; i < repeats; i++)
        if (PAPI_start(papi_set) || PAPI_stop(papi_set, papi_values))
            abort();
}

static void race_papi(int events) {
    CHECK_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
    papi_set = PAPI_NULL;
    CHECK_OK(PAPI_create_eventset(&papi_set));
    for (int i = 0; i < events; i++)
        CHECK_OK(PAPI_add_named_event(papi_set, PAPI_NAMES[i]));
    leaders[leader_count++] = open_bare_group(0, events);
    sampler = start_sampler(CLPMU_SCOPE_THREAD, OUR_NAMES, (size_t)events);

    CHECK_OK(PAPI_start(papi_set));
    contender reads[] = {{.run = bare_read}, {.run = our_sample}, {.run = papi_read}};
    race(reads, 3, ROUNDS, REPEATS);
    CHECK_OK(PAPI_stop(papi_set, papi_values));
    report("sample / bare group read", reads[1].ns, reads[0].ns, 1.03);
    report("PAPI_read / bare group read", reads[2].ns, reads[0].ns, 0);

    contender windows[] = {{.run = our_window}, {.run = papi_window}};
    race(windows, 2, ROUNDS, REPEATS);
    report("run, sample and stop / PAPI_start and PAPI_stop", windows[0].ns, windows[1].ns, 0.5);
}

CASE(one_event) {
    race_papi(1);
}

CASE(four_events) {
    race_papi(4);
}

static pthread_barrier_t started;

static void *idle(void *id) {
    *(int32_t *)id = gettid();
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return NULL;
}

static clpmu_sampler *few, *many;

static void sample_few(int repeats) {
    sampler = few;
    our_sample(repeats);
}

static void sample_many(int repeats) {
    sampler = many;
    our_sample(repeats);
}

static clpmu_sampler *sampler_of(const int32_t *threads, int count, int events) {
    clpmu_sampler *made;
    CHECK_OK(
        clpmu_sampler_create(CLPMU_SCOPE_THREAD, threads, (size_t)count, OUR_NAMES, (size_t)events, &made));
    CHECK_OK(clpmu_sampler_run(made));
    return made;
}

/* The argument is the number of events. Four need `ulimit -n 4096`. */
CASE(threads) {
    int events = (int)case_argument(0, 1);
    CHECK(events >= 1 && events <= 4);
    int32_t ids[MOST_THREADS];
    CHECK_OK(pthread_barrier_init(&started, NULL, MOST_THREADS + 1));
    for (int i = 0; i < MOST_THREADS; i++)
        CHECK_OK(pthread_create(&(pthread_t){0}, NULL, idle, &ids[i]));
    pthread_barrier_wait(&started);
    few = sampler_of(ids, 2, events);
    for (int count = 4; count <= MOST_THREADS; count *= 4) {
        while (leader_count < count) {
            leaders[leader_count] = open_bare_group(ids[leader_count], events);
            leader_count++;
        }
        many = sampler_of(ids, count, events);
        contender ways[] = {{.run = sample_few}, {.run = sample_many}, {.run = bare_read}};
        race(ways, 3, 401, 10);
        char what[80];
        snprintf(what, sizeof what, "sample, for each of %d threads / for each of 2", count);
        report(what, ways[1].ns / count, ways[0].ns / 2, 1);
        snprintf(what, sizeof what, "sample of %d threads / bare group reads", count);
        report(what, ways[1].ns, ways[2].ns, 0);
        CHECK_OK(clpmu_sampler_release(many));
    }
}
