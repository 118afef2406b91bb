/* A thread for each queue, which runs its packets. There are no interrupts: waits are short sleeps. */
#include "gpu.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsakmt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NAP_US = 50, BARRIER_VALUE = 2, EXTENDED_DISPATCH = 3 };

typedef union {
    hsa_kernel_dispatch_packet_t dispatch;
    hsa_barrier_and_packet_t barrier;
    struct {
        uint64_t header;
        hsa_signal_t signal;
        int64_t value, mask;
        uint32_t condition;
    } barrier_value;
} packet;

typedef struct {
    pthread_t thread;
    packet *ring;
    uint64_t slots;
    amd_queue_t *shared;
    _Atomic int64_t doorbell;
    atomic_bool closing;
    /* A kernel goes on until a packet waits for it, or its time is over and the queue is empty. */
    hsa_kernel_dispatch_packet_t kernel;
    uint64_t kernel_started, kernel_due;
} queue;

static _Thread_local queue *own_queue;

static amd_signal_t *signal_of(hsa_signal_t signal) {
    return (amd_signal_t *)signal.handle;
}

static void complete(queue *self, hsa_signal_t signal, uint64_t started) {
    if (!signal.handle)
        return;
    if (self->shared->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING) {
        signal_of(signal)->start_ts = started;
        signal_of(signal)->end_ts = simulated_gpu_clock();
    }
    __atomic_fetch_sub(&signal_of(signal)->value, 1, __ATOMIC_RELEASE);
}

static uint64_t wavefronts_of(const hsa_kernel_dispatch_packet_t *kernel) {
    return ((uint64_t)kernel->grid_size_x * kernel->grid_size_y * kernel->grid_size_z + 63) / 64;
}

static void finish_kernel(queue *self) {
    if (!self->kernel_started)
        return;
    while (simulated_gpu_clock() < self->kernel_due)
        usleep(NAP_US);
    counters_add(wavefronts_of(&self->kernel));
    traces_add(wavefronts_of(&self->kernel));
    complete(self, self->kernel.completion_signal, self->kernel_started);
    self->kernel_started = 0;
}

void simulated_gpu_wait_idle(void) {
    if (own_queue)
        finish_kernel(own_queue);
}

static void await_signals(queue *self, const hsa_barrier_and_packet_t *barrier) {
    for (int i = 0; i < 5; i++) {
        amd_signal_t *awaited = signal_of(barrier->dep_signal[i]);
        while (awaited && !self->closing && __atomic_load_n(&awaited->value, __ATOMIC_ACQUIRE) != 0)
            usleep(NAP_US);
    }
}

static void await_value(queue *self, const packet *barrier) {
    amd_signal_t *awaited = signal_of(barrier->barrier_value.signal);
    for (; awaited && !self->closing; usleep(NAP_US)) {
        int64_t value = __atomic_load_n(&awaited->value, __ATOMIC_ACQUIRE) & barrier->barrier_value.mask;
        int64_t limit = barrier->barrier_value.value;
        /* In the order of hsa_signal_condition_t. */
        const bool holds[] = {value == limit, value != limit, value < limit, value >= limit};
        if (holds[barrier->barrier_value.condition])
            return;
    }
}

static void run(queue *self, const packet *next) {
    int type = next->dispatch.header & 0xff;
    if (type != HSA_PACKET_TYPE_VENDOR_SPECIFIC || next->dispatch.header >> HSA_PACKET_HEADER_BARRIER & 1)
        finish_kernel(self);
    uint64_t started = simulated_gpu_clock();
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
        self->kernel = next->dispatch;
        self->kernel_started = started;
        self->kernel_due = started + 1000ull * setting("SIMULATED_KERNEL_US", 0, 10);
        return;
    }
    if (type != HSA_PACKET_TYPE_VENDOR_SPECIFIC)
        await_signals(self, &next->barrier);
    else if ((next->dispatch.setup & 0xff) == BARRIER_VALUE)
        await_value(self, next);
    else if ((next->dispatch.setup & 0xff) != EXTENDED_DISPATCH)
        simulated_gpu_run(next);
    if (!self->closing)
        complete(self, next->dispatch.completion_signal, started);
}

static void *process(void *argument) {
    queue *self = own_queue = argument;
    int64_t rung = -1;
    for (int64_t index = 0; !self->closing;) {
        packet *slot = &self->ring[(uint64_t)index % self->slots];
        int64_t doorbell = self->doorbell;
        rung = doorbell > rung ? doorbell : rung;
        if (index > rung ||
            (__atomic_load_n(&slot->dispatch.header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) {
            if (simulated_gpu_clock() >= self->kernel_due)
                finish_kernel(self);
            usleep(NAP_US);
            continue;
        }
        packet next = *slot;
        __atomic_store_n(&slot->dispatch.header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
        __atomic_store_n(&self->shared->read_dispatch_id, ++index, __ATOMIC_RELEASE);
        run(self, &next);
    }
    return NULL;
}

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 share,
                                HSA_QUEUE_PRIORITY priority, void *ring, HSAuint64 bytes, HsaEvent *event,
                                HsaQueueResource *resource) {
    (void)node, (void)share, (void)priority, (void)event;
    if (type != HSA_QUEUE_COMPUTE_AQL)
        return HSAKMT_STATUS_NOT_SUPPORTED;
    queue *made = calloc(1, sizeof *made);
    made->ring = ring;
    made->slots = bytes / sizeof(packet);
    made->shared =
        (amd_queue_t *)((char *)resource->Queue_read_ptr_aql - offsetof(amd_queue_t, read_dispatch_id));
    made->doorbell = -1;
    resource->QueueId = (uintptr_t)made;
    resource->QueueDoorBell = (uintptr_t)&made->doorbell;
    return pthread_create(&made->thread, NULL, process, made) ? HSAKMT_STATUS_ERROR : HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
    queue *self = (queue *)id;
    self->closing = true;
    pthread_join(self->thread, NULL);
    free(self);
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtCreateEvent(HsaEventDescriptor *description, bool manual, bool set, HsaEvent **event) {
    (void)manual, (void)set;
    *event = calloc(1, sizeof **event);
    (*event)->EventData.EventType = description->EventType;
    (*event)->EventData.HWData2 = (uintptr_t)&(*event)->EventData.HWData1;
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtDestroyEvent(HsaEvent *event) {
    free(event);
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents(HsaEvent *events[], HSAuint32 count, bool all,
                                         HSAuint32 milliseconds) {
    (void)events, (void)count, (void)all, (void)milliseconds;
    usleep(NAP_US);
    return HSAKMT_STATUS_WAIT_TIMEOUT;
}

HSAKMT_STATUS hsaKmtWaitOnEvent(HsaEvent *event, HSAuint32 milliseconds) {
    return hsaKmtWaitOnMultipleEvents(&event, 1, true, milliseconds);
}
