#include "command_buffer.h"
#include "check.h"

typedef void *create_function(cl_uint, const cl_command_queue *, const void *, cl_int *);
typedef cl_int record_function(void *, cl_command_queue, const void *, cl_kernel, cl_uint, const size_t *,
                               const size_t *, const size_t *, cl_uint, const void *, void *, void *);
typedef cl_int enqueue_function(cl_uint, cl_command_queue *, void *, cl_uint, const cl_event *, cl_event *);
typedef cl_int buffer_function(void *);

static void *find(cl_platform_id platform, const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    CHECK(function);
    return function;
}

void *record_launch(cl_platform_id platform, cl_command_queue queue, cl_kernel kernel, size_t items,
                    size_t group) {
    create_function *create = find(platform, "clCreateCommandBufferKHR");
    record_function *record = find(platform, "clCommandNDRangeKernelKHR");
    buffer_function *finalize = find(platform, "clFinalizeCommandBufferKHR");
    cl_int error;
    void *buffer = create(1, &queue, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(record(buffer, NULL, NULL, kernel, 1, NULL, &items, &group, 0, NULL, NULL, NULL));
    CHECK_OK(finalize(buffer));
    return buffer;
}

cl_int enqueue_command_buffer(cl_platform_id platform, void *buffer, cl_uint wait_count,
                              const cl_event *wait_list, cl_event *event) {
    enqueue_function *enqueue = find(platform, "clEnqueueCommandBufferKHR");
    return enqueue(0, NULL, buffer, wait_count, wait_list, event);
}

void release_command_buffer(cl_platform_id platform, void *buffer) {
    buffer_function *release = find(platform, "clReleaseCommandBufferKHR");
    CHECK_OK(release(buffer));
}
