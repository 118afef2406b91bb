#include "roccounters.hpp"

namespace roc {

void PerfCounterProfile::retain() {
    references_++;
}

void PerfCounterProfile::release() {
    if (--references_ == 0)
        delete this;
}

PerfCounterProfile::~PerfCounterProfile() {
    if (group_)
        clpmu_group_release(group_);
}

size_t PerfCounterProfile::addEvent(const std::string &name) {
    events_.push_back(name);
    return events_.size() - 1;
}

bool PerfCounterProfile::initialize() {
    std::vector<const char *> names;
    for (const std::string &event : events_)
        names.push_back(event.c_str());
    return clpmu_group_create(device_, names.data(), names.size(), &group_) == CLPMU_OK;
}

bool PerfCounterProfile::createStartPacket() {
    return clpmu_hsa_group_begin(group_, hsaQueue_, &pre_) == CLPMU_OK;
}

bool PerfCounterProfile::createStopPacket() {
    return clpmu_hsa_group_end(group_, hsaQueue_, &post_) == CLPMU_OK;
}

PerfCounter::PerfCounter(clpmu_device *device, uint32_t block, uint32_t counter, uint32_t event)
    : block_(block), counter_(counter), event_(event) {
    clpmu_event_info info{};
    info.struct_size = sizeof info;
    if (clpmu_device_find_number(device, block, event, &info) == CLPMU_OK && !info.reason)
        name_ = info.name;
}

PerfCounter::~PerfCounter() {
    if (profile_)
        profile_->release();
}

void PerfCounter::setProfile(PerfCounterProfile *profile) {
    profile->retain();
    if (profile_)
        profile_->release();
    profile_ = profile;
    slot_ = profile->addEvent(name_);
}

uint64_t PerfCounter::getInfo(uint64_t type) const {
    clpmu_value value{};
    value.struct_size = sizeof value;
    switch (type) {
    case kInfoBlock:
        return block_;
    case kInfoCounter:
        return counter_;
    case kInfoEvent:
        return event_;
    case kInfoData:
        if (profile_ && clpmu_group_read(profile_->profile(), slot_, &value) == CLPMU_OK)
            return value.count;
    }
    return CLPMU_NONE;
}

} // namespace roc
