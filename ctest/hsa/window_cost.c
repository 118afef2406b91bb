/* Building and decoding a window of 120 counters, against the bare aqlprofile calls. In place of the GPU,
 * both copy a finished output into their buffer, and the time of that is taken off both. */
#include "amd_gpu/pm4.h"
#include "bare.h"
#include "timing.h"
#include "window.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNTERS = 120, TCC = 12, TCP = 13 };

static event events[COUNTERS];
static const char *names[COUNTERS];
static uint64_t totals[COUNTERS];
static profile built;
static packet start, read_counts, stop;
static clpmu_group *group;
static void *finished_output;

static hsa_status_t add(hsa_ven_amd_aqlprofile_info_type_t type, hsa_ven_amd_aqlprofile_info_data_t *data,
                        void *index) {
    (void)type;
    int *at = index;
    while (memcmp(&events[*at], &data->pmc_data.event, sizeof(event)))
        *at = (*at + 1) % COUNTERS;
    totals[*at] += data->pmc_data.result;
    return HSA_STATUS_SUCCESS;
}

/* The read packet's first copy goes to the start of the output. */
static void write_output(const void *read_packet) {
    const uint32_t *command;
    void *output;
    memcpy(&command, (const char *)read_packet + 8, sizeof command);
    while (opcode_in(*command) != COPY_DATA)
        command += words_in(*command);
    memcpy(&output, command + 4, sizeof output);
    memcpy(output, finished_output, built.output_buffer.size + 8);
}

static void gpu_only(int repeats) {
    while (repeats--)
        write_output(&read_counts);
}

static void bare(int repeats) {
    while (repeats--) {
        memset(built.output_buffer.ptr, 0, built.output_buffer.size);
        memset(totals, 0, sizeof totals);
        CHECK_OK(AQL(start)(&built, &start) | AQL(read)(&built, &read_counts) | AQL(stop)(&built, &stop));
        gpu_only(1);
        CHECK_OK(AQL(iterate_data)(&built, add, &(int){0}));
    }
}

static void ours(int repeats) {
    while (repeats--) {
        clpmu_hsa_packets before, after;
        CHECK_OK(clpmu_hsa_group_begin(group, hardware, &before));
        CHECK_OK(clpmu_hsa_group_end(group, hardware, &after));
        write_output(&after.packets[0]);
        hsa_signal_store_screlease((hsa_signal_t){after.packets[0].completion_signal}, 0);
        CHECK_OK(clpmu_group_poll(group));
    }
}

static void ours_and_reads(int repeats) {
    clpmu_value value = {.struct_size = sizeof value};
    while (repeats--) {
        ours(1);
        for (size_t i = 0; i < COUNTERS; i++)
            CHECK(clpmu_group_read(group, i, &value) == CLPMU_OK && value.count == totals[i]);
    }
}

static void bare_with_new_buffers(int repeats) {
    profile kept = built;
    while (repeats--) {
        built = with_buffers((profile){.events = events, .event_count = COUNTERS});
        bare(1);
        CHECK_OK(hsa_amd_memory_pool_free(built.command_buffer.ptr) |
                 hsa_amd_memory_pool_free(built.output_buffer.ptr));
    }
    built = kept;
}

static void ours_with_a_new_group(int repeats) {
    while (repeats--) {
        group = new_group(names, COUNTERS);
        ours(1);
        CHECK_OK(clpmu_group_release(group));
    }
}

CASE(build_and_decode) {
    open_card();
    load_aqlprofile();
    if (!dlsym(RTLD_DEFAULT, "simulated_gpu_run"))
        skip("it needs the stand-ins in LD_LIBRARY_PATH");
    CHECK_OK(clpmu_hsa_device_open(gpu.handle, &device));
    for (uint32_t i = 0; i < COUNTERS; i++) {
        bool is_l2 = i < 56;
        events[i] = (event){(hsa_ven_amd_aqlprofile_block_name_t)(is_l2 ? TCC : TCP), i / 4 % 16, i % 4 + 1};
        CHECK(asprintf((char **)&names[i], "%s[%u]:%u", is_l2 ? "TCC" : "TCP", i / 4 % 16, i % 4 + 1) > 0);
    }
    built = with_buffers((profile){.events = events, .event_count = COUNTERS});
    /* The library adds one count, that of the clock. */
    finished_output = malloc(built.output_buffer.size + 8);
    memset(finished_output, 1, built.output_buffer.size + 8);
    group = new_group(names, COUNTERS);
    contender ways[] = {{.run = bare}, {.run = gpu_only}, {.run = ours}, {.run = ours_and_reads}};
    race(ways, 4, 1001, 10);
    double floor_ns = ways[0].ns - ways[1].ns;
    report("120 counters built and decoded / bare aqlprofile", ways[2].ns - ways[1].ns, floor_ns, 1.1);
    report("the same, and each value read / bare aqlprofile", ways[3].ns - ways[1].ns, floor_ns, 0);
    CHECK_OK(clpmu_group_release(group));
    contender cold[] = {{.run = bare_with_new_buffers}, {.run = ours_with_a_new_group}};
    race(cold, 2, 101, 10);
    report("a new group for one window / bare, with new buffers", cold[1].ns, cold[0].ns, 0);
}
