#include "stage.h"
#include "check.h"
#include "host.h"
#include "waiting.h"

#include <string.h>

const char *const KERNEL_NAME[KERNEL_NAMES] = {"touch_a", "touch_b", "recorded"};

/* Every `stride`th work item writes to one page. What it writes depends on the input, if there is one, so
 * that commands which run in the wrong order change the results. */
static const char *const SOURCE =
    "#define TOUCH(name) kernel void name(global uint *out, global const uint *in, uint has_input, \\\n"
    "        uint pages, uint page_words, uint stride, uint value, uint rounds) { \\\n"
    "    uint item = get_global_id(0) - get_global_offset(0), page = item / stride; \\\n"
    "    if (item % stride != 0 || page >= pages) return; \\\n"
    "    if (has_input) value += in[0]; \\\n"
    "    for (uint i = 0; page == 0 && i < rounds; i++) value = (value ^ value >> 7) * 31 + i; \\\n"
    "    out[page * page_words] = value + page; \\\n"
    "}\n"
    "TOUCH(touch_a) TOUCH(touch_b) TOUCH(recorded)\n";

enum { MOST_PINS = 4096 };

static cl_event pins[MOST_PINS];
static atomic_int pin_count, contexts_freed;

static void CL_CALLBACK note_freed(cl_context context, void *unused) {
    (void)context, (void)unused;
    contexts_freed++;
}

void find_devices(stage *stage, const char *without) {
    cl_uint count = 0;
    if (clGetPlatformIDs(1, &stage->platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(stage->platform, CL_DEVICE_TYPE_CPU, MOST_DEVICES, stage->devices, &count) !=
            CL_SUCCESS)
        skip("no OpenCL device on the CPU");
    stage->can =
        find_abilities(stage->platform, stage->devices, count < MOST_DEVICES ? (int)count : MOST_DEVICES);
    stage->can.features &= features_without(without);
}

void open_stage(stage *stage) {
    cl_int error;
    stage->context =
        clCreateContext(NULL, (cl_uint)stage->can.device_count, stage->devices, NULL, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(clSetContextDestructorCallback(stage->context, note_freed, NULL));
    const char *source = SOURCE;
    stage->code = clCreateProgramWithSource(stage->context, 1, &source, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(clBuildProgram(stage->code, 0, NULL, "", NULL, NULL));
    for (int launcher = 0; launcher < LAUNCHERS; launcher++) {
        for (int name = 0; name < KERNEL_NAMES; name++) {
            stage->kernels[launcher][name] = clCreateKernel(stage->code, KERNEL_NAME[name], &error);
            CHECK_OK(error);
        }
    }
    stage->fresh = fresh_pages(MOST_STEPS * MOST_PAGES);
    stage->resident = memset(fresh_pages(MOST_PAGES), 7, MOST_PAGES * page_size());
}

void clear_buffer_arguments(const stage *stage) {
    cl_mem none = NULL;
    for (int launcher = 0; launcher < LAUNCHERS; launcher++)
        for (int name = 0; name < KERNEL_NAMES; name++)
            for (cl_uint argument = 0; argument < 2; argument++)
                CHECK_OK(clSetKernelArg(stage->kernels[launcher][name], argument, sizeof none, &none));
}

void pin_queue(cl_command_queue queue) {
    int place = pin_count++;
    CHECK(place < MOST_PINS);
    CHECK_OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &pins[place]));
}

bool close_stage(stage *stage, int seconds) {
    if (pin_count)
        sleep_exactly(50000);
    while (pin_count)
        CHECK_OK(clReleaseEvent(pins[--pin_count]));
    for (int launcher = 0; launcher < LAUNCHERS; launcher++)
        for (int name = 0; name < KERNEL_NAMES; name++)
            CHECK_OK(clReleaseKernel(stage->kernels[launcher][name]));
    CHECK_OK(clReleaseProgram(stage->code));
    CHECK_OK(clReleaseContext(stage->context));
    return reaches_within(&contexts_freed, 1, seconds);
}
