#ifndef ROCDEVICE_HPP
#define ROCDEVICE_HPP

#include "card.h"

#include <hsa/hsa_ven_amd_aqlprofile.h>

namespace amd::roc {

struct Device {
    hsa_agent_t getBackendDevice() const {
        return gpu;
    }
};

} // namespace amd::roc

#endif
