// Our roccounters.cpp under a caller with the habits of ROCclr's: it submits one packet for each end of a
// window, clears that packet's barrier bit, and submits a stop packet even after it was refused one.
#include "roccounters.hpp"

#include <clpmu.h>

#include <cstdlib>
#include <memory>

using amd::roc::PerfCounter;
using amd::roc::PerfCounterProfile;
using Counters = std::vector<PerfCounter *>;

struct VirtualGPU {
    amd::roc::Device device;
    hsa_queue_t *queue;

    VirtualGPU() {
        // Long enough that a packet which does not wait is early.
        setenv("SIMULATED_KERNEL_US", "20000", 1);
        open_card();
        queue = new_queue();
    }

    void dispatchCounterPacket(PerfCounterProfile::Packet *packet, uint32_t gfxVersion) {
        packet->header = HSA_PACKET_TYPE_VENDOR_SPECIFIC;
        if (gfxVersion == PerfCounter::ROC_GFX9 || gfxVersion == PerfCounter::ROC_GFX10)
            submit(queue, packet);
    }

    bool begin(const Counters &counters) {
        auto *profile = new PerfCounterProfile(device);
        CHECK(profile->Create());
        for (PerfCounter *counter : counters)
            counter->setProfile(profile);
        bool ready = profile->initialize() && profile->createStartPacket();
        if (ready)
            dispatchCounterPacket(profile->prePacket(), counters.back()->gfxVersion());
        profile->release();
        return ready;
    }

    bool end(const Counters &counters) {
        PerfCounterProfile *profile = counters[0]->profileRef();
        bool ready = profile->createStopPacket();
        dispatchCounterPacket(profile->postPacket(), counters[0]->gfxVersion());
        return ready;
    }

    void measure(const Counters &counters, uint32_t wavefronts) {
        CHECK(begin(counters));
        dispatch(queue, load_kernel("first"), wavefronts, NO_SIGNAL);
        CHECK(end(counters));
    }
};

enum { SQ = 14, SQ_WAVES = 4, FIRST_TA = 23, FIRST_TCC = 41, TCC_HIT = 17 };

static void check_counts() {
    VirtualGPU virtualGpu;
    PerfCounter waves(virtualGpu.device, SQ, 1, SQ_WAVES);
    auto hits = std::make_unique<PerfCounter>(virtualGpu.device, FIRST_TCC + 2, 0, TCC_HIT);
    CHECK(waves.getInfo(CL_PERFCOUNTER_GPU_BLOCK_INDEX) == SQ &&
          waves.getInfo(CL_PERFCOUNTER_GPU_COUNTER_INDEX) == 1);
    CHECK(virtualGpu.begin({hits.get(), &waves}));
    dispatch(virtualGpu.queue, load_kernel("first"), 100, NO_SIGNAL);
    CHECK_EQ(waves.getInfo(CL_PERFCOUNTER_DATA), CLPMU_NONE);
    CHECK(virtualGpu.end({hits.get(), &waves}));
    finish(virtualGpu.queue);
    CHECK_EQ(hits->getInfo(CL_PERFCOUNTER_DATA), 100 * (TCC_HIT + 1) * 3);
    hits.reset();
    CHECK_EQ(waves.getInfo(CL_PERFCOUNTER_DATA), 100);

    virtualGpu.measure({&waves}, 5);
    finish(virtualGpu.queue);
    CHECK_EQ(waves.getInfo(CL_PERFCOUNTER_DATA), 5);
}

CASE(counts_by_amds_flat_numbers) {
    check_counts();
}

CASE(counts_when_there_is_no_read_packet) {
    setenv("AQLPROFILE_READ_API", "0", 1);
    check_counts();
}

CASE(windows_follow_each_other_with_no_wait_between) {
    VirtualGPU virtualGpu;
    PerfCounter early(virtualGpu.device, SQ, 0, SQ_WAVES), late(virtualGpu.device, SQ, 0, SQ_WAVES);
    virtualGpu.measure({&early}, 3);
    virtualGpu.measure({&late}, 4);
    finish(virtualGpu.queue);
    CHECK_EQ(early.getInfo(CL_PERFCOUNTER_DATA), 3);
    CHECK_EQ(late.getInfo(CL_PERFCOUNTER_DATA), 4);
}

CASE(refuses_what_cannot_be_counted_and_the_queue_goes_on) {
    VirtualGPU virtualGpu;
    const amd::roc::Device &device = virtualGpu.device;
    PerfCounter one(device, FIRST_TA, 0, 1), two(device, FIRST_TA, 1, 2), three(device, FIRST_TA, 2, 3);
    CHECK(three.gfxVersion() != PerfCounter::ROC_UNSUPPORTED && !virtualGpu.begin({&one, &two, &three}));
    CHECK_TEXT(amd::lastLogged, "TA counts 2 events at once");
    CHECK(!virtualGpu.end({&one, &two, &three}));
    CHECK_EQ(one.getInfo(CL_PERFCOUNTER_DATA), CLPMU_NONE);
    virtualGpu.measure({&one, &two}, 5);
    finish(virtualGpu.queue);
    CHECK_EQ(two.getInfo(CL_PERFCOUNTER_DATA), 5 * 3);

    PerfCounter unknown(device, 0, 0, 1);
    CHECK(!virtualGpu.begin({&unknown, &two}));
    CHECK_EQ(two.getInfo(CL_PERFCOUNTER_DATA), CLPMU_NONE);
}
