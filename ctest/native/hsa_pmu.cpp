/* The services table, called the way that a runtime's counter class calls it. */
#include "check.h"
#include "host.h"

#include <clpmu_hsa_pmu.h>

namespace {

enum { SOFTWARE = 0x1001, TASK_CLOCK = 1, PAGE_FAULTS = 2 };

const HsaServicesApiTable *services() {
    const HsaServicesApiTable *table = nullptr;
    CHECK_EQ(HsaGetServicesApiTable(&table), kHsaStatusSuccess);
    return table;
}

/* Counters share a PMU, which goes with the last one that is enabled. */
class Counter {
  public:
    Counter(HsaPmu pmu, uint32_t block, uint32_t event) : pmu_(pmu) {
        CHECK_OK(services()->HsaPmuGetCounterBlockById(pmu, block, &block_));
        CHECK_OK(services()->HsaPmuCreateCounter(block_, &handle));
        CHECK_OK(services()->HsaPmuCounterSetEnabled(handle, true));
        CHECK_OK(services()->HsaPmuCounterSetParameter(handle, kHsaCounterParameterEventIndex, sizeof event,
                                                       &event));
    }

    ~Counter() {
        CHECK_OK(services()->HsaPmuDestroyCounter(block_, handle));
        HsaCounterBlock *blocks;
        uint32_t block_count, left = 0;
        CHECK_OK(services()->HsaPmuGetAllCounterBlocks(pmu_, &blocks, &block_count));
        for (uint32_t i = 0; i < block_count; i++) {
            HsaCounter *enabled;
            uint32_t count;
            CHECK_OK(services()->HsaPmuGetEnabledCounters(blocks[i], &enabled, &count));
            left += count;
        }
        if (left == 0)
            CHECK_OK(services()->HsaReleasePmu(pmu_));
    }

    uint64_t result() const {
        uint64_t value;
        CHECK_OK(services()->HsaPmuWaitForCompletion(pmu_, HSA_TIMEOUT_INFINITE));
        CHECK_OK(services()->HsaPmuCounterGetResult(handle, &value));
        return value;
    }

    HsaCounter handle;

  private:
    HsaPmu pmu_;
    HsaCounterBlock block_;
};

HsaPmu new_pmu(const HsaDevice *device) {
    HsaPmu pmu;
    CHECK_OK(services()->HsaCreatePmu(device, &pmu));
    return pmu;
}

void window(HsaPmu pmu, bool reset, size_t pages) {
    CHECK_OK(services()->HsaPmuBegin(pmu, nullptr, reset));
    fault_pages(pages);
    CHECK_OK(services()->HsaPmuEnd(pmu, nullptr));
}

} // namespace

CASE(counters_count_and_the_pmu_goes_with_the_last) {
    int idle = count_descriptors();
    HsaPmu pmu = new_pmu(nullptr);
    {
        Counter faults(pmu, SOFTWARE, PAGE_FAULTS);
        {
            Counter clock(pmu, SOFTWARE, TASK_CLOCK);
            window(pmu, true, 1);
            window(pmu, true, 500);
            CHECK(clock.result() > 0);
        }
        CHECK_NEAR(faults.result(), 500, 4);
    }
    CHECK_EQ(services()->HsaReleasePmu(pmu), CLPMU_ERROR_INVALID);
    CHECK_EQ(count_descriptors(), idle);
}

CASE(without_reset_windows_add_up) {
    HsaDevice *thread;
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, nullptr, 0, &thread));
    HsaPmu pmu = new_pmu(thread);
    Counter faults(pmu, SOFTWARE, PAGE_FAULTS);
    window(pmu, true, 50);
    window(pmu, true, 100);
    fault_pages(1000);
    window(pmu, false, 200);
    CHECK_NEAR(faults.result(), 300, 6);
}

CASE(failures_leave_the_outputs_alone) {
    HsaPmu pmu = new_pmu(nullptr);
    HsaCounterBlock block = nullptr;
    CHECK_EQ(services()->HsaPmuGetCounterBlockById(pmu, 14, &block), CLPMU_ERROR_UNKNOWN);
    CHECK(block == nullptr);
    CHECK_EQ(services()->HsaPmuBegin(pmu, nullptr, true), CLPMU_ERROR_INVALID);

    Counter faults(pmu, SOFTWARE, PAGE_FAULTS);
    uint32_t event = 999;
    uint64_t value = 7;
    CHECK_EQ(services()->HsaPmuCounterSetParameter(faults.handle, kHsaCounterParameterEventIndex, 4, &event),
             CLPMU_ERROR_UNKNOWN);
    CHECK_EQ(services()->HsaPmuCounterSetParameter(faults.handle, kHsaCounterParameterSimdMask, 4, &event),
             CLPMU_ERROR_UNAVAILABLE);
    CHECK_EQ(services()->HsaPmuCounterGetResult(faults.handle, &value), CLPMU_ERROR_STATE);
    CHECK_EQ(services()->HsaPmuEnd(pmu, nullptr), CLPMU_ERROR_STATE);
    CHECK_OK(services()->HsaPmuBegin(pmu, nullptr, true));
    CHECK_EQ(services()->HsaPmuCounterGetResult(faults.handle, &value), CLPMU_ERROR_STATE);
    CHECK_EQ(value, 7);
}
