/* Seeded random calls of AMD's API on two queues, each checked against a model. */
#include "amd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 5, TOUCHERS = 4, PAGES = 256, STEPS = 400 };

typedef struct {
    /* It is kept after the last release, as a stale handle. */
    cl_perfcounter_amd handle;
    cl_uint references;
    enum { NEW, OPEN, ENDED } phase;
    int touches, queue;
    /* Whether End is known to have run. */
    int settled;
    int surely_overlapped, maybe_overlapped;
} model;

static rig host;
static cl_command_queue queues[2];
static int queue, touchers_used, queues_mixed;
static toucher touchers[TOUCHERS];
static model slots[SLOTS];

static int below(int limit) {
    return (int)(random() % limit);
}

static void finish(void) {
    CHECK_OK(clFinish(queues[queue]));
    for (; touchers_used > 0; touchers_used--)
        refresh_pages(touchers[touchers_used - 1].memory, PAGES);
    int open = 0;
    for (model *slot = slots; slot < slots + SLOTS; slot++) {
        slot->settled = 1;
        open += slot->references && slot->phase == OPEN;
    }
    queues_mixed &= open > 0;
}

static void switch_queue(void) {
    finish();
    queue = !queue;
}

static void touch(void) {
    if (touchers_used == TOUCHERS)
        finish();
    enqueue_touch(queues[queue], &touchers[touchers_used++], NULL, NULL);
    for (model *slot = slots; slot < slots + SLOTS; slot++)
        slot->touches += slot->phase == OPEN;
}

static void create(void) {
    model *slot = &slots[below(SLOTS)];
    if (!slot->references)
        *slot = (model){.handle = new_counter(&host, SOFTWARE, below(2) ? PAGE_FAULTS : MINOR_FAULTS),
                        .references = 1};
}

static void retain(void) {
    model *slot = &slots[below(SLOTS)];
    CHECK_EQ(clRetainPerfCounterAMD(slot->handle), slot->references ? CL_SUCCESS : CL_INVALID_OPERATION);
    slot->references += slot->references > 0;
}

static void note_lanes(void) {
    for (model *slot = slots; slot < slots + SLOTS; slot++)
        queues_mixed |= slot->references && slot->phase == OPEN && slot->queue != queue;
}

static void release(void) {
    model *slot = &slots[below(SLOTS)];
    CHECK_EQ(clReleasePerfCounterAMD(slot->handle), slot->references ? CL_SUCCESS : CL_INVALID_OPERATION);
    slot->references -= slot->references > 0;
}

/* Enqueues Begin or End for a few slots, which may repeat. Returns them as bits, or 0 if it was refused. */
static unsigned enqueue(__typeof__(clEnqueueEndPerfCounterAMD) *command) {
    cl_perfcounter_amd handles[3];
    cl_uint count = (cl_uint)(below(8) ? 1 + below(2) : below(4));
    cl_int expected = count ? CL_SUCCESS : CL_INVALID_OPERATION;
    unsigned chosen = 0;
    for (cl_uint i = 0; i < count; i++) {
        int index = below(SLOTS);
        handles[i] = slots[index].handle;
        chosen |= 1u << index;
        if (!slots[index].references || (command == clEnqueueEndPerfCounterAMD && slots[index].phase != OPEN))
            expected = CL_INVALID_OPERATION;
    }
    cl_event event = NULL;
    CHECK_EQ(command(queues[queue], count, handles, 0, NULL, &event), expected);
    CHECK_EQ(event != NULL, expected == CL_SUCCESS);
    if (!event)
        return 0;
    CHECK_OK(clReleaseEvent(event));
    note_lanes();
    return chosen;
}

static void begin_some(void) {
    unsigned chosen = enqueue(clEnqueueBeginPerfCounterAMD);
    int collides = 0;
    for (int i = 0; chosen && i < SLOTS; i++) {
        model *other = &slots[i];
        if (!(chosen >> i & 1) && other->references && other->phase == OPEN) {
            collides |= other->queue != queue;
            other->surely_overlapped |= other->queue != queue;
            other->maybe_overlapped |= queues_mixed;
        }
    }
    for (int i = 0; i < SLOTS; i++)
        if (chosen >> i & 1)
            slots[i] =
                (model){slots[i].handle, slots[i].references, OPEN, 0, queue, 0, collides, queues_mixed};
    /* Else the other window might be released before this Begin has run. */
    if (collides)
        finish();
}

static void end_some(void) {
    unsigned chosen = enqueue(clEnqueueEndPerfCounterAMD);
    for (int i = 0; i < SLOTS; i++) {
        if (chosen >> i & 1) {
            slots[i].phase = ENDED;
            slots[i].settled = 0;
        }
    }
}

static int values_checked;

static void query(void) {
    const model *slot = &slots[below(SLOTS)];
    cl_uint references = 0;
    CHECK_EQ(clGetPerfCounterInfoAMD(slot->handle, CL_PERFCOUNTER_REFERENCE_COUNT, sizeof references,
                                     &references, NULL),
             slot->references ? CL_SUCCESS : CL_INVALID_OPERATION);
    CHECK_EQ(references, slot->references);

    cl_ulong value = 12345;
    cl_int code = try_data(&host, slot->handle, &value);
    if (!slot->references || slot->phase == NEW)
        CHECK_EQ(code, CL_INVALID_OPERATION);
    else if (slot->phase == OPEN || (!slot->settled && code != CL_SUCCESS))
        CHECK_EQ(code, CL_PROFILING_INFO_NOT_AVAILABLE);
    else
        CHECK_OK(code);
    if (code != CL_SUCCESS) {
        CHECK(value == 12345 && *clpmu_last_error());
        return;
    }
    values_checked++;
    CHECK_NEAR(value, PAGES * slot->touches, (host.tolerance + 8) * (slot->touches + 1));
    if (slot->surely_overlapped || !slot->maybe_overlapped)
        CHECK_TEXT(text(&host, slot->handle, CL_PERFCOUNTER_STATUS_CLPMU),
                   slot->surely_overlapped ? "overlapped" : "exact");
}

/* random_calls FIRST_SEED SEEDS */
CASE(random_calls) {
    static void (*const steps[])(void) = {create,     create,       retain,   release,  release, begin_some,
                                          begin_some, end_some,     end_some, end_some, touch,   touch,
                                          finish,     switch_queue, query,    query,    query,   query};
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    queues[0] = host.queue;
    queues[1] = new_queue(&host, 0);
    for (int i = 0; i < TOUCHERS; i++) {
        touchers[i] = new_toucher(&host, "touch", PAGES);
        warm_up_workers(&host, &touchers[i]);
    }
    int idle = count_descriptors();
    long first = case_argument(0, 1), seeds = case_argument(1, 12);
    for (long seed = first; seed < first + seeds; seed++) {
        printf("seed %ld\n", seed);
        srandom((unsigned)seed);
        for (int step = 0; step < STEPS; step++)
            steps[below(sizeof steps / sizeof *steps)]();
        for (model *slot = slots; slot < slots + SLOTS; slot++)
            for (; slot->references; slot->references--)
                CHECK_OK(clReleasePerfCounterAMD(slot->handle));
        finish();
        CHECK_EQ(count_descriptors(), idle);
    }
    CHECK(values_checked > seeds);
}
