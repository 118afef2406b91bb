/* What must hold on any AMD GPU. test_amd_gpu.py runs it on a real one. */
#include "window.h"

CASE(counts_wavefronts) {
    open_device();
    clpmu_group *group = new_group(NAMES("SQ_WAVES", "GRBM_GUI_ACTIVE"));
    for (uint32_t waves = 1024; waves <= 65536; waves *= 8) {
        measure(group, waves);
        CHECK_EQ(count_of(group, 0), waves);
        CHECK(count_of(group, 1) > 0);
    }
}

CASE(traces_a_kernel) {
    clpmu_hsa_trace *trace;
    open_device();
    CHECK_OK(clpmu_hsa_trace_create(gpu.handle, NULL, &trace));
    engines seen = trace_kernel(trace, 16384);
    CHECK(seen.sizes[0] > 0 && !seen.truncated_mask);
}
