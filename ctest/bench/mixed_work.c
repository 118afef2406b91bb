/* A program for `clpmu diff` to compare with itself. */
#include "rig.h"

static const char *const SOURCE = "#define LOOP(name) kernel void name(global float *out, int rounds) {"
                                  "  float x = get_global_id(0);"
                                  "  for (int round = 0; round < rounds; round++) x = x * 0.5f + 1;"
                                  "  out[get_global_id(0)] = x; }\n"
                                  "LOOP(large) LOOP(medium) LOOP(tiny) LOOP(once) LOOP(extra)";
enum { MOST_ITEMS = 16384 };

typedef struct {
    const char *name;
    cl_int rounds;
    size_t items;
    long launches;
} step;

/* work ROUNDS LAUNCHES EXTRA: the rounds and launches of the costliest variant, and the launches of one more
 * kernel. */
CASE(work) {
    rig rig = open_rig(CL_DEVICE_TYPE_ALL, 0);
    cl_program program = build_program(&rig, SOURCE, "");
    cl_int status;
    cl_mem out = clCreateBuffer(rig.context, CL_MEM_WRITE_ONLY, MOST_ITEMS * sizeof(float), NULL, &status);
    CHECK_OK(status);
    const step steps[] = {
        {"large", (cl_int)case_argument(0, 500), 4096, case_argument(1, 20)},
        {"large", 500, 256, 40},
        {"medium", 100, 8192, 20},
        {"tiny", 10, 256, 50},
        {"once", 500, 1024, 1},
        {"extra", 2000, MOST_ITEMS, case_argument(2, 0)},
    };
    for (const step *step = steps; step < steps + sizeof steps / sizeof *steps; step++) {
        cl_kernel kernel = new_kernel(program, step->name);
        const size_t local = 64;
        CHECK_OK(clSetKernelArg(kernel, 0, sizeof out, &out));
        CHECK_OK(clSetKernelArg(kernel, 1, sizeof step->rounds, &step->rounds));
        for (long launch = 0; launch < step->launches; launch++)
            CHECK_OK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &step->items, &local, 0, NULL, NULL));
        CHECK_OK(clFinish(rig.queue));
    }
}
