/* The OpenCL side of twins.h. */
#include "workloads.h"

static const struct {
    const char *name, *source;
} TWINS[] = {
#define TWIN(name, ...)                                                                                      \
    {#name, "kernel void " #name                                                                             \
            "(global const float4 *in, global float4 *out, unsigned rounds) {" #__VA_ARGS__ "}"},
#include "twins.h"
};

CASE(run) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    const char *words = "-DLOCAL=local -DID=(unsigned)get_global_id(0) -DITEM=(unsigned)get_local_id(0)";
    cl_mem in = filled_buffer(&rig, TWIN_BYTES), out = filled_buffer(&rig, TWIN_BYTES);
    for (size_t index = 0; index < sizeof TWINS / sizeof *TWINS; index++) {
        cl_kernel kernel = new_kernel(build_program(&rig, TWINS[index].source, words), TWINS[index].name);
        CHECK_OK(clSetKernelArg(kernel, 0, sizeof in, &in));
        CHECK_OK(clSetKernelArg(kernel, 1, sizeof out, &out));
        CHECK_OK(clSetKernelArg(kernel, 2, sizeof(cl_uint), &(cl_uint){TWIN_ROUNDS}));
        for (int launch = 0; launch < TWIN_LAUNCHES; launch++)
            enqueue(rig.queue, &(workload){kernel, out, TWIN_GROUPS});
    }
    CHECK_OK(clFinish(rig.queue));
}
