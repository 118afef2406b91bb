// ROCclr's two counter classes, over clpmu. This file and roccounters.cpp take the place of those in
// rocclr/device/rocm/, and their callers stay as they are.
#ifndef ROCCOUNTERS_HPP_
#define ROCCOUNTERS_HPP_

#include "top.hpp"

#include "device/device.hpp"
#include "device/rocm/rocdevice.hpp"

#include <utility>
#include <vector>

struct clpmu_device;
struct clpmu_group;

namespace amd::roc {

// The counters of one Begin. Each of them holds a reference.
class PerfCounterProfile : public amd::ReferenceCountedObject {
  public:
    using Packet = hsa_ext_amd_aql_pm4_packet_t;

    explicit PerfCounterProfile(const Device &device);
    PerfCounterProfile(const PerfCounterProfile &) = delete;
    PerfCounterProfile &operator=(const PerfCounterProfile &) = delete;
    ~PerfCounterProfile() override;

    // Whether clpmu can count on the device.
    bool Create();
    // Gives the event's index in the profile.
    size_t addEvent(uint32_t blockIndex, uint32_t eventIndex);
    // Fails if the GPU lacks an event, or they do not fit its registers.
    bool initialize();

    // Each gives the one packet to submit, or null. Its header may be replaced, but not its signal.
    Packet *createStartPacket();
    Packet *createStopPacket();
    Packet *prePacket() {
        return &packet_;
    }
    Packet *postPacket() {
        return &packet_;
    }
    // Whether the last of those two calls gave a packet.
    bool hasPacket() const {
        return hasPacket_;
    }

    // The caller passes this on, and never uses it.
    const hsa_ven_amd_aqlprofile_1_00_pfn_t *api() const {
        return nullptr;
    }

    // All ones until the stop packet has run, and if the count was lost.
    uint64_t count(size_t index) const;

  private:
    uint64_t agent_;
    clpmu_device *device_ = nullptr;
    clpmu_group *group_ = nullptr;
    std::vector<std::pair<uint32_t, uint32_t>> events_;
    Packet packet_{};
    bool hasPacket_ = false;
};

// One event of one block, by the numbers of AMD's OpenCL extension. gfx11 and gfx12 use gfx10's.
class PerfCounter : public device::PerfCounter {
  public:
    enum { ROC_UNSUPPORTED = 0, ROC_GFX9, ROC_GFX10 };

    PerfCounter(const Device &device, uint32_t blockIndex, uint32_t counterIndex, uint32_t eventIndex);
    ~PerfCounter() override;

    uint64_t getInfo(uint64_t infoType) const override;

    // The caller submits the profile's packet unless this is ROC_UNSUPPORTED, and treats all others alike.
    uint32_t gfxVersion() const;

    PerfCounterProfile *profileRef() const {
        return profile_;
    }
    void setProfile(PerfCounterProfile *profile);

  private:
    uint32_t blockIndex_, counterIndex_, eventIndex_;
    PerfCounterProfile *profile_ = nullptr;
    size_t indexInProfile_ = 0;
};

} // namespace amd::roc

#endif
