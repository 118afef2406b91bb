// The shim's one caller, with the shape of ROCclr's VirtualGPU::submitPerfCounter.
#include "card.h"
#include "roccounters.hpp"

#include <memory>

using Counters = std::vector<roc::PerfCounter *>;

struct VirtualGPU {
    clpmu_device *device = nullptr;
    hsa_queue_t *queue = nullptr;

    VirtualGPU() {
        open_card();
        queue = new_queue();
        CHECK_OK(clpmu_hsa_device_open(gpu.handle, &device));
    }

    void dispatchPackets(const clpmu_hsa_packets &packets) {
        for (size_t i = 0; i < packets.count; i++)
            submit(queue, &packets.packets[i]);
    }

    bool begin(const Counters &counters) {
        auto *profile = new roc::PerfCounterProfile(device, queue);
        for (roc::PerfCounter *counter : counters)
            counter->setProfile(profile);
        bool ready = profile->initialize() && profile->createStartPacket();
        if (ready)
            dispatchPackets(profile->prePacket());
        profile->release();
        return ready;
    }

    bool end(const Counters &counters) {
        roc::PerfCounterProfile *profile = counters[0]->profileRef();
        if (!profile || !profile->createStopPacket())
            return false;
        dispatchPackets(profile->postPacket());
        finish(queue);
        return true;
    }
};

enum { SQ = 14, SQ_WAVES = 4, FIRST_TA = 23, FIRST_TCC = 41, TCC_HIT = 17 };

CASE(counts_by_amds_flat_numbers) {
    VirtualGPU virtualGpu;
    roc::PerfCounter waves(virtualGpu.device, SQ, 1, SQ_WAVES);
    std::unique_ptr<roc::PerfCounter> hits(
        new roc::PerfCounter(virtualGpu.device, FIRST_TCC + 2, 0, TCC_HIT));
    CHECK(waves.getInfo(roc::kInfoBlock) == SQ && waves.getInfo(roc::kInfoCounter) == 1);
    CHECK(virtualGpu.begin({hits.get(), &waves}));
    dispatch(virtualGpu.queue, load_kernel("first"), 100, NO_SIGNAL);
    CHECK_EQ(waves.getInfo(roc::kInfoData), CLPMU_NONE);
    CHECK(virtualGpu.end({hits.get(), &waves}));
    CHECK_EQ(hits->getInfo(roc::kInfoData), 100 * (TCC_HIT + 1) * 3);
    hits.reset();
    CHECK_EQ(waves.getInfo(roc::kInfoData), 100);

    CHECK(virtualGpu.begin({&waves}));
    dispatch(virtualGpu.queue, load_kernel("first"), 5, NO_SIGNAL);
    CHECK(virtualGpu.end({&waves}));
    CHECK_EQ(waves.getInfo(roc::kInfoData), 5);
}

CASE(refuses_what_cannot_be_counted) {
    VirtualGPU virtualGpu;
    clpmu_device *device = virtualGpu.device;
    CHECK(!roc::PerfCounter(device, 0, 0, 1).isSupported());
    roc::PerfCounter one(device, FIRST_TA, 0, 1), two(device, FIRST_TA, 1, 2), three(device, FIRST_TA, 2, 3);
    CHECK(three.isSupported() && !virtualGpu.begin({&one, &two, &three}));
    CHECK_TEXT(clpmu_last_error(), "TA counts 2 events at once");
    CHECK_EQ(one.getInfo(roc::kInfoData), CLPMU_NONE);
}
