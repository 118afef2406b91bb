/* The native API, in a program that has no OpenCL. */
#include "check.h"
#include "host.h"

#include <clpmu.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static clpmu_device *cpu(clpmu_scope scope, const int32_t *threads, size_t count) {
    clpmu_device *device;
    CHECK_OK(clpmu_device_open_cpu(scope, threads, count, &device));
    return device;
}

/* The group outlives its device. */
static clpmu_group *faults_of(clpmu_device *device) {
    const char *names[] = {"page-faults", "task-clock", "Faults"};
    clpmu_group *group;
    CHECK_OK(clpmu_group_create(device, names, 3, &group));
    CHECK_OK(clpmu_device_release(device));
    return group;
}

static clpmu_value value_of(clpmu_group *group, size_t index) {
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_group_wait(group, CLPMU_WAIT_FOREVER));
    CHECK_OK(clpmu_group_read(group, index, &value));
    return value;
}

CASE(devices_blocks_and_events_agree) {
    clpmu_device *device;
    size_t count = 0, in_blocks = 0, numbered = 0;
    CHECK_OK(clpmu_device_list(&device, 1, &count));
    CHECK(count >= 1);
    clpmu_device_info info = {.struct_size = sizeof info};
    CHECK_OK(clpmu_device_describe(device, &info));
    CHECK_TEXT(info.name, "host CPU");
    clpmu_block_info block = {.struct_size = sizeof block};
    for (size_t i = 0; i < info.block_count; i++) {
        CHECK_OK(clpmu_device_block(device, i, &block));
        CHECK_EQ(block.block == 0x1001, strcmp(block.name, "software") == 0);
        in_blocks += block.event_count;
    }
    CHECK_EQ(clpmu_device_block(device, info.block_count, &block), CLPMU_ERROR_INVALID);
    clpmu_event_info event = {.struct_size = sizeof event}, again = event;
    for (size_t i = 0; i < info.event_count; i++) {
        CHECK_OK(clpmu_device_event(device, i, &event));
        CHECK_OK(clpmu_device_find(device, event.name, &again));
        CHECK(again.block == event.block && again.event == event.event);
        numbered += event.block != CLPMU_NONE;
    }
    CHECK(numbered > 20 && numbered == in_blocks);

    CHECK_OK(clpmu_device_find_number(device, 0x1001, 2, &event));
    CHECK(strcmp(event.name, "page-faults") == 0 && !event.reason && event.scope == CLPMU_SCOPE_PROCESS);
    CHECK_OK(clpmu_device_find(device, "cycles", &event));
    CHECK_EQ(event.reason == NULL, has_hardware_event(0));
    CHECK_EQ(clpmu_device_find(device, "cylces", &event), CLPMU_ERROR_UNKNOWN);
    CHECK_TEXT(clpmu_last_error(), "did you mean cycles");
}

static int32_t note_counter(const clpmu_sample *sample, void *counts) {
    ((uint64_t *)counts)[sample->counter] += sample->value;
    return 0;
}

CASE(a_list_has_its_counters_and_then_its_metrics) {
    clpmu_device *device = cpu(CLPMU_SCOPE_THREAD, NULL, 0);
    clpmu_group *mixed, *whole;
    CHECK_EQ(clpmu_group_create_from_list(device, "page-fault-rat", &mixed), CLPMU_ERROR_UNKNOWN);
    CHECK_OK(clpmu_group_create_from_list(device, "page-fault-rate, dram-bandwidth", &mixed));
    CHECK_OK(clpmu_group_create_from_list(device, "task-clock,page-fault-rate", &whole));
    const char *names[] = {"page-faults", "dram-bandwidth", "page-fault-rate"};
    clpmu_event_info info = {.struct_size = sizeof info};
    size_t count;
    CHECK(clpmu_group_count(mixed, &count) == CLPMU_OK && count == 3);
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(clpmu_group_describe(mixed, i, &info));
        CHECK(strcmp(info.name, names[i]) == 0 && (info.reason != NULL) == (i == 1));
    }
    CHECK_EQ(clpmu_group_describe(mixed, count, &info), CLPMU_ERROR_INVALID);

    clpmu_group *groups[] = {mixed, whole};
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(clpmu_group_begin(groups[i], NULL));
        fault_pages(500);
        CHECK_OK(clpmu_group_end(groups[i], NULL));
    }
    CHECK_NEAR(value_of(mixed, 0).count, 500, 8);
    CHECK(value_of(mixed, 1).status == CLPMU_STATUS_UNAVAILABLE && isnan(value_of(mixed, 1).real));
    CHECK(value_of(mixed, 2).real > 0 && value_of(mixed, 2).count == CLPMU_NONE);
    uint64_t sampled[3] = {0};
    CHECK_OK(clpmu_group_for_each_sample(whole, note_counter, sampled));
    CHECK_EQ(sampled[1], value_of(whole, 1).count);
    CHECK_OK(clpmu_group_release(mixed));
    CHECK_OK(clpmu_group_release(whole));
    CHECK_OK(clpmu_device_release(device));
}

CASE(perfs_group_takes_an_index_for_each_event) {
    const char *names[] = {"{task-clock,page-faults}", "minor-faults/name=minor/"};
    clpmu_device *device = cpu(CLPMU_SCOPE_THREAD, NULL, 0);
    clpmu_group *group;
    CHECK_OK(clpmu_group_create(device, names, 2, &group));
    CHECK_OK(clpmu_group_begin(group, NULL));
    fault_pages(500);
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_NEAR(value_of(group, 1).count, 500, 8);
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK(clpmu_group_describe(group, 2, &info) == CLPMU_OK && strcmp(info.name, "minor") == 0);
    CHECK_OK(clpmu_group_release(group));
    CHECK_OK(clpmu_device_release(device));
}

CASE(a_collection_needs_valid_settings) {
    CHECK_EQ(clpmu_collection_start(), CLPMU_ERROR_INVALID);
    CHECK_TEXT(clpmu_last_error(), "set CLPMU_EVENTS");
    CHECK_OK(setenv("CLPMU_EVENTS", "page-faults", 1) || setenv("CLPMU_LAUNCHES", "x", 1));
    CHECK_EQ(clpmu_collection_start(), CLPMU_ERROR_INVALID);
    CHECK_TEXT(clpmu_last_error(), "CLPMU_LAUNCHES");
    CHECK_OK(setenv("CLPMU_LAUNCHES", "", 1));
    CHECK_OK(clpmu_collection_start());
    CHECK_EQ(clpmu_collection_start(), CLPMU_ERROR_STATE);
    CHECK_OK(clpmu_collection_flush());
}

static pthread_barrier_t step;
static int32_t worker_id;

static void *worker(void *unused) {
    fault_pages(1);
    worker_id = gettid();
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    fault_pages(300);
    pthread_barrier_wait(&step);
    return unused;
}

CASE(each_scope_counts_its_own_threads) {
    pthread_t thread;
    pthread_barrier_init(&step, NULL, 2);
    CHECK_OK(pthread_create(&thread, NULL, worker, NULL));
    pthread_barrier_wait(&step);
    const int32_t named_twice[] = {worker_id, worker_id};
    clpmu_group *groups[] = {faults_of(cpu(CLPMU_SCOPE_THREAD, NULL, 0)),
                             faults_of(cpu(CLPMU_SCOPE_WORKERS, named_twice, 2)),
                             faults_of(cpu(CLPMU_SCOPE_PROCESS, NULL, 0))};
    for (int i = 0; i < 3; i++)
        CHECK_OK(clpmu_group_begin(groups[i], NULL));
    pthread_barrier_wait(&step);
    fault_pages(1000);
    pthread_barrier_wait(&step);
    const int expected[] = {1000, 300, 1300};
    for (int i = 0; i < 3; i++)
        CHECK_OK(clpmu_group_end(groups[i], NULL));
    for (int i = 0; i < 3; i++) {
        clpmu_value value = value_of(groups[i], 0);
        CHECK_NEAR(value.count, expected[i], 12);
        CHECK(value.scope == (clpmu_scope)i && value.status == CLPMU_STATUS_EXACT && value.fraction == 1 &&
              !value.reason);
        CHECK_EQ(value_of(groups[i], 2).count, value.count);
    }
    pthread_join(thread, NULL);
}

static int32_t add_sample(const clpmu_sample *sample, void *sums) {
    CHECK_TEXT(sample->block_name, "software");
    CHECK_EQ(sample->counter_id, sample->counter == 1 ? 1 : 2);
    ((uint64_t *)sums)[sample->counter] += sample->value;
    return 0;
}

CASE(samples_add_up_to_the_values) {
    clpmu_group *group = faults_of(cpu(CLPMU_SCOPE_THREAD, NULL, 0));
    CHECK_OK(clpmu_group_begin(group, NULL));
    fault_pages(100);
    CHECK_OK(clpmu_group_end(group, NULL));
    uint64_t sums[3] = {0};
    CHECK_OK(clpmu_group_for_each_sample(group, add_sample, sums));
    for (size_t i = 0; i < 3; i++)
        CHECK(sums[i] >= 100 && sums[i] == value_of(group, i).count);
}

CASE(calls_out_of_turn_and_bad_handles_are_refused) {
    int idle = count_descriptors();
    clpmu_device *device = cpu(CLPMU_SCOPE_THREAD, NULL, 0);
    clpmu_group *group = faults_of(device);
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_EQ(clpmu_device_release(device), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, &(int32_t){getppid()}, 1, &device),
             CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_device_open_cpu(CLPMU_SCOPE_DEVICE, NULL, 0, &device), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_group_end(group, NULL), CLPMU_ERROR_STATE);
    CHECK_EQ(clpmu_group_begin(group, (clpmu_queue *)group), CLPMU_ERROR_INVALID);
    CHECK_OK(clpmu_group_begin(group, NULL));
    CHECK_EQ(clpmu_group_begin(group, NULL), CLPMU_ERROR_STATE);
    CHECK_EQ(clpmu_group_read(group, 0, &value), CLPMU_ERROR_STATE);
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_OK(clpmu_group_poll(group));
    CHECK_EQ(clpmu_group_read(group, 3, &value), CLPMU_ERROR_INVALID);
    CHECK_OK(clpmu_group_release(group));
    CHECK_EQ(clpmu_group_poll(group), CLPMU_ERROR_INVALID);
    CHECK_EQ(count_descriptors(), idle);
}

CASE(closed_descriptors_lose_one_window_and_no_more) {
    clpmu_group *group = faults_of(cpu(CLPMU_SCOPE_THREAD, NULL, 0));
    CHECK_OK(clpmu_group_begin(group, NULL));
    closefrom(3);
    CHECK_OK(clpmu_group_end(group, NULL));
    clpmu_value lost = value_of(group, 0);
    CHECK(lost.status == CLPMU_STATUS_LOST && lost.count == CLPMU_NONE && isnan(lost.real));
    CHECK_TEXT(lost.reason, "closed");
    CHECK_OK(clpmu_group_begin(group, NULL));
    fault_pages(200);
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_NEAR(value_of(group, 0).count, 200, 4);
}

CASE(structures_of_older_and_newer_callers_are_served) {
    clpmu_device *device = cpu(CLPMU_SCOPE_THREAD, NULL, 0);
    struct {
        clpmu_event_info known;
        uint64_t future;
    } info;
    memset(&info, 0x55, sizeof info);
    info.known.struct_size = offsetof(clpmu_event_info, block);
    CHECK_OK(clpmu_device_find(device, "faults", &info.known));
    CHECK(strcmp(info.known.name, "page-faults") == 0 && info.known.block == 0x5555555555555555u);
    info.known.struct_size = sizeof info;
    CHECK_OK(clpmu_device_find(device, "faults", &info.known));
    CHECK(info.known.block == 0x1001 && info.future == 0);
    info.known.struct_size = 0;
    CHECK_EQ(clpmu_device_find(device, "faults", &info.known), CLPMU_ERROR_INVALID);
}

/* A sampler's values are a list, so their size is also their distance. It must hold when the structure grows.
 */
CASE(a_caller_of_the_first_release_gets_its_list_of_values) {
    struct {
        size_t struct_size;
        uint64_t count, rest[4];
    } values[3] = {{.struct_size = sizeof *values}, [2] = {.struct_size = 7}};
    const char *names[] = {"task-clock", "page-faults"};
    clpmu_sampler *sampler;
    CHECK_OK(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, names, 2, &sampler));
    CHECK_OK(clpmu_sampler_run(sampler));
    fault_pages(200);
    CHECK_OK(clpmu_sampler_sample(sampler, (clpmu_value *)values, 2));
    CHECK_NEAR(values[1].count, 200, 8);
    CHECK(values[1].struct_size == sizeof *values && values[2].struct_size == 7);
    CHECK_OK(clpmu_sampler_release(sampler));
}

static void keep_message(uint32_t level, const char *message, void *kept) {
    snprintf(kept, 200, "%u %s", level, message);
}

CASE(the_log_goes_to_the_callback_until_it_is_removed) {
    char kept[200] = "";
    CHECK_OK(clpmu_set_log_callback(keep_message, CLPMU_LOG_INFO, kept));
    clpmu_group_release(NULL);
    CHECK_TEXT(kept, "3 the group is NULL");
    CHECK_OK(clpmu_set_log_callback(NULL, 0, NULL));
    clpmu_device_release(NULL);
    CHECK_TEXT(kept, "3 the group is NULL");
}

CASE(both_forms_of_the_version_agree) {
    unsigned major, minor, patch;
    CHECK_EQ(sscanf(clpmu_version_string(), "%u.%u.%u", &major, &minor, &patch), 3);
    CHECK_EQ(clpmu_version(), major * 1000000 + minor * 1000 + patch);
}
