/* Takes every entry point from dlsym, which preloaded symbols do not reach, and launches 3 kernels. */
#include "check.h"

#include <CL/cl.h>
#include <dlfcn.h>

#define CL(name) ((__typeof__(name) *)dlsym(loader, #name))

CASE(launch_and_unload) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(loader);
    cl_platform_id platform;
    cl_device_id device;
    CHECK_OK(CL(clGetPlatformIDs)(1, &platform, NULL));
    CHECK_OK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    CHECK(CL(clGetExtensionFunctionAddressForPlatform)(platform, "clCreatePerfCounterAMD"));
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
    const char *source = "kernel void hidden(void) {}";
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CHECK_OK(CL(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = CL(clCreateKernel)(program, "hidden", NULL);
    for (int launch = 0; launch < 3; launch++)
        CHECK_OK(CL(clEnqueueTask)(queue, kernel, 0, NULL, NULL));
    CHECK_OK(CL(clFinish)(queue));
    CHECK_OK(dlclose(loader));
}
