/* The calls that ROCm 6.3's runtime makes, and 5.2's does not. */
#include <amdgpu.h>
#include <hsakmt.h>
#include <string.h>

HSAKMT_STATUS hsaKmtCreateQueueExt(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 share,
                                   HSA_QUEUE_PRIORITY priority, HSAuint32 engine, void *ring, HSAuint64 bytes,
                                   HsaEvent *event, HsaQueueResource *resource) {
    (void)engine;
    return hsaKmtCreateQueue(node, type, share, priority, ring, bytes, event, resource);
}

HSAKMT_STATUS hsaKmtAllocMemoryAlign(HSAuint32 node, HSAuint64 bytes, HSAuint64 alignment, HsaMemFlags flags,
                                     void **address) {
    (void)alignment;
    return hsaKmtAllocMemory(node, bytes, flags, address);
}

HSAKMT_STATUS hsaKmtAvailableMemory(HSAuint32 node, HSAuint64 *bytes) {
    (void)node;
    *bytes = 1 << 30;
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtWaitOnEvent_Ext(HsaEvent *event, HSAuint32 milliseconds, uint64_t *age) {
    (void)age;
    return hsaKmtWaitOnEvent(event, milliseconds);
}

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents_Ext(HsaEvent *events[], HSAuint32 count, bool all,
                                             HSAuint32 milliseconds, uint64_t *ages) {
    (void)ages;
    return hsaKmtWaitOnMultipleEvents(events, count, all, milliseconds);
}

HSAKMT_STATUS hsaKmtGetAMDGPUDeviceHandle(HSAuint32 node, HsaAMDGPUDeviceHandle *handle) {
    (void)node;
    *handle = NULL;
    return HSAKMT_STATUS_SUCCESS;
}

/* In place of libdrm's. The runtime reads the frequency of the GPU's time stamps, in kHz, from the answer. */
int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
    (void)device;
    memset(info, 0, sizeof *info);
    info->gpu_counter_freq = 1000000;
    return 0;
}
