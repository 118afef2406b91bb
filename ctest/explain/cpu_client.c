/* Runs every kernel of ./kernels.cl, and prints all that it can see of the program. It knows nothing of
 * clpmu.
 *
 * A kernel takes (global uint *in, global uint *out, uint rounds). `in` is one random cycle through all its
 * WORDS. The arguments of each case are ITEMS GROUP ROUNDS LAUNCHES, where a GROUP of 0 leaves the choice to
 * the runtime. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 1 << 24, MOST_KERNELS = 16, MOST_LINES = 256 };

static rig host;
static cl_mem in, out;
static cl_uint *results;

static cl_mem buffer_over(void *memory) {
    cl_int error;
    cl_mem buffer =
        clCreateBuffer(host.context, CL_MEM_USE_HOST_PTR, WORDS * sizeof(cl_uint), memory, &error);
    CHECK_OK(error);
    return buffer;
}

static size_t buffer_pages(void) {
    return WORDS * sizeof(cl_uint) / page_size();
}

static void start(void) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_uint *cycle = (cl_uint *)fresh_pages(buffer_pages());
    results = (cl_uint *)fresh_pages(buffer_pages());
    for (cl_uint i = 0; i < WORDS; i++)
        cycle[i] = (i * 1664525u + 1013904223u) % WORDS;
    memset(results, 0, WORDS * sizeof *results);
    in = buffer_over(cycle);
    out = buffer_over(results);
}

/* Each line of the file is a string of its own. */
static cl_program from_file(const char *name) {
    FILE *file = fopen(name, "r");
    CHECK(file);
    char *lines[MOST_LINES] = {0};
    cl_uint count = 0;
    for (size_t room = 0; count < MOST_LINES && getline(&lines[count], &room, file) > 0; room = 0)
        count++;
    fclose(file);
    cl_int error;
    cl_program program = clCreateProgramWithSource(host.context, count, (const char **)lines, NULL, &error);
    CHECK_OK(error);
    return program;
}

static void show(cl_program program) {
    char options[4096];
    size_t size, short_size = 0;
    cl_program_build_info name = CL_PROGRAM_BUILD_OPTIONS;
    CHECK_OK(clGetProgramBuildInfo(program, host.device, name, 0, NULL, &size));
    CHECK(size <= sizeof options);
    options[0] = 0;
    CHECK_OK(clGetProgramBuildInfo(program, host.device, name, size, size ? options : NULL, NULL));
    cl_int too_short = clGetProgramBuildInfo(program, host.device, name, 1, (char[1]){0}, &short_size);
    printf("options [%s] of %zu bytes; with one byte: %d\n", options, size, too_short);
}

static cl_program built(void) {
    cl_program program = from_file("kernels.cl");
    CHECK_OK(clBuildProgram(program, 1, &host.device, getenv("BUILD_OPTIONS"), NULL, NULL));
    return program;
}

/* The program and its kernels are released while the last launches are still to run. */
static void run(cl_program program, int refreshes_pages, int has_own_queues) {
    size_t items = case_argument(0, 4096), group = case_argument(1, 16);
    cl_uint rounds = case_argument(2, 1), count;
    cl_kernel kernels[MOST_KERNELS];
    cl_command_queue queues[MOST_KERNELS];
    show(program);
    CHECK_OK(clCreateKernelsInProgram(program, MOST_KERNELS, kernels, &count));
    CHECK_OK(clReleaseProgram(program));
    for (cl_uint i = 0; i < count; i++) {
        queues[i] = has_own_queues ? new_queue(&host, 0) : host.queue;
        CHECK_OK(clSetKernelArg(kernels[i], 0, sizeof in, &in));
        CHECK_OK(clSetKernelArg(kernels[i], 1, sizeof out, &out));
        CHECK_OK(clSetKernelArg(kernels[i], 2, sizeof rounds, &rounds));
    }
    for (long left = case_argument(3, 3); left > 0; left--) {
        if (refreshes_pages) {
            CHECK_OK(clFinish(host.queue));
            refresh_pages((char *)results, buffer_pages());
        }
        for (cl_uint i = 0; i < count; i++)
            CHECK_OK(clEnqueueNDRangeKernel(queues[i], kernels[i], 1, NULL, &items, group ? &group : NULL, 0,
                                            NULL, NULL));
    }
    for (cl_uint i = 0; i < count; i++)
        CHECK_OK(clReleaseKernel(kernels[i]));
    for (cl_uint i = 0; i < count; i++)
        CHECK_OK(clFinish(queues[i]));
    cl_uint sum = 0;
    for (size_t i = 0; i < items && i < WORDS; i++)
        sum = sum * 31 + results[i];
    printf("result %u\n", sum);
}

CASE(build) {
    start();
    run(built(), 0, 0);
}

/* Each launch finds the pages of `out` unmapped. */
CASE(fresh_pages) {
    start();
    run(built(), 1, 0);
}

/* Each kernel has a queue of its own. */
CASE(queues) {
    start();
    run(built(), 0, 1);
}

/* It is built eight times, with -DVALUE from 0 to 7. */
CASE(rebuild) {
    start();
    for (char options[] = "-DVALUE=0"; options[8] < '8'; options[8]++) {
        CHECK_OK(setenv("BUILD_OPTIONS", options, 1));
        run(built(), 0, 0);
    }
}

/* kernels.cl and library.cl are compiled apart, and given.txt is their header "given.h". */
CASE(link) {
    start();
    cl_program header = from_file("given.txt"), parts[] = {from_file("library.cl"), from_file("kernels.cl")};
    const char *name = "given.h";
    for (int i = 0; i < 2; i++) {
        CHECK_OK(clCompileProgram(parts[i], 1, &host.device, getenv("BUILD_OPTIONS"), 1, &header, &name, NULL,
                                  NULL));
        show(parts[i]);
    }
    cl_int error;
    cl_program program = clLinkProgram(host.context, 1, &host.device, NULL, 2, parts, NULL, NULL, &error);
    CHECK_OK(error);
    run(program, 0, 0);
}

/* It runs from kernels.bin, which it first writes if there is none. */
CASE(binary) {
    start();
    static unsigned char bytes[1 << 22];
    const unsigned char *binary = bytes;
    size_t size;
    if (access("kernels.bin", F_OK) != 0) {
        cl_program program = built();
        CHECK_OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CHECK(size <= sizeof bytes);
        CHECK_OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
        FILE *file = fopen("kernels.bin", "w");
        CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    }
    FILE *file = fopen("kernels.bin", "r");
    CHECK(file);
    size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    cl_int error;
    cl_program program =
        clCreateProgramWithBinary(host.context, 1, &host.device, &size, &binary, NULL, &error);
    CHECK_OK(error);
    CHECK_OK(clBuildProgram(program, 1, &host.device, NULL, NULL, NULL));
    run(program, 0, 0);
}
