/* A HIP program that does not link clpmu. conda-forge's runtime has no headers, so its calls are declared
 * here.
 *
 * Launch N of `first` has 640 * N work-items, and each launch of `add` has 448. */
#include "rig.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void *handle;

int hiprtcCreateProgram(handle *program, const char *source, const char *name, int headers,
                        const char **texts, const char **names);
int hiprtcCompileProgram(handle program, int count, const char **options);
int hiprtcGetCodeSize(handle program, size_t *bytes);
int hiprtcGetCode(handle program, char *code);
int hipModuleLoadData(handle *module, const void *code);
int hipModuleGetFunction(handle *function, handle module, const char *symbol);
int hipModuleLaunchKernel(handle function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                          unsigned items_x, unsigned items_y, unsigned items_z, unsigned shared_bytes,
                          handle stream, void **arguments, void **extra);
int hipStreamCreate(handle *stream);
int hipDeviceSynchronize(void);
int hipMalloc(void **memory, size_t bytes);
int hipMemsetAsync(void *memory, int value, size_t bytes, handle stream);
int hipStreamWaitValue32(handle stream, void *memory, uint32_t value, unsigned flags, uint32_t mask);
int hipStreamBeginCapture(handle stream, int mode);
int hipStreamEndCapture(handle stream, handle *graph);
int hipGraphInstantiate(handle *runnable, handle graph, handle *bad_node, char *log, size_t log_bytes);
int hipGraphLaunch(handle runnable, handle stream);

static const char SOURCE[] = "extern \"C\" __global__ void first(float *out) { *out = VALUE; }\n"
                             "namespace lab {\n"
                             "template <typename T, int N> __global__ void add(T *out) { *out += N; }\n"
                             "template __global__ void add<float, 4>(float *);\n"
                             "template __global__ void add<float, 8>(float *);\n"
                             "}\n";
static const char ADD_4[] = "_ZN3lab3addIfLi4EEEvPT_", ADD_8[] = "_ZN3lab3addIfLi8EEEvPT_";

static void *memory;

static handle load(const char *option) {
    handle program, module;
    size_t bytes;
    CHECK_OK(hipMalloc(&memory, 1 << 20));
    CHECK_OK(hiprtcCreateProgram(&program, SOURCE, "kernels.hip", 0, NULL, NULL));
    CHECK_OK(hiprtcCompileProgram(program, 1, &option));
    CHECK_OK(hiprtcGetCodeSize(program, &bytes));
    char *code = malloc(bytes);
    CHECK_OK(hiprtcGetCode(program, code));
    CHECK_OK(hipModuleLoadData(&module, code));
    return module;
}

static handle new_stream(void) {
    handle stream;
    CHECK_OK(hipStreamCreate(&stream));
    return stream;
}

static void launch(handle module, const char *symbol, unsigned groups, handle stream) {
    handle function;
    CHECK_OK(hipModuleGetFunction(&function, module, symbol));
    CHECK_OK(hipModuleLaunchKernel(function, groups, 1, 1, 64, 1, 1, 0, stream, (void *[]){&memory}, NULL));
}

/* The runtime fills memory with a kernel of its own. */
CASE(two_streams) {
    handle module = load("-DVALUE=1"), one = new_stream(), other = new_stream();
    for (unsigned round = 1; round <= case_argument(0, 3); round++) {
        launch(module, "first", 10 * round, one);
        CHECK_OK(hipMemsetAsync(memory, 0, 1 << 20, other));
        launch(module, ADD_4, 7, other);
    }
    launch(module, ADD_8, 7, one);
    CHECK_OK(hipDeviceSynchronize());
    puts("done");
}

CASE(runs_a_graph_twice) {
    handle module = load("-DVALUE=1"), stream = new_stream(), graph, runnable;
    CHECK_OK(hipStreamBeginCapture(stream, 0));
    for (unsigned node = 1; node <= 100; node++)
        launch(module, "first", 10 * node, stream);
    CHECK_OK(hipStreamEndCapture(stream, &graph));
    CHECK_OK(hipGraphInstantiate(&runnable, graph, NULL, NULL, 0));
    CHECK_OK(hipGraphLaunch(runnable, stream) | hipGraphLaunch(runnable, stream));
    CHECK_OK(hipDeviceSynchronize());
}

/* The runtime waits in a kernel of its own. */
CASE(waits_for_a_value) {
    handle module = load("-DVALUE=1");
    CHECK_OK(hipStreamWaitValue32(new_stream(), memory, 1, 0, UINT32_MAX));
    launch(module, "first", 10, new_stream());
    CHECK_OK(hipDeviceSynchronize());
}

CASE(names_a_range) {
    handle module = load("-DVALUE=1");
    int (*push)(const char *) = dlsym(RTLD_DEFAULT, "clpmu_range_push");
    launch(module, "first", 10, NULL);
    CHECK_OK(push("late"));
    launch(module, "first", 20, NULL);
    CHECK_OK(hipDeviceSynchronize());
}

CASE(two_builds) {
    launch(load("-DVALUE=1"), "first", 10, NULL);
    launch(load("-DVALUE=2"), "first", 10, NULL);
    CHECK_OK(hipDeviceSynchronize());
}

/* Each launch of OpenCL's `second` has 448 work-items. */
CASE(with_opencl) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    cl_kernel second = new_kernel(build_program(&rig, "kernel void second(void) {}", ""), "second");
    handle module = load("-DVALUE=1"), stream = new_stream();
    for (unsigned round = 1; round <= 3; round++) {
        launch(module, "first", 10 * round, stream);
        CHECK_OK(
            clEnqueueNDRangeKernel(rig.queue, second, 1, NULL, &(size_t){448}, &(size_t){64}, 0, NULL, NULL));
        CHECK_OK(clFlush(rig.queue));
    }
    CHECK_OK(clFinish(rig.queue) | hipDeviceSynchronize());
}
