/* One CPU and one GPU, as the driver would describe them. */
#include "chip.h"
#include "gpu.h"

#include <hsakmt.h>
#include <string.h>
#include <time.h>

enum { CPU_NODE, GPU_NODE };

uint64_t simulated_gpu_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo *version) {
    *version = (HsaVersionInfo){1, 6};
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties *system) {
    *system = (HsaSystemProperties){.NumNodes = 2};
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 node, HsaNodeProperties *found) {
    if (node == CPU_NODE) {
        *found = (HsaNodeProperties){.NumCPUCores = 2, .NumMemoryBanks = 1, .NumIOLinks = 1};
        return HSAKMT_STATUS_SUCCESS;
    }
    const chip *gpu = simulated_chip();
    uint32_t units_per_array = 2 * gpu->processors, simds_per_unit = gpu->major < 10 ? 4 : 2;
    *found = (HsaNodeProperties){
        .NumFComputeCores = gpu->engines * gpu->arrays * units_per_array * simds_per_unit,
        .NumMemoryBanks = 3,
        .NumIOLinks = 1,
        .MaxWavesPerSIMD = 8,
        .LDSSizeInKB = 64,
        .WaveFrontSize = gpu->major < 10 ? 64 : 32,
        .NumShaderBanks = gpu->engines,
        .NumArrays = gpu->arrays,
        .NumCUPerArray = units_per_array,
        .NumSIMDPerCU = simds_per_unit,
        .MaxSlotsScratchCU = 32,
        .VendorId = 0x1002,
        .DeviceId = 0x740f,
        .LocalMemSize = 1 << 30,
        .MaxEngineClockMhzFCompute = 1000,
        .NumCpQueues = 24,
        .NumGws = 64,
    };
    found->Capability.ui32.DoorbellType = 2;
    found->EngineId.ui32.uCode = 1000;
    found->EngineId.ui32.Major = gpu->major;
    found->EngineId.ui32.Minor = gpu->minor;
    found->EngineId.ui32.Stepping = gpu->stepping;
#ifdef KNOWS_DIES
    found->NumXcc = gpu->dies;
#endif
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeMemoryProperties(HSAuint32 node, HSAuint32 count, HsaMemoryProperties *banks) {
    static const HsaMemoryProperties host = {.HeapType = HSA_HEAPTYPE_SYSTEM, .SizeInBytes = 4ull << 30};
    static const HsaMemoryProperties device[] = {
        {.HeapType = HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC, .SizeInBytes = 1 << 30},
        {.HeapType = HSA_HEAPTYPE_GPU_LDS, .SizeInBytes = 64 << 10, .VirtualBaseAddress = 1ull << 48},
        {.HeapType = HSA_HEAPTYPE_GPU_SCRATCH, .SizeInBytes = 4ull << 30, .VirtualBaseAddress = 2ull << 48},
    };
    memcpy(banks, node == CPU_NODE ? &host : device, count * sizeof *banks);
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeIoLinkProperties(HSAuint32 node, HSAuint32 count, HsaIoLinkProperties *links) {
    if (count)
        *links = (HsaIoLinkProperties){
            .IoLinkType = HSA_IOLINKTYPE_PCIEXPRESS, .NodeFrom = node, .NodeTo = !node, .Weight = 20};
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 node, HsaClockCounters *counters) {
    (void)node;
    uint64_t now = simulated_gpu_clock();
    *counters = (HsaClockCounters){now, now, now, 1000000000};
    return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetXNACKMode(HSAint32 *enabled) {
    *enabled = 0;
    return HSAKMT_STATUS_SUCCESS;
}
