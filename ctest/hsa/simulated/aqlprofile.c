/* A stand-in for aqlprofile that keeps the real one's traps. traps.c shows each of them. */
#include "gpu.h"

#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <stdbool.h>
#include <string.h>

#define API(name) hsa_ven_amd_aqlprofile_##name
#define NAME(name) HSA_VEN_AMD_AQLPROFILE_##name

typedef API(profile_t) profile;
typedef API(event_t) event;
typedef hsa_ext_amd_aql_pm4_packet_t packet;

enum { PAGE = 4096, BLOCKS = NAME(BLOCKS_NUMBER) };
enum { CPC = 0, CPF = 1, GRBM = 3, SPI = 5, SQ = 6, TA = 10, TCC = 12, TCP = 13, TD = 14, GL2C = 29 };

typedef struct {
    uint32_t instances, registers;
    bool per_engine;
} block;

static const block GFX9[BLOCKS] = {
    [CPC] = {1, 2, false},  [CPF] = {1, 2, false}, [GRBM] = {1, 2, false},
    [SPI] = {1, 6, true},   [SQ] = {1, 8, true},   [TA] = {16, 2, true},
    [TCC] = {32, 4, false}, [TCP] = {16, 4, true}, [TD] = {16, 2, true},
};
static const block GFX10[BLOCKS] = {
    [CPC] = {1, 2, false}, [CPF] = {1, 2, false}, [GRBM] = {1, 2, false},  [SPI] = {1, 6, true},
    [SQ] = {1, 8, true},   [TA] = {16, 2, true},  [GL2C] = {32, 4, false},
};

typedef struct {
    const block *blocks;
    uint32_t engines;
} chip;

typedef enum { READ_STREAM, START_STREAM, STOP_STREAM, STREAMS } stream;

/* The start of a command buffer. The commands follow it. */
typedef struct {
    uint32_t starts[STREAMS + 1], engine_mask, capacity, written[MOST_ENGINES];
    char *traces[MOST_ENGINES];
} head;

/* Counts commands, and writes them if there is a buffer, however short that is. */
typedef struct {
    command *commands;
    uint32_t count;
    head head;
} writer;

static bool has_read_packet, narrow_sq;
static uint32_t dies;
static _Thread_local const char *last_error = "";

__attribute__((constructor)) static void read_settings(void) {
    has_read_packet = setting("AQLPROFILE_READ_API", 1, 10);
    narrow_sq = setting("SIMULATED_NARROW_SQ", 0, 10);
    dies = setting("SIMULATED_DIES", 1, 10);
}

static hsa_status_t fail(hsa_status_t status, const char *text) {
    last_error = text;
    return status;
}

static chip chip_of(hsa_agent_t agent) {
    char name[64];
    chip found = {0};
    hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name);
    hsa_agent_get_info(agent, (hsa_agent_info_t)HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, &found.engines);
    found.blocks = !strncmp(name, "gfx9", 4) ? GFX9 : !strncmp(name, "gfx10", 5) ? GFX10 : NULL;
    return found;
}

static bool exists(chip gpu, const event *asked) {
    return (int)asked->block_name < BLOCKS && asked->block_index < gpu.blocks[asked->block_name].instances;
}

static uint32_t copies_per_die(chip gpu, const event *asked) {
    return gpu.blocks[asked->block_name].per_engine ? gpu.engines / dies : 1;
}

static void emit(writer *out, opcode code, command next) {
    next.header = header_of(code);
    if (out->commands)
        out->commands[out->count] = next;
    out->count++;
}

/* Gives the size of the output. */
static uint32_t emit_copies(writer *out, chip gpu, const profile *asked) {
    uintptr_t start = (uintptr_t)asked->output_buffer.ptr, slot = start;
    for (uint32_t die = 0; die < dies; die++) {
        for (const event *next = asked->events; next < asked->events + asked->event_count; next++) {
            bool is_sq = (int)next->block_name == SQ;
            uint32_t copies = copies_per_die(gpu, next), id = next->counter_id & (is_sq ? 0x1ff : 0x3ff);
            for (uint32_t i = 0; i < copies; i++, slot += 8) {
                command copy = {
                    .counter = {next->block_name, next->block_index, id, die * copies + i, dies * copies},
                    .address = (void *)slot};
                emit(out, SELECT, copy);
                emit(out, COPY_LOW, copy);
                copy.address = (void *)(slot + 4);
                if (!(is_sq && narrow_sq))
                    emit(out, COPY_HIGH, copy);
            }
        }
    }
    return (uint32_t)(slot - start);
}

static hsa_status_t emit_counters(writer *out, chip gpu, profile *asked) {
    uint8_t used[BLOCKS][32] = {{0}};
    for (const event *next = asked->events; next < asked->events + asked->event_count; next++) {
        if (!exists(gpu, next) ||
            ++used[next->block_name][next->block_index] > gpu.blocks[next->block_name].registers)
            return fail(HSA_STATUS_ERROR, "an event has no register");
    }
    uint32_t bytes = has_read_packet ? emit_copies(out, gpu, asked) : 0;
    out->head.starts[START_STREAM] = out->count;
    emit(out, RESET, (command){0});
    for (uint32_t i = 0; i < asked->event_count; i++)
        emit(out, SELECT, (command){0});
    emit(out, START, (command){0});
    out->head.starts[STOP_STREAM] = out->count;
    bytes += has_read_packet ? 0 : emit_copies(out, gpu, asked);
    emit(out, STOP, (command){0});
    /* gfx10 adds a GRBM event of its own, which is never reported. */
    bytes += gpu.blocks == GFX10 && !used[GRBM][0] ? 8 : 0;
    bool is_short = asked->output_buffer.size < bytes;
    if (is_short)
        asked->output_buffer.size = bytes;
    return is_short && asked->output_buffer.ptr ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
}

static hsa_status_t emit_trace(writer *out, chip gpu, const profile *asked) {
    enum { CU, VMID, MASK, TOKEN_MASK, TOKEN_MASK2, ENGINES, PARAMETERS };
    uint32_t values[PARAMETERS] = {[ENGINES] = 0x11};
    for (uint32_t i = 0; i < asked->parameter_count; i++) {
        uint32_t name = asked->parameters[i].parameter_name, value = asked->parameters[i].value;
        if (name >= PARAMETERS)
            return fail(HSA_STATUS_ERROR_INVALID_ARGUMENT, "no such trace parameter");
        if ((name == CU && value > 15) || (name == MASK && value & 0x50) ||
            (name == TOKEN_MASK && value >> 24))
            return fail(HSA_STATUS_ERROR, "a trace parameter is out of range");
        values[name] = name == ENGINES ? value & ((1u << gpu.engines) - 1) : value;
        values[CU] = name == MASK ? value & 0xf : values[CU];
    }
    command start = {.trace.masks = {0xcf80 + values[CU] + (values[VMID] << 12), 0xfbc6f, UINT32_MAX}};
    if (gpu.blocks == GFX9 && values[MASK] && values[TOKEN_MASK] && values[TOKEN_MASK2])
        memcpy(start.trace.masks, &values[MASK], sizeof start.trace.masks);

    int64_t traced = __builtin_popcount(values[ENGINES]),
            room = asked->output_buffer.size - (MOST_ENGINES - traced) * PAGE;
    out->head.engine_mask = values[ENGINES];
    out->head.capacity = start.trace.capacity =
        traced && room > 0 ? (uint32_t)(room / traced / PAGE * PAGE) : 0;
    uintptr_t place = (uintptr_t)asked->output_buffer.ptr;
    for (uint32_t engine = 0; engine < gpu.engines; engine++) {
        bool is_traced = values[ENGINES] >> engine & 1;
        start.trace.engine = engine;
        start.address = out->head.traces[engine] = (char *)place;
        if (is_traced)
            emit(out, TRACE_START, start);
        place += is_traced ? out->head.capacity : PAGE;
    }
    out->head.starts[STOP_STREAM] = out->count;
    for (uint32_t engine = 0; engine < gpu.engines; engine++) {
        uintptr_t record = (uintptr_t)asked->command_buffer.ptr + offsetof(head, written) + engine * 4;
        emit(out, TRACE_STOP, (command){.trace.engine = engine, .address = (void *)record});
    }
    return HSA_STATUS_SUCCESS;
}

/* It leaves the packet's header and signal as they were. */
static hsa_status_t point_at(const profile *built, stream which, packet *filled) {
    const head *first = built->command_buffer.ptr;
    if (!first || !first->starts[STREAMS])
        return fail(HSA_STATUS_ERROR, "the profile has not been started");
    uint64_t address = (uintptr_t)((const command *)(first + 1) + first->starts[which]);
    uint32_t length = (first->starts[which + 1] - first->starts[which]) * (uint32_t)sizeof(command) / 4;
    const uint32_t body[13] = {0xc0023f00, (uint32_t)address, (uint32_t)(address >> 32), length | 1 << 23,
                               10};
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
    chip gpu = chip_of(agent);
    *valid = gpu.blocks && exists(gpu, asked);
    return gpu.blocks ? HSA_STATUS_SUCCESS : fail(HSA_STATUS_ERROR, "unsupported chip");
}

hsa_status_t API(start)(profile *asked, packet *start) {
    chip gpu = chip_of(asked->agent);
    if (!gpu.blocks)
        return fail(HSA_STATUS_ERROR, "unsupported chip");
    head *first = asked->command_buffer.ptr;
    writer out = {.commands = first ? (command *)(first + 1) : NULL};
    hsa_status_t status =
        asked->type == NAME(EVENT_TYPE_PMC) ? emit_counters(&out, gpu, asked) : emit_trace(&out, gpu, asked);
    if (status != HSA_STATUS_SUCCESS)
        return status;
    out.head.starts[STREAMS] = out.count;
    uint32_t bytes = (uint32_t)(sizeof(head) + out.count * sizeof(command) + PAGE - 1) / PAGE * PAGE;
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
        *number = chip_of(asked->agent).blocks[asked->events[0].block_name].registers;
        return HSA_STATUS_SUCCESS;
    default:
        return fail(HSA_STATUS_ERROR_INVALID_ARGUMENT, "the stand-in lacks this query");
    }
}

/* It cannot tell whether the GPU wrote the output, and no status says that a trace was cut. */
hsa_status_t API(iterate_data)(const profile *built, API(data_callback_t) callback, void *data) {
    chip gpu = chip_of(built->agent);
    if (built->type == NAME(EVENT_TYPE_TRACE)) {
        const head *first = built->command_buffer.ptr;
        for (uint32_t engine = 0; engine < gpu.engines; engine++) {
            API(info_data_t)
            piece = {.sample_id = engine, .trace_data = {first->traces[engine], first->written[engine]}};
            if (first->engine_mask >> engine & 1)
                callback(NAME(INFO_TRACE_DATA), &piece, data);
        }
        return setting("SIMULATED_SPILL", 0, 10) ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS;
    }
    const uint64_t *slot = built->output_buffer.ptr;
    for (uint32_t die = 0; die < dies; die++) {
        for (const event *next = built->events; next < built->events + built->event_count; next++) {
            for (uint32_t i = 0, copies = copies_per_die(gpu, next); i < copies; i++, slot++) {
                API(info_data_t) sample = {.sample_id = i, .pmc_data = {*next, *slot}};
                /* Breaking leaves only this event, and the walk goes on from the wrong slot. */
                if (callback(NAME(INFO_PMC_DATA), &sample, data) != HSA_STATUS_SUCCESS)
                    break;
            }
        }
    }
    return HSA_STATUS_SUCCESS;
}
