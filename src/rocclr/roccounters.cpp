#include "roccounters.hpp"

#include <clpmu_hsa.h>

#include <cstring>

namespace amd::roc {
namespace {

// How long a Begin waits for the GPU to run the End before it.
constexpr uint64_t kPatienceNs = 60'000'000'000;

bool succeeded(clpmu_result result) {
    if (result != CLPMU_OK) {
        LogPrintfError("clpmu: %s", clpmu_last_error());
    }
    return result == CLPMU_OK;
}

// Takes the packet that a call has just given.
bool take(clpmu_result result, const clpmu_hsa_packets &given, PerfCounterProfile::Packet &packet) {
    static_assert(sizeof packet == sizeof given.packets[0], "both are AQL packets");
    std::memcpy(&packet, &given.packets[0], sizeof packet);
    return succeeded(result) && given.count == 1;
}

} // namespace

PerfCounterProfile::PerfCounterProfile(const Device &device) : agent_(device.getBackendDevice().handle) {
}

// Releasing a group is safe while its packets are queued.
PerfCounterProfile::~PerfCounterProfile() {
    if (group_)
        clpmu_group_release(group_);
    if (device_)
        clpmu_device_release(device_);
}

bool PerfCounterProfile::Create() {
    return succeeded(clpmu_hsa_device_open(agent_, &device_));
}

size_t PerfCounterProfile::addEvent(uint32_t blockIndex, uint32_t eventIndex) {
    events_.emplace_back(blockIndex, eventIndex);
    return events_.size() - 1;
}

bool PerfCounterProfile::initialize() {
    std::vector<const char *> names;
    for (const auto &[blockIndex, eventIndex] : events_) {
        clpmu_event_info event{};
        event.struct_size = sizeof event;
        if (!succeeded(clpmu_device_find_number(device_, blockIndex, eventIndex, &event)))
            return false;
        names.push_back(event.name);
    }
    return succeeded(clpmu_group_create(device_, names.data(), names.size(), &group_));
}

// The caller does not say which queue it is, so each profile stands for a queue of its own. The window before
// it must then be over.
PerfCounterProfile::Packet *PerfCounterProfile::createStartPacket() {
    clpmu_hsa_packets given{};
    clpmu_hsa_wait_for_windows(agent_, kPatienceNs);
    hasPacket_ = take(clpmu_hsa_group_begin(group_, this, &given), given, packet_);
    return hasPacket_ ? &packet_ : nullptr;
}

PerfCounterProfile::Packet *PerfCounterProfile::createStopPacket() {
    clpmu_hsa_packets given{};
    hasPacket_ = take(clpmu_hsa_group_end(group_, this, &given), given, packet_);
    return hasPacket_ ? &packet_ : nullptr;
}

uint64_t PerfCounterProfile::count(size_t index) const {
    clpmu_value value{};
    value.struct_size = sizeof value;
    if (clpmu_group_read(group_, index, &value) != CLPMU_OK)
        return CLPMU_NONE;
    if (value.reason) {
        LogPrintfError("clpmu: %s", value.reason);
    }
    return value.count;
}

// A bad event is refused by initialize(). By then every counter of the Begin has left its last count behind.
PerfCounter::PerfCounter(const Device &, uint32_t blockIndex, uint32_t counterIndex, uint32_t eventIndex)
    : blockIndex_(blockIndex), counterIndex_(counterIndex), eventIndex_(eventIndex) {
}

PerfCounter::~PerfCounter() {
    if (profile_)
        profile_->release();
}

// The caller submits a stop packet even when there is none, which would fault the queue.
uint32_t PerfCounter::gfxVersion() const {
    return profile_ && !profile_->hasPacket() ? ROC_UNSUPPORTED : ROC_GFX10;
}

void PerfCounter::setProfile(PerfCounterProfile *profile) {
    profile->retain();
    if (profile_)
        profile_->release();
    profile_ = profile;
    indexInProfile_ = profile->addEvent(blockIndex_, eventIndex_);
}

uint64_t PerfCounter::getInfo(uint64_t infoType) const {
    switch (infoType) {
    case CL_PERFCOUNTER_GPU_BLOCK_INDEX:
        return blockIndex_;
    case CL_PERFCOUNTER_GPU_COUNTER_INDEX:
        return counterIndex_;
    case CL_PERFCOUNTER_GPU_EVENT_INDEX:
        return eventIndex_;
    case CL_PERFCOUNTER_DATA:
        return profile_ ? profile_->count(indexInProfile_) : CLPMU_NONE;
    default:
        return CLPMU_NONE;
    }
}

} // namespace amd::roc
