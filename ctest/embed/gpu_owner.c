/* A runtime that links libclpmu-embed, on the simulated GPU, in a process that also has libclpmu. */
#include "library.h"
#include "window.h"

static void check_own_count(void) {
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    measure(group, 77);
    CHECK_EQ(count_of(group, 0), 77);
    CHECK_OK(clpmu_group_release(group));
}

CASE(a_window_in_one_library_keeps_the_other_off_the_gpu) {
    CHECK_OK(setenv("HSA_TOOLS_LIB", getenv("FULL"), 1));
    CHECK(clpmu_version() > 0);
    open_device();
    void *full = load("FULL");
    clpmu_device *same;
    clpmu_group *own = new_group(NAMES("SQ_WAVES")), *other;
    clpmu_hsa_packets packets;
    CHECK_OK(IN(full, clpmu_hsa_device_open)(gpu.handle, &same));
    CHECK_OK(IN(full, clpmu_group_create)(same, NAMES("TCC_HIT"), &other));

    CHECK_OK(clpmu_group_begin(own, queue));
    dispatch(hardware, kernel, 33, NO_SIGNAL);
    CHECK(IN(full, clpmu_hsa_group_begin)(other, hardware, &packets) != CLPMU_OK);
    CHECK_TEXT(clpmu_last_error(), "window");
    CHECK_OK(clpmu_group_end(own, queue));
    CHECK_EQ(count_of(own, 0), 33);
}

CASE(a_late_libclpmu_is_refused_the_gpu) {
    open_device();
    void *full = load("FULL");
    clpmu_device *same;
    clpmu_hsa_trace *trace;
    CHECK_EQ(IN(full, clpmu_hsa_device_open)(gpu.handle, &same), CLPMU_ERROR_UNAVAILABLE);
    CHECK_EQ(IN(full, clpmu_hsa_trace_create)(gpu.handle, NULL, &trace), CLPMU_ERROR_UNAVAILABLE);
    CHECK_TEXT(IN(full, clpmu_last_error)(), "LD_PRELOAD");
    check_own_count();
}

CASE(a_late_libclpmu_keeps_the_gpu_if_it_asks_first) {
    CHECK(clpmu_version() > 0);
    open_card();
    CHECK_OK(IN(load("FULL"), clpmu_hsa_device_open)(gpu.handle, &device));
    CHECK_REFUSED(clpmu_hsa_device_open(gpu.handle, &device), UNAVAILABLE, "LD_PRELOAD");
}

/* Launches of 10 and 20 wavefronts, and one of 77 in the runtime's own window. test_embed.py counts them too.
 */
CASE(launches_beside_its_own_window) {
    open_device();
    dispatch(hardware, kernel, 10, NO_SIGNAL);
    finish(hardware);
    check_own_count();
    dispatch(hardware, kernel, 20, NO_SIGNAL);
    finish(hardware);
}
