/* Different kernels that are all called "k", made in each of the ways that OpenCL has. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

static rig host;

static cl_program from_source(const char *source) {
    cl_program program = clCreateProgramWithSource(host.context, 1, &source, NULL, NULL);
    CHECK(program);
    return program;
}

static const char *const SOURCES[] = {"kernel void k(void) { volatile int x = 1; }",
                                      "kernel void k(void) { volatile int x = 2; x++; }"};

static void launch_and_release(cl_program program) {
    cl_kernel kernel = new_kernel(program, "k");
    enqueue_empty(host.queue, kernel);
    CHECK_OK(clFinish(host.queue));
    CHECK_OK(clReleaseKernel(kernel));
    CHECK_OK(clReleaseProgram(program));
}

static cl_program link_with_header(const char *source, const char *header_source) {
    cl_program object = from_source(source), header = from_source(header_source);
    const char *name = "header.h";
    CHECK_OK(clCompileProgram(object, 0, NULL, "", 1, &header, &name, NULL, NULL));
    return clLinkProgram(host.context, 0, NULL, "", 1, &object, NULL, NULL, NULL);
}

/* Two programs that differ in their source, and two that differ only in a header. */
CASE(linked) {
    host = open_rig(CL_DEVICE_TYPE_ALL, 0);
    for (int i = 0; i < 2; i++) {
        launch_and_release(link_with_header(SOURCES[i], "\n"));
        launch_and_release(link_with_header("#include \"header.h\"\n", SOURCES[i]));
    }
}

/* As a program with a cache of its own: it loads each binary from the working folder, or builds and saves it.
 */
CASE(cached) {
    static unsigned char bytes[8 << 20];
    const unsigned char *binary = bytes;
    host = open_rig(CL_DEVICE_TYPE_ALL, 0);
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "second.bin" : "first.bin";
        FILE *file = fopen(name, "rb");
        cl_program program;
        size_t size;
        if (file) {
            size = fread(bytes, 1, sizeof bytes, file);
            program = clCreateProgramWithBinary(host.context, 1, &host.device, &size, &binary, NULL, NULL);
            CHECK_OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
        } else {
            program = build_program(&host, SOURCES[i], "-DUNUSED");
            CHECK_OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
            CHECK(size <= sizeof bytes);
            CHECK_OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
            CHECK((file = fopen(name, "wb")) && fwrite(bytes, 1, size, file) == size);
        }
        CHECK_OK(fclose(file));
        launch_and_release(program);
    }
}
