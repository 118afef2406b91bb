#include "rig.h"

#include <string.h>

static const char *const SOURCE =
    "kernel void touch(global char *memory, uint page) { memory[get_global_id(0) * page] = 1; }\n"
    "kernel void noise(global char *memory, uint page) { memory[get_global_id(0) * page] = 2; }\n"
    "kernel void empty(void) {}\n"
    "kernel void spin(global float *out, uint rounds) {\n"
    "    float x = get_global_id(0);\n"
    "    for (uint i = 0; i < rounds; i++) x = x * 0.999f + 1.0f;\n"
    "    out[get_global_id(0)] = x;\n"
    "}\n";

rig open_rig(cl_device_type type, cl_command_queue_properties properties) {
    rig rig = {0};
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && !rig.platform; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &rig.device, NULL) == CL_SUCCESS)
            rig.platform = platforms[i];
    if (!rig.platform)
        skip("no such OpenCL device");
    cl_command_queue_properties supported = 0;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_QUEUE_PROPERTIES, sizeof supported, &supported, NULL));
    if (properties & ~supported)
        skip("the device has no such queues");

    cl_int error;
    rig.context = clCreateContext(NULL, 1, &rig.device, NULL, NULL, &error);
    CHECK_OK(error);
    rig.queue = new_queue(&rig, properties);
    rig.program = build_program(&rig, SOURCE, "");
    /* Oclgrind interprets kernels on new threads, which fault in their stacks and heaps. */
    rig.tolerance = platform_is(&rig, "Oclgrind") ? 100 : platform_is(&rig, "rusticl") ? 8 : 4;
    return rig;
}

cl_command_queue new_queue(const rig *rig, cl_command_queue_properties properties) {
    cl_int error;
    cl_command_queue queue = clCreateCommandQueue(rig->context, rig->device, properties, &error);
    CHECK_OK(error);
    return queue;
}

cl_program build_program(const rig *rig, const char *source, const char *options) {
    cl_int error;
    cl_program program = clCreateProgramWithSource(rig->context, 1, &source, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(clBuildProgram(program, 1, &rig->device, options, NULL, NULL));
    return program;
}

cl_kernel new_kernel(cl_program program, const char *name) {
    cl_int error;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    CHECK_OK(error);
    return kernel;
}

cl_event new_user_event(const rig *rig) {
    cl_int error;
    cl_event event = clCreateUserEvent(rig->context, &error);
    CHECK_OK(error);
    return event;
}

cl_int event_status(cl_event event) {
    cl_int status;
    CHECK_OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

int platform_is(const rig *rig, const char *name) {
    char actual[128];
    CHECK_OK(clGetPlatformInfo(rig->platform, CL_PLATFORM_NAME, sizeof actual, actual, NULL));
    return strstr(actual, name) != NULL;
}

toucher new_toucher(const rig *rig, const char *name, size_t pages) {
    toucher toucher = {
        .kernel = new_kernel(rig->program, name), .memory = fresh_pages(pages), .pages = pages};
    cl_uint page = (cl_uint)page_size();
    cl_int error;
    toucher.buffer = clCreateBuffer(rig->context, CL_MEM_USE_HOST_PTR, pages * page, toucher.memory, &error);
    CHECK_OK(error);
    CHECK_OK(clSetKernelArg(toucher.kernel, 0, sizeof toucher.buffer, &toucher.buffer));
    CHECK_OK(clSetKernelArg(toucher.kernel, 1, sizeof page, &page));
    return toucher;
}

void enqueue_touch(cl_command_queue queue, const toucher *toucher, const cl_event *wait, cl_event *event) {
    size_t group = 16;
    CHECK_OK(clEnqueueNDRangeKernel(queue, toucher->kernel, 1, NULL, &toucher->pages, &group, wait ? 1 : 0,
                                    wait, event));
}

void warm_up(const rig *rig, const toucher *toucher) {
    enqueue_touch(rig->queue, toucher, NULL, NULL);
    CHECK_OK(clFinish(rig->queue));
    refresh_pages(toucher->memory, toucher->pages);
}

void warm_up_workers(const rig *rig, const toucher *toucher) {
    for (int round = 0; round < 18; round++)
        warm_up(rig, toucher);
}

void enqueue_empty(cl_command_queue queue, cl_kernel kernel) {
    size_t one = 1;
    CHECK_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
}
