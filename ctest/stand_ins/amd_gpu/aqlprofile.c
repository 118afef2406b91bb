/* A stand-in for aqlprofile that keeps the real one's traps. traps.c shows each of them. */
#include "chip.h"
#include "gpu.h"
#include "pm4.h"

#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <string.h>

#define API(name) hsa_ven_amd_aqlprofile_##name
#define NAME(name) HSA_VEN_AMD_AQLPROFILE_##name

typedef API(profile_t) profile;
typedef API(event_t) event;
typedef hsa_ext_amd_aql_pm4_packet_t packet;

enum { PAGE = 4096 };

typedef enum { READ_STREAM, START_STREAM, STOP_STREAM, STREAMS } stream;

/* The start of a command buffer. The commands follow it. */
typedef struct {
    uint32_t starts[STREAMS + 1], engine_mask, capacity, written[MOST_ENGINES];
    char *traces[MOST_ENGINES];
} head;

/* Counts the words of commands, and writes them if there is a buffer, however short that is. */
typedef struct {
    uint32_t *words;
    uint32_t count;
    head head;
} writer;

static const chip *gpu;
static bool has_read_packet, narrow_sq;
static _Thread_local const char *last_error = "";

__attribute__((constructor)) static void read_settings(void) {
    has_read_packet = setting("AQLPROFILE_READ_API", 1, 10);
    gpu = simulated_chip();
    narrow_sq = setting("SIMULATED_NARROW_SQ", gpu->major >= 11, 10);
}

static hsa_status_t fail(hsa_status_t status, const char *text) {
    last_error = text;
    return status;
}

static const block *block_of(const event *asked) {
    return &gpu->blocks[asked->block_name];
}

static bool exists(const event *asked) {
    return (int)asked->block_name < BLOCKS && asked->block_index < block_of(asked)->instances;
}

/* Events of one instance take its registers in turn. SQ and SQCS are one block under two names. */
static uint32_t register_of(const profile *asked, const event *one) {
    uint32_t earlier = 0;
    for (const event *next = asked->events; next < one; next++)
        earlier += block_of(next)->at == block_of(one)->at && next->block_index == one->block_index;
    return earlier;
}

static void emit_words(writer *out, const void *words, size_t bytes) {
    if (out->words)
        memcpy(out->words + out->count, words, bytes);
    out->count += (uint32_t)(bytes / sizeof *out->words);
}

#define EMIT(out, opcode, ...)                                                                               \
    do {                                                                                                     \
        uint32_t words[] = {0, __VA_ARGS__};                                                                 \
        words[0] = header_of(opcode, sizeof words / sizeof *words);                                          \
        emit_words(out, words, sizeof words);                                                                \
    } while (0)

static void emit_write(writer *out, uint32_t address, uint32_t value) {
    EMIT(out, SET_UCONFIG_REG, address - FIRST_UCONFIG_REG, value);
}

static void emit_wait_idle(writer *out) {
    EMIT(out, EVENT_WRITE, CS_PARTIAL_FLUSH);
}

static void emit_copy(writer *out, uint32_t address, uintptr_t to) {
    EMIT(out, COPY_DATA, IN_REGISTER | IN_CACHE << TO_SHIFT, address, 0, (uint32_t)to, (uint32_t)(to >> 32));
}

/* It latches the counts before it waits for the kernel. Gives the size of the output. */
static uint32_t emit_read(writer *out, const profile *asked) {
    uintptr_t start = (uintptr_t)asked->output_buffer.ptr, slot = start;
    emit_write(out, CP_PERFMON_CNTL, PERFMON_START | PERFMON_LATCH);
    for (uint32_t die = 0; die < gpu->dies; die++) {
        EMIT(out, PRED_EXEC, 0);
        uint32_t first = out->count;
        emit_wait_idle(out);
        for (const event *next = asked->events; next < asked->events + asked->event_count; next++) {
            const block *of = block_of(next);
            uint32_t low = of->at->counts[register_of(asked, next)];
            for (uint32_t copy = 0; copy < copies_per_die(of); copy++, slot += 8) {
                emit_write(out, GRBM_GFX_INDEX, index_of_copy(of, next->block_index, copy));
                emit_copy(out, low, slot);
                if (!((int)next->block_name == SQ && narrow_sq))
                    emit_copy(out, low + 1, slot + 4);
            }
        }
        if (out->words)
            out->words[first - 1] = 1u << (24 + die) | (out->count - first);
    }
    return (uint32_t)(slot - start);
}

/* A block in each work-group processor gets its event in every instance, whichever was asked for. */
static void emit_start(writer *out, const profile *asked) {
    emit_wait_idle(out);
    emit_write(out, CP_PERFMON_CNTL, PERFMON_RESET);
    for (const event *next = asked->events; next < asked->events + asked->event_count; next++) {
        const block *of = block_of(next);
        emit_write(out, GRBM_GFX_INDEX, of->spread == EACH_PROCESSOR ? EVERY_INSTANCE : next->block_index);
        emit_write(out, of->at->selects[register_of(asked, next)], next->counter_id);
    }
    emit_write(out, CP_PERFMON_CNTL, PERFMON_START);
}

static hsa_status_t emit_counters(writer *out, profile *asked) {
    bool has_grbm = false;
    for (const event *next = asked->events; next < asked->events + asked->event_count; next++) {
        if (!exists(next) || register_of(asked, next) >= block_of(next)->at->registers)
            return fail(HSA_STATUS_ERROR, "an event has no register");
        has_grbm |= (int)next->block_name == GRBM;
    }
    uint32_t bytes = has_read_packet ? emit_read(out, asked) : 0;
    out->head.starts[START_STREAM] = out->count;
    emit_start(out, asked);
    out->head.starts[STOP_STREAM] = out->count;
    bytes += has_read_packet ? 0 : emit_read(out, asked);
    emit_write(out, CP_PERFMON_CNTL, PERFMON_STOP | PERFMON_LATCH);
    emit_wait_idle(out);
    /* gfx10 adds a GRBM event of its own, which is never reported. */
    bytes += gpu->major == 10 && !has_grbm ? 8 : 0;
    bool is_short = asked->output_buffer.size < bytes;
    if (is_short)
        asked->output_buffer.size = bytes;
    return is_short && asked->output_buffer.ptr ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

static void emit_trace_command(writer *out, uint32_t opcode, trace_command command) {
    command.header = header_of(opcode, sizeof command / sizeof *out->words);
    emit_words(out, &command, sizeof command);
}

static hsa_status_t emit_trace(writer *out, const profile *asked) {
    enum { CU, VMID, MASK, TOKEN_MASK, TOKEN_MASK2, ENGINES, PARAMETERS };
    uint32_t values[PARAMETERS] = {[ENGINES] = 0x11};
    for (uint32_t i = 0; i < asked->parameter_count; i++) {
        uint32_t name = asked->parameters[i].parameter_name, value = asked->parameters[i].value;
        if (name >= PARAMETERS)
            return fail(HSA_STATUS_ERROR_INVALID_ARGUMENT, "no such trace parameter");
        if ((name == CU && value > 15) || (name == MASK && value & 0x50) ||
            (name == TOKEN_MASK && value >> 24))
            return fail(HSA_STATUS_ERROR, "a trace parameter is out of range");
        values[name] = name == ENGINES ? value & ((1u << gpu->engines) - 1) : value;
        values[CU] = name == MASK ? value & 0xf : values[CU];
    }
    trace_command start = {.masks = {0xcf80 + values[CU] + (values[VMID] << 12), 0xfbc6f, UINT32_MAX}};
    if (gpu->major == 9 && values[MASK] && values[TOKEN_MASK] && values[TOKEN_MASK2])
        memcpy(start.masks, &values[MASK], sizeof start.masks);

    int64_t traced = __builtin_popcount(values[ENGINES]),
            room = asked->output_buffer.size - (MOST_ENGINES - traced) * PAGE;
    out->head.engine_mask = values[ENGINES];
    out->head.capacity = start.capacity = traced && room > 0 ? (uint32_t)(room / traced / PAGE * PAGE) : 0;
    uintptr_t place = (uintptr_t)asked->output_buffer.ptr;
    for (uint32_t engine = 0; engine < gpu->engines; engine++) {
        bool is_traced = values[ENGINES] >> engine & 1;
        start.engine = engine;
        start.address = out->head.traces[engine] = (char *)place;
        if (is_traced)
            emit_trace_command(out, TRACE_START, start);
        place += is_traced ? out->head.capacity : PAGE;
    }
    out->head.starts[STOP_STREAM] = out->count;
    for (uint32_t engine = 0; engine < gpu->engines; engine++) {
        uintptr_t record = (uintptr_t)asked->command_buffer.ptr + offsetof(head, written) + engine * 4;
        emit_trace_command(out, TRACE_STOP, (trace_command){.engine = engine, .address = (char *)record});
    }
    return HSA_STATUS_SUCCESS;
}

/* It leaves the packet's header and signal as they were. */
static hsa_status_t point_at(const profile *built, stream which, packet *filled) {
    const head *first = built->command_buffer.ptr;
    if (!first || !first->starts[STREAMS])
        return fail(HSA_STATUS_ERROR, "the profile has not been started");
    uint64_t address = (uintptr_t)((const uint32_t *)(first + 1) + first->starts[which]);
    uint32_t length = first->starts[which + 1] - first->starts[which];
    const uint32_t body[13] = {header_of(INDIRECT_BUFFER, 4), (uint32_t)address, (uint32_t)(address >> 32),
                               length | 1 << 23, 10};
    filled->pm4_command[0] = 1;
    memcpy(&filled->pm4_command[1], body, sizeof body);
    return HSA_STATUS_SUCCESS;
}

uint32_t API(version_major)(void) {
    return 2;
}

uint32_t API(version_minor)(void) {
    return 0;
}

hsa_status_t API(error_string)(const char **text) {
    *text = last_error;
    return HSA_STATUS_SUCCESS;
}

hsa_status_t API(validate_event)(hsa_agent_t agent, const event *asked, bool *valid) {
    (void)agent;
    *valid = exists(asked);
    return gpu->major >= 9 ? HSA_STATUS_SUCCESS : fail(HSA_STATUS_ERROR, "unsupported chip");
}

hsa_status_t API(start)(profile *asked, packet *start) {
    if (gpu->major < 9)
        return fail(HSA_STATUS_ERROR, "unsupported chip");
    head *first = asked->command_buffer.ptr;
    writer out = {.words = first ? (uint32_t *)(first + 1) : NULL};
    hsa_status_t status =
        asked->type == NAME(EVENT_TYPE_PMC) ? emit_counters(&out, asked) : emit_trace(&out, asked);
    if (status != HSA_STATUS_SUCCESS)
        return status;
    out.head.starts[STREAMS] = out.count;
    uint32_t bytes = (uint32_t)(sizeof(head) + out.count * sizeof *out.words + PAGE - 1) / PAGE * PAGE;
    if (asked->command_buffer.size < bytes) {
        asked->command_buffer.size = bytes;
        return first ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
    }
    if (!first)
        return HSA_STATUS_SUCCESS;
    *first = out.head;
    return point_at(asked, START_STREAM, start);
}

hsa_status_t API(stop)(const profile *built, packet *stop) {
    return point_at(built, STOP_STREAM, stop);
}

hsa_status_t API(read)(const profile *built, packet *read) {
    return has_read_packet ? point_at(built, READ_STREAM, read) : HSA_STATUS_ERROR;
}

hsa_status_t API(legacy_get_pm4)(const packet *unused, void *data) {
    (void)unused, (void)data;
    return HSA_STATUS_ERROR;
}

hsa_status_t API(get_info)(const profile *asked, API(info_type_t) attribute, void *value) {
    uint32_t *number = value;
    switch (attribute) {
    case NAME(INFO_COMMAND_BUFFER_SIZE):
        *number = 0x2000;
        return HSA_STATUS_SUCCESS;
    case NAME(INFO_PMC_DATA_SIZE):
        *number = 0x1800;
        return HSA_STATUS_SUCCESS;
    case NAME(INFO_BLOCK_COUNTERS):
        *number = block_of(asked->events)->at->registers;
        return HSA_STATUS_SUCCESS;
    default:
        return fail(HSA_STATUS_ERROR_INVALID_ARGUMENT, "the stand-in lacks this query");
    }
}

/* It cannot tell whether the GPU wrote the output, and no status says that a trace was cut. */
hsa_status_t API(iterate_data)(const profile *built, API(data_callback_t) callback, void *data) {
    if (built->type == NAME(EVENT_TYPE_TRACE)) {
        const head *first = built->command_buffer.ptr;
        for (uint32_t engine = 0; engine < gpu->engines; engine++) {
            API(info_data_t)
            piece = {.sample_id = engine, .trace_data = {first->traces[engine], first->written[engine]}};
            if (first->engine_mask >> engine & 1)
                callback(NAME(INFO_TRACE_DATA), &piece, data);
        }
        return setting("SIMULATED_SPILL", 0, 10) ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS;
    }
    const uint64_t *slot = built->output_buffer.ptr;
    for (uint32_t die = 0; die < gpu->dies; die++) {
        for (const event *next = built->events; next < built->events + built->event_count; next++) {
            for (uint32_t i = 0, copies = copies_per_die(block_of(next)); i < copies; i++, slot++) {
                API(info_data_t) sample = {.sample_id = i, .pmc_data = {*next, *slot}};
                /* Breaking leaves only this event, and the walk goes on from the wrong slot. */
                if (callback(NAME(INFO_PMC_DATA), &sample, data) != HSA_STATUS_SUCCESS)
                    break;
            }
        }
    }
    return HSA_STATUS_SUCCESS;
}
