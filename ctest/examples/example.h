/* The set-up that the examples share. It does not use clpmu. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int is_gpu;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
} example;

static inline void need(cl_int error, const char *what) {
    if (error != CL_SUCCESS) {
        fprintf(stderr, "%s failed with OpenCL error %d\n", what, error);
        exit(1);
    }
}

static inline cl_device_id first_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS)
            return device;
    return NULL;
}

static inline void print_build_log(cl_program program, cl_device_id device) {
    static char log[1 << 16];
    if (clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL) == CL_SUCCESS)
        fputs(log, stderr);
}

/* Builds `source` for the first GPU, or else the first device. */
static inline example open_example(const char *source, const char *options) {
    cl_device_id gpu = first_device(CL_DEVICE_TYPE_GPU),
                 device = gpu ? gpu : first_device(CL_DEVICE_TYPE_ALL);
    need(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding a device");
    cl_int error;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    need(error, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    need(error, "clCreateCommandQueue");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    need(error, "clCreateProgramWithSource");
    error = clBuildProgram(program, 1, &device, options, NULL, NULL);
    if (error != CL_SUCCESS)
        print_build_log(program, device);
    need(error, "clBuildProgram");
    return (example){gpu != NULL, device, context, queue, program};
}

#endif
