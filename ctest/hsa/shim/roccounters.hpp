// ROCclr's two counter classes, over clpmu. A runtime keeps its callers and drops its own tables, buffers
// and aqlprofile calls.
#ifndef ROCCOUNTERS_HPP
#define ROCCOUNTERS_HPP

#include "clpmu_hsa.h"

#include <atomic>
#include <string>
#include <vector>

namespace roc {

enum : uint64_t { kInfoData = 2, kInfoBlock = 3, kInfoCounter = 4, kInfoEvent = 5 };

// The counters that were begun together. Each of them holds a reference.
class PerfCounterProfile {
  public:
    PerfCounterProfile(clpmu_device *device, const void *hsaQueue) : device_(device), hsaQueue_(hsaQueue) {
    }

    void retain();
    void release();

    // Gives the event's place in the profile.
    size_t addEvent(const std::string &name);
    bool initialize();
    bool createStartPacket();
    bool createStopPacket();
    const clpmu_hsa_packets &prePacket() const {
        return pre_;
    }
    const clpmu_hsa_packets &postPacket() const {
        return post_;
    }
    const clpmu_group *profile() const {
        return group_;
    }

  private:
    ~PerfCounterProfile();

    std::atomic<unsigned> references_{1};
    clpmu_device *device_;
    const void *hsaQueue_;
    std::vector<std::string> events_;
    clpmu_group *group_ = nullptr;
    clpmu_hsa_packets pre_{}, post_{};
};

class PerfCounter {
  public:
    PerfCounter(clpmu_device *device, uint32_t block, uint32_t counter, uint32_t event);
    PerfCounter(const PerfCounter &) = delete;
    PerfCounter &operator=(const PerfCounter &) = delete;
    ~PerfCounter();

    // Takes the place of gfxVersion(), which callers use only to learn this.
    bool isSupported() const {
        return !name_.empty();
    }
    void setProfile(PerfCounterProfile *profile);
    PerfCounterProfile *profileRef() const {
        return profile_;
    }
    // All ones if there is no value.
    uint64_t getInfo(uint64_t type) const;

  private:
    uint32_t block_, counter_, event_;
    std::string name_;
    PerfCounterProfile *profile_ = nullptr;
    size_t slot_ = 0;
};

} // namespace roc

#endif
