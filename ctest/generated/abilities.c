#include "abilities.h"
#include "check.h"

#include <string.h>

static bool platform_has(cl_platform_id platform, cl_platform_info what, const char *part) {
    char text[512];
    CHECK_OK(clGetPlatformInfo(platform, what, sizeof text, text, NULL));
    return strstr(text, part) != NULL;
}

static bool device_has(cl_device_id device, cl_device_info what, const char *part) {
    char text[8192];
    CHECK_OK(clGetDeviceInfo(device, what, sizeof text, text, NULL));
    return strstr(text, part) != NULL;
}

static bool device_has_bit(cl_device_id device, cl_device_info what, cl_bitfield bit) {
    cl_bitfield bits;
    CHECK_OK(clGetDeviceInfo(device, what, sizeof bits, &bits, NULL));
    return (bits & bit) != 0;
}

abilities find_abilities(cl_platform_id platform, const cl_device_id *devices, int device_count) {
    bool rusticl = platform_has(platform, CL_PLATFORM_NAME, "rusticl");
    bool intel = platform_has(platform, CL_PLATFORM_NAME, "Intel");
    abilities can = {
        .features = features_without(NULL),
        .device_count = device_count,
        .completes_whole_flushes = rusticl,
        .finish_locks_queue = rusticl,
        .finish_skips_flushed = rusticl,
        .callback_locks_event = rusticl,
        .unmap_needs_finished_map = rusticl,
        .has_queue_threads = rusticl,
        .hides_failures = intel,
        .freeing_queues_strands_workers = intel,
        .finish_awaits_callbacks = intel,
        /* llvmpipe maps new pages for the code of every launch. */
        .allowance = rusticl ? 8 : 2,
    };
    /* PoCL 3.1 loads a kernel again for an offset or a larger range, then mixes up the two copies' reference
     * counts and aborts. So it gets only the shape that the warm-up has launched with the largest range. */
    if (platform_has(platform, CL_PLATFORM_VERSION, "PoCL 3."))
        can.features &= ~(FEATURE(OFFSETS) | FEATURE(GROUP_SIZES));
    /* Intel's runtime never frees a context that has had a command buffer. */
    if (intel)
        can.features &= ~FEATURE(COMMAND_BUFFERS);
    for (int i = 0; i < device_count; i++) {
        cl_device_id device = devices[i];
        can.runs_on_caller[i] = device_has(device, CL_DEVICE_NAME, "basic-") ||
                                device_has(device, CL_DEVICE_NAME, "cpu-minimal-");
        if (!can.runs_on_caller[i] &&
            !device_has_bit(device, CL_DEVICE_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
            can.features &= ~FEATURE(OUT_OF_ORDER);
        if (!device_has_bit(device, CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_NATIVE_KERNEL))
            can.features &= ~FEATURE(NATIVE_KERNELS);
        if (!device_has(device, CL_DEVICE_EXTENSIONS, "cl_khr_command_buffer"))
            can.features &= ~FEATURE(COMMAND_BUFFERS);
    }
    return can;
}
