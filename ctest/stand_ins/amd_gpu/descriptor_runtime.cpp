// In HSA_TOOLS_LIB, it gives ROCm 6.3's runtime the two calls for queues that today's has:
// hsa_amd_queue_create, with which HIP now makes its queues, and hsa_amd_counted_queue_acquire. Neither goes
// through hsa_queue_create's slot. It then makes every queue that the program asks for with the call that
// QUEUES_FROM names, `create` or `acquire`.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using OnError = void (*)(hsa_status_t, hsa_queue_t *, void *);

struct Request {
    uint16_t version, flags;
    uint8_t engine, reserved_header[3];
    uint32_t bytes;
    hsa_amd_queue_priority_t priority;
    OnError on_error;
    void *data;
    hsa_queue_t *queue;
    const uint32_t *cu_mask;
    uint32_t type, private_bytes, cu_mask_bits, reserved[9];
};
static_assert(sizeof(Request) == 96, "version 1");

enum { RING_IN_DEVICE_MEMORY = 1, ACQUIRE_AT = 624, CREATE_AT = 704, TABLE_BYTES = 760 };

alignas(AmdExtTable) char longer_table[TABLE_BYTES];
decltype(&hsa_queue_create) create_plain;
AmdExtTable amd;

template <typename Function> Function *&slot(size_t offset) {
    return *reinterpret_cast<Function **>(longer_table + offset);
}

hsa_status_t create(hsa_agent_t agent, Request *requests, uint32_t count) {
    hsa_status_t first_error = HSA_STATUS_SUCCESS;
    for (Request *next = requests; next < requests + count; next++) {
        next->queue = nullptr;
        hsa_status_t status = next->bytes
                                  ? create_plain(agent, next->bytes / 64, next->type, next->on_error,
                                                 next->data, next->private_bytes, UINT32_MAX, &next->queue)
                                  : HSA_STATUS_ERROR_INVALID_ARGUMENT;
        first_error = first_error ? first_error : status;
    }
    return first_error;
}

hsa_status_t acquire(hsa_agent_t agent, uint32_t type, uint32_t, OnError on_error, void *data, uint64_t,
                     hsa_queue_t **queue) {
    return create_plain(agent, 1024, type, on_error, data, UINT32_MAX, UINT32_MAX, queue);
}

hsa_status_t set_priority(hsa_queue_t *queue, hsa_amd_queue_priority_t priority) {
    fprintf(stderr, "priority %d\n", priority);
    return amd.hsa_amd_queue_set_priority_fn(queue, priority);
}

hsa_status_t set_cu_mask(const hsa_queue_t *queue, uint32_t bits, const uint32_t *mask) {
    fprintf(stderr, "mask %#x\n", *mask);
    return amd.hsa_amd_queue_cu_set_mask_fn(queue, bits, mask);
}

} // namespace

// Preloaded, this takes the place of the runtime's export. The batch has a bad request between two good ones.
extern "C" hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                         OnError on_error, void *data, uint32_t private_bytes, uint32_t,
                                         hsa_queue_t **queue) {
    const char *call = getenv("QUEUES_FROM");
    if (call && !strcmp(call, "acquire"))
        return slot<decltype(acquire)>(ACQUIRE_AT)(agent, type, HSA_AMD_QUEUE_PRIORITY_NORMAL, on_error, data,
                                                   0, queue);
    static const uint32_t mask = 0xff;
    Request spare{1,        0,    0,       {},      size * 64, HSA_AMD_QUEUE_PRIORITY_NORMAL,
                  on_error, data, nullptr, nullptr, type,      private_bytes,
                  0,        {}};
    Request batch[] = {spare, spare, spare};
    batch[1].bytes = 0;
    batch[2].flags = RING_IN_DEVICE_MEMORY;
    batch[2].priority = HSA_AMD_QUEUE_PRIORITY_HIGH;
    batch[2].cu_mask = &mask;
    batch[2].cu_mask_bits = 32;
    hsa_status_t status = slot<decltype(create)>(CREATE_AT)(agent, batch, 3);
    *queue = batch[2].queue;
    bool is_as_specified = status == HSA_STATUS_ERROR_INVALID_ARGUMENT && !batch[1].queue && *queue;
    return is_as_specified ? hsa_queue_destroy(batch[0].queue) : HSA_STATUS_ERROR;
}

extern "C" bool OnLoad(HsaApiTable *tables, uint64_t, uint64_t, const char *const *) {
    amd = *tables->amd_ext_;
    create_plain = tables->core_->hsa_queue_create_fn;
    AmdExtTable *longer = static_cast<AmdExtTable *>(memcpy(longer_table, &amd, sizeof amd));
    longer->version.minor_id = TABLE_BYTES;
    longer->hsa_amd_queue_set_priority_fn = set_priority;
    longer->hsa_amd_queue_cu_set_mask_fn = set_cu_mask;
    slot<decltype(acquire)>(ACQUIRE_AT) = acquire;
    slot<decltype(create)>(CREATE_AT) = create;
    tables->amd_ext_ = longer;
    return true;
}
