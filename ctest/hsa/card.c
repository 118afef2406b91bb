#include "card.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

hsa_agent_t gpu;
static hsa_agent_t cpu;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
    (void)unused;
    hsa_device_type_t type;
    CHECK_OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    hsa_agent_t *first = type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu;
    *first = first->handle ? *first : agent;
    return HSA_STATUS_SUCCESS;
}

void open_card(void) {
    gpu.handle = cpu.handle = 0;
    if (hsa_init() != HSA_STATUS_SUCCESS || hsa_iterate_agents(note_agent, NULL) || !gpu.handle) {
        CHECK(!dlsym(RTLD_DEFAULT, "simulated_gpu_run"));
        skip("there is no AMD GPU");
    }
}

hsa_queue_t *new_queue(void) {
    hsa_queue_t *queue;
    CHECK_OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    return queue;
}

hsa_signal_t new_signal(void) {
    hsa_signal_t signal;
    CHECK_OK(hsa_signal_create(1, 0, NULL, &signal));
    return signal;
}

void await_signal(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) >
           0)
        continue;
}

static hsa_status_t take_first_pool(hsa_amd_memory_pool_t pool, void *first) {
    *(hsa_amd_memory_pool_t *)first = pool;
    return HSA_STATUS_INFO_BREAK;
}

void *shared_memory(size_t bytes) {
    hsa_amd_memory_pool_t pool;
    void *memory;
    CHECK_EQ(hsa_amd_agent_iterate_memory_pools(cpu, take_first_pool, &pool), HSA_STATUS_INFO_BREAK);
    CHECK_OK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
    CHECK_OK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
    return memset(memory, 0, bytes);
}

uint64_t load_kernel(const char *name) {
    const char *path = getenv("CODE_OBJECT");
    if (!path) {
        if (!dlsym(RTLD_DEFAULT, "simulated_gpu_run"))
            skip("a real GPU needs CODE_OBJECT");
        return (uint64_t)name[0] << 8;
    }
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    char descriptor[64];
    uint64_t kernel;
    snprintf(descriptor, sizeof descriptor, "%s.kd", name);
    CHECK_OK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    CHECK_OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                       &executable));
    CHECK_OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    CHECK_OK(hsa_executable_freeze(executable, NULL));
    CHECK_OK(hsa_executable_get_symbol_by_name(executable, descriptor, &gpu, &symbol));
    CHECK_OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
    return kernel;
}

void submit(hsa_queue_t *queue, const void *packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size)
        sched_yield();
    uint32_t words[16], *slot = (uint32_t *)queue->base_address + index % queue->size * 16;
    memcpy(words, packet, sizeof words);
    memcpy(slot + 1, words + 1, sizeof words - sizeof *words);
    __atomic_store_n(slot, words[0], __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

void dispatch(hsa_queue_t *queue, uint64_t kernel, uint32_t wavefronts, hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
        .setup = 1,
        .workgroup_size_x = 64,
        .workgroup_size_y = 1,
        .workgroup_size_z = 1,
        .grid_size_x = wavefronts * 64,
        .grid_size_y = 1,
        .grid_size_z = 1,
        .kernel_object = kernel,
        .completion_signal = done,
    };
    submit(queue, &packet);
}

static void barrier(hsa_queue_t *queue, hsa_signal_t awaited, hsa_signal_t done) {
    hsa_barrier_and_packet_t packet = {.header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
                                       .dep_signal = {awaited},
                                       .completion_signal = done};
    submit(queue, &packet);
}

void hold(hsa_queue_t *queue, hsa_signal_t awaited) {
    barrier(queue, awaited, NO_SIGNAL);
}

void finish(hsa_queue_t *queue) {
    hsa_signal_t done = new_signal();
    barrier(queue, NO_SIGNAL, done);
    await_signal(done);
    CHECK_OK(hsa_signal_destroy(done));
}
