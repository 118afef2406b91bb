/* The stand-ins punish the mistakes that the real library and hardware do. If they did not, the other
 * tests would prove little. */
#include "bare.h"

#include <stdlib.h>

enum { SQ = 6, TCP = 13, WAVES = 64, BARRIER = 1 << HSA_PACKET_HEADER_BARRIER, NO_READ = -1 };

typedef struct {
    uint64_t total, samples, zero_ids;
} tally;

static hsa_status_t add(hsa_ven_amd_aqlprofile_info_type_t type, hsa_ven_amd_aqlprofile_info_data_t *data,
                        void *notes) {
    tally *seen = notes;
    seen->total +=
        type == HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA ? data->pmc_data.result : data->trace_data.size;
    seen->samples++;
    seen->zero_ids += data->sample_id == 0;
    return HSA_STATUS_SUCCESS;
}

static tally run(profile asked, int read_header) {
    profile built = with_buffers(asked);
    packet start = {0}, read = {.header = (uint16_t)read_header}, stop = {.header = BARRIER};
    hsa_queue_t *queue = new_queue();
    hsa_signal_t gate = new_signal();
    tally seen = {0};
    CHECK_OK(AQL(start)(&built, &start));
    CHECK_OK(AQL(stop)(&built, &stop));
    hold(queue, gate);
    submit(queue, &start);
    dispatch(queue, load_kernel("first"), WAVES, NO_SIGNAL);
    if (read_header != NO_READ) {
        CHECK_OK(AQL(read)(&built, &read));
        submit(queue, &read);
    }
    submit(queue, &stop);
    hsa_signal_store_screlease(gate, 0);
    finish(queue);
    CHECK_OK(AQL(iterate_data)(&built, add, &seen));
    return seen;
}

static profile counting(uint32_t id, uint32_t times) {
    static event events[9];
    for (uint32_t i = 0; i < times; i++)
        events[i] = (event){(hsa_ven_amd_aqlprofile_block_name_t)SQ, 0, id};
    return (profile){.agent = gpu, .events = events, .event_count = times};
}

CASE(wrong_use_gives_wrong_numbers_with_success) {
    setenv("SIMULATED_DIES", "4", 1);
    open_card();
    load_aqlprofile();
    tally right = run(counting(4, 1), BARRIER);
    CHECK(right.total == WAVES && right.samples == 8 && right.zero_ids == 4);
    CHECK_EQ(run(counting(4, 1), NO_READ).total, 0);
    CHECK_EQ(run(counting(4, 1), 0).total, 0);
    CHECK_EQ(run(counting(4, 2), BARRIER).total, 2 * WAVES);
    CHECK_EQ(run(counting(516, 1), BARRIER).total, WAVES);
    tally cramped =
        run((profile){.type = HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_TRACE, .output_buffer.size = 65536}, NO_READ);
    CHECK(cramped.samples == 2 && cramped.total == 0);
}

CASE(limits_and_sizes_are_not_told) {
    open_card();
    load_aqlprofile();
    bool valid;
    CHECK(!AQL(validate_event)(gpu, counting(99999, 1).events, &valid) && valid);
    profile asked = counting(4, 9);
    CHECK_EQ(AQL(start)(&asked, NULL), HSA_STATUS_ERROR);

    event events[16];
    for (uint32_t i = 0; i < 16; i++)
        events[i] = (event){(hsa_ven_amd_aqlprofile_block_name_t)TCP, i, 1};
    asked = with_buffers((profile){.events = events, .event_count = 16});
    uint32_t *quoted = &asked.command_buffer.size;
    CHECK_OK(AQL(get_info)(&asked, HSA_VEN_AMD_AQLPROFILE_INFO_COMMAND_BUFFER_SIZE, quoted));
    const uint64_t *past_the_end = (uint64_t *)((char *)asked.command_buffer.ptr + *quoted);
    CHECK_EQ(AQL(start)(&asked, &(packet){0}), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    CHECK(past_the_end[0] | past_the_end[1] | past_the_end[2] | past_the_end[3]);
}
