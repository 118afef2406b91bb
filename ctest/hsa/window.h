/* A group on the card's first queue. */
#ifndef WINDOW_H
#define WINDOW_H

#include "card.h"
#include "clpmu_hsa.h"

#include <string.h>

static clpmu_device *device;
static hsa_queue_t *hardware;
static clpmu_queue *queue;
static uint64_t kernel;

#define CHECK_REFUSED(call, code, part)                                                                      \
    (CHECK_EQ(call, CLPMU_ERROR_##code), CHECK_TEXT(clpmu_last_error(), part))
#define NAMES(...) (const char *[]){__VA_ARGS__}, sizeof (const char *[]){__VA_ARGS__} / sizeof(char *)

static inline void open_device(void) {
    open_card();
    kernel = load_kernel("first");
    hardware = new_queue();
    CHECK_OK(clpmu_hsa_device_open(gpu.handle, &device));
    CHECK_OK(clpmu_hsa_queue_open(gpu.handle, hardware, &queue));
}

static inline clpmu_group *new_group(const char **names, size_t count) {
    clpmu_group *group = NULL;
    if (clpmu_group_create(device, names, count, &group) != CLPMU_OK)
        CHECK_TEXT(clpmu_last_error(), "no error");
    return group;
}

static inline void measure(clpmu_group *group, uint32_t wavefronts) {
    CHECK_OK(clpmu_group_begin(group, queue));
    dispatch(hardware, kernel, wavefronts, NO_SIGNAL);
    CHECK_OK(clpmu_group_end(group, queue));
}

static inline clpmu_value value_of(clpmu_group *group, size_t index) {
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_group_wait(group, 60000000000));
    CHECK_OK(clpmu_group_read(group, index, &value));
    return value;
}

static inline uint64_t count_of(clpmu_group *group, size_t index) {
    clpmu_value value = value_of(group, index);
    CHECK_TEXT(value.reason ? value.reason : "a value", "a value");
    CHECK_EQ(value.status, CLPMU_STATUS_EXACT);
    CHECK_EQ(value.scope, CLPMU_SCOPE_DEVICE);
    return value.count;
}

/* What the engines of a trace gave. */
typedef struct {
    uint32_t engine_mask, truncated_mask;
    size_t sizes[32];
    uint32_t first_words[32][4];
} engines;

static inline int32_t note_engine(const clpmu_hsa_trace_data *data, void *notes) {
    engines *seen = notes;
    CHECK(data->engine < 32);
    seen->engine_mask |= 1u << data->engine;
    seen->truncated_mask |= data->truncated << data->engine;
    seen->sizes[data->engine] = data->size;
    if (data->size >= sizeof *seen->first_words)
        memcpy(seen->first_words[data->engine], data->bytes, sizeof *seen->first_words);
    return 0;
}

static inline engines trace_kernel(clpmu_hsa_trace *trace, uint32_t wavefronts) {
    clpmu_hsa_packets packets;
    engines seen = {0};
    CHECK_OK(clpmu_hsa_trace_begin(trace, &packets));
    CHECK_OK(clpmu_hsa_submit(gpu.handle, hardware, &packets));
    dispatch(hardware, kernel, wavefronts, NO_SIGNAL);
    CHECK_OK(clpmu_hsa_trace_end(trace, &packets));
    CHECK_EQ(clpmu_hsa_trace_for_each_engine(trace, note_engine, &seen), CLPMU_NOT_READY);
    CHECK_OK(clpmu_hsa_submit(gpu.handle, hardware, &packets));
    CHECK_OK(clpmu_hsa_trace_wait(trace, 60000000000));
    CHECK_OK(clpmu_hsa_trace_for_each_engine(trace, note_engine, &seen));
    return seen;
}

#endif
