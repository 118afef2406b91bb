/* aqlprofile without clpmu. */
#ifndef BARE_H
#define BARE_H

#include "card.h"

#include <hsa/hsa_ven_amd_aqlprofile.h>

#define AQL(name) aqlprofile.hsa_ven_amd_aqlprofile_##name

typedef hsa_ven_amd_aqlprofile_event_t event;
typedef hsa_ven_amd_aqlprofile_profile_t profile;
typedef hsa_ext_amd_aql_pm4_packet_t packet;

static hsa_ven_amd_aqlprofile_pfn_t aqlprofile;

static inline void load_aqlprofile(void) {
    CHECK_OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_AQLPROFILE, 1, sizeof aqlprofile,
                                                  &aqlprofile));
}

static inline profile with_buffers(profile made) {
    made.agent = gpu;
    CHECK_OK(AQL(start)(&made, NULL));
    made.command_buffer.ptr = shared_memory(made.command_buffer.size);
    made.output_buffer.ptr = shared_memory(made.output_buffer.size);
    return made;
}

#endif
