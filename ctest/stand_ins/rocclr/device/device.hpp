#ifndef DEVICE_HPP
#define DEVICE_HPP

#include <cstdint>

enum {
    CL_PERFCOUNTER_DATA = 2,
    CL_PERFCOUNTER_GPU_BLOCK_INDEX,
    CL_PERFCOUNTER_GPU_COUNTER_INDEX,
    CL_PERFCOUNTER_GPU_EVENT_INDEX
};

namespace amd::device {

struct PerfCounter {
    virtual uint64_t getInfo(uint64_t infoType) const = 0;
    virtual ~PerfCounter() = default;
};

} // namespace amd::device

#endif
