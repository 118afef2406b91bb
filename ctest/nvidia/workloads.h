/* GPU kernels whose traffic and work-group counts are known. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include "rig.h"

/* With 1024 rounds, this many work-groups of `arithmetic` take about 70 us on an H100. */
enum { GROUP_SIZE = 256, USUAL_GROUPS = 7128, USUAL_ROUNDS = 1024 };

static const char *const GPU_SOURCE = "kernel void copy(global const float4 *in, global float4 *out) { "
                                      "out[get_global_id(0)] = in[get_global_id(0)]; }\n"
                                      "kernel void arithmetic(global float *out, uint rounds) {\n"
                                      "    float x = get_global_id(0);\n"
                                      "    for (uint i = 0; i < rounds; i++) x = x * 0.99f + 1.0f;\n"
                                      "    if (x == 3.3f) out[0] = x;\n"
                                      "}\n";

typedef struct {
    cl_kernel kernel;
    cl_mem buffer;
    size_t groups;
} workload;

static inline cl_mem filled_buffer(const rig *rig, size_t bytes) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(rig->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(clEnqueueFillBuffer(rig->queue, buffer, &(float){1.5f}, sizeof(float), 0, bytes, 0, NULL, NULL));
    return buffer;
}

static inline workload new_copy(const rig *rig, size_t bytes) {
    cl_mem in = filled_buffer(rig, bytes), out = filled_buffer(rig, bytes);
    workload copy = {new_kernel(build_program(rig, GPU_SOURCE, ""), "copy"), in, bytes / 16 / GROUP_SIZE};
    CHECK_OK(clSetKernelArg(copy.kernel, 0, sizeof in, &in));
    CHECK_OK(clSetKernelArg(copy.kernel, 1, sizeof out, &out));
    return copy;
}

static inline workload new_arithmetic(const rig *rig, size_t groups, cl_uint rounds) {
    workload work = {new_kernel(build_program(rig, GPU_SOURCE, ""), "arithmetic"), filled_buffer(rig, 4096),
                     groups};
    CHECK_OK(clSetKernelArg(work.kernel, 0, sizeof work.buffer, &work.buffer));
    CHECK_OK(clSetKernelArg(work.kernel, 1, sizeof rounds, &rounds));
    return work;
}

static inline void enqueue_for_event(cl_command_queue queue, const workload *work, cl_event *event) {
    size_t global = work->groups * GROUP_SIZE, local = GROUP_SIZE;
    CHECK_OK(clEnqueueNDRangeKernel(queue, work->kernel, 1, NULL, &global, &local, 0, NULL, event));
}

static inline void enqueue(cl_command_queue queue, const workload *work) {
    enqueue_for_event(queue, work, NULL);
}

#endif
