/* Memory with one address for both processors. The GPU can use only what has been mapped to it. */
#include "gpu.h"

#include <hsakmt.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

typedef struct region {
    struct region *next;
    char *start;
    size_t bytes;
    HSAuint32 node;
    HsaMemFlags flags;
    bool mapped;
} region;

static region *regions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static region **link_to(const void *address) {
    region **link = &regions;
    while (*link && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->bytes)
        link = &(*link)->next;
    return link;
}

static region region_of(const void *address) {
    pthread_mutex_lock(&lock);
    region *known = *link_to(address), found = known ? *known : (region){0};
    pthread_mutex_unlock(&lock);
    return found;
}

static HSAKMT_STATUS set_mapped(void *address, bool mapped, HSAuint64 *gpu_address) {
    pthread_mutex_lock(&lock);
    region *known = *link_to(address);
    if (known)
        known->mapped = mapped;
    pthread_mutex_unlock(&lock);
    if (gpu_address)
        *gpu_address = (uintptr_t)address;
    return HSAKMT_STATUS_SUCCESS;
}

void simulated_gpu_touch(const void *address, size_t bytes) {
    region found = region_of(address);
    if (!found.mapped || (const char *)address + bytes > found.start + found.bytes) {
        fprintf(stderr, "simulated GPU: memory access fault at %p\n", address);
        abort();
    }
}

void simulated_gpu_store(void *address, uint32_t value) {
    simulated_gpu_touch(address, sizeof value);
    memcpy(address, &value, sizeof value);
}

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 bytes, HsaMemFlags flags, void **address) {
    bytes = (bytes + PAGE - 1) / PAGE * PAGE;
    char *start =
        mmap(NULL, bytes + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return HSAKMT_STATUS_NO_MEMORY;
    /* So that a write past the end is seen. */
    mprotect(start + bytes, PAGE, PROT_NONE);
    region *made = malloc(sizeof *made);
    pthread_mutex_lock(&lock);
    *made = (region){regions, start, bytes, node, flags, false};
    regions = made;
    pthread_mutex_unlock(&lock);
    *address = start;
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtFreeMemory(void *address, HSAuint64 bytes) {
    (void)bytes;
    pthread_mutex_lock(&lock);
    region **link = link_to(address), *freed = *link;
    if (freed) {
        *link = freed->next;
        munmap(freed->start, freed->bytes + PAGE);
        free(freed);
    }
    pthread_mutex_unlock(&lock);
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtMapMemoryToGPU(void *address, HSAuint64 bytes, HSAuint64 *gpu_address) {
    (void)bytes;
    return set_mapped(address, true, gpu_address);
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void *address, HSAuint64 bytes, HSAuint64 *gpu_address,
                                        HsaMemMapFlags flags, HSAuint64 node_count, HSAuint32 *nodes) {
    (void)bytes, (void)flags, (void)nodes;
    return set_mapped(address, node_count > 0, gpu_address);
}

HSAKMT_STATUS hsaKmtUnmapMemoryToGPU(void *address) {
    return set_mapped(address, false, NULL);
}

HSAKMT_STATUS hsaKmtQueryPointerInfo(const void *address, HsaPointerInfo *info) {
    static const HSAuint32 gpu_node = 1;
    region found = region_of(address);
    *info = (HsaPointerInfo){
        .Type = found.start ? HSA_POINTER_ALLOCATED : HSA_POINTER_UNKNOWN,
        .Node = found.node,
        .MemFlags = found.flags,
        .CPUAddress = found.start,
        .GPUAddress = (uintptr_t)found.start,
        .SizeInBytes = found.bytes,
        .NMappedNodes = found.mapped,
        .MappedNodes = &gpu_node,
    };
    return found.start ? HSAKMT_STATUS_SUCCESS : HSAKMT_STATUS_ERROR;
}
