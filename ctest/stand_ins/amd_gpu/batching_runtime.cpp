// In HSA_TOOLS_LIB, it makes the runtime treat a later tool as today's releases do: the handler gets many
// packets in one call, and may write any number of times. A batch ends with a packet that has a signal.
// It serves one queue.
#define AMD_INTERNAL_BUILD
#include <hsa_api_trace.h>

#include <cstring>
#include <sched.h>
#include <vector>

namespace {

using Packet = hsa_kernel_dispatch_packet_t;

AmdExtTable amd;
decltype(&hsa_queue_create) create_plain;
// The installed runtime takes one write for each packet, so the tool's packets go to a queue of our own.
hsa_queue_t *hardware;
hsa_amd_queue_intercept_handler tool;
std::vector<Packet> batch;

void write(const void *packets, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t *words = static_cast<const uint32_t *>(packets) + i * 16;
        uint64_t index = hsa_queue_add_write_index_relaxed(hardware, 1);
        while (index - hsa_queue_load_read_index_scacquire(hardware) >= hardware->size)
            sched_yield();
        uint32_t *slot = static_cast<uint32_t *>(hardware->base_address) + index % hardware->size * 16;
        memcpy(slot + 1, words + 1, sizeof(Packet) - sizeof *words);
        __atomic_store_n(slot, words[0], __ATOMIC_RELEASE);
        hsa_signal_store_screlease(hardware->doorbell_signal, static_cast<hsa_signal_value_t>(index));
    }
}

void gather(const void *packet, uint64_t, uint64_t index, void *data, hsa_amd_queue_intercept_packet_writer) {
    batch.push_back(*static_cast<const Packet *>(packet));
    if (batch.back().completion_signal.handle) {
        tool(batch.data(), batch.size(), index + 1 - batch.size(), data, write);
        batch.clear();
    }
}

hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                    void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data, uint32_t private_bytes,
                    uint32_t group_bytes, hsa_queue_t **queue) {
    hsa_status_t status =
        create_plain(agent, size, type, on_error, data, private_bytes, group_bytes, &hardware);
    return status ? status
                  : amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, private_bytes,
                                                          group_bytes, queue);
}

hsa_status_t register_handler(hsa_queue_t *queue, hsa_amd_queue_intercept_handler handler, void *data) {
    tool = handler;
    return amd.hsa_amd_queue_intercept_register_fn(queue, gather, data);
}

} // namespace

extern "C" bool OnLoad(HsaApiTable *tables, uint64_t, uint64_t, const char *const *) {
    amd = *tables->amd_ext_;
    create_plain = tables->core_->hsa_queue_create_fn;
    tables->amd_ext_->hsa_amd_queue_intercept_create_fn = create;
    tables->amd_ext_->hsa_amd_queue_intercept_register_fn = register_handler;
    return true;
}
