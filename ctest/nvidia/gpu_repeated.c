/* Programs whose results change if a launch runs once too often. Each checks its own, and makes LAUNCHES
 * launches of GROUPS work-groups. */
#include "rig.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAUNCHES = 12, GROUPS = 16, SIDE = 32, ITEMS = SIDE * SIDE, BYTES = ITEMS * sizeof(cl_uint) };

static const char *const ADD =
    "kernel void add(global uint *to, global const uint *from, ulong step, local uint *spare) {\n"
    "    spare[get_local_id(0)] = step;\n"
    "    to[get_global_id(0)] = (from ? from : to)[get_global_id(0)] + spare[get_local_id(0)];\n"
    "}\n";
static rig host;

static cl_mem zeros(size_t bytes) {
    void *memory = calloc(1, bytes);
    cl_mem buffer = clCreateBuffer(host.context, CL_MEM_COPY_HOST_PTR, bytes, memory, NULL);
    free(memory);
    CHECK(buffer);
    return buffer;
}

static cl_mem part_of(cl_mem whole, size_t origin) {
    cl_mem part =
        clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){origin, BYTES}, NULL);
    CHECK(part);
    return part;
}

static cl_kernel adder(cl_program program, cl_mem to, cl_mem from) {
    cl_kernel kernel = new_kernel(program, "add");
    CHECK_OK(clSetKernelArg(kernel, 0, sizeof to, &to));
    CHECK_OK(clSetKernelArg(kernel, 1, sizeof from, &from));
    CHECK_OK(clSetKernelArg(kernel, 2, sizeof(cl_ulong), &(cl_ulong){1}));
    CHECK_OK(clSetKernelArg(kernel, 3, BYTES / GROUPS, NULL));
    return kernel;
}

static cl_program open_with(const char *source, const char *options) {
    host = open_rig(CL_DEVICE_TYPE_GPU, 0);
    return build_program(&host, source, options);
}

static void launch(cl_command_queue queue, cl_kernel kernel, const cl_event *wait, cl_event *event) {
    const size_t global = ITEMS, local = ITEMS / GROUPS;
    CHECK_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, wait != NULL, wait, event));
}

static void launch_all(cl_kernel kernel) {
    for (int count = 0; count < LAUNCHES; count++)
        launch(host.queue, kernel, NULL, NULL);
}

static void check_all(const cl_uint *values, cl_uint expected) {
    for (int item = 0; item < ITEMS; item++)
        CHECK_EQ(values[item], expected);
}

static void check_buffer(cl_mem buffer, size_t origin, cl_uint expected) {
    cl_uint values[ITEMS];
    CHECK_OK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, origin, BYTES, values, 0, NULL, NULL));
    check_all(values, expected);
}

CASE(in_place) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_mem buffer = zeros(BYTES);
    launch_all(adder(program, buffer, NULL));
    check_buffer(buffer, 0, LAUNCHES);
}

/* Two sub-buffers name the same part of one buffer. */
CASE(aliased_parts) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_mem whole = zeros(3 * BYTES);
    launch_all(adder(program, part_of(whole, BYTES), part_of(whole, BYTES)));
    for (size_t third = 0; third < 3; third++)
        check_buffer(whole, third * BYTES, third == 1 ? LAUNCHES : 0);
}

/* The kernel ends only if its first two arguments are the same memory, and holds what the last launch wrote.
 */
CASE(copies_are_faithful) {
    cl_program program = open_with("kernel void add(global volatile uint *to, global volatile uint *from, "
                                   "ulong step, local uint *spare) {\n"
                                   "    const size_t item = get_global_id(0);\n"
                                   "    to[item] += 1;\n"
                                   "    while (from[item] != step) ;\n"
                                   "}\n",
                                   "-cl-kernel-arg-info");
    cl_mem whole = zeros(2 * BYTES);
    cl_kernel kernel = adder(program, part_of(whole, BYTES), part_of(whole, BYTES));
    for (cl_ulong count = 1; count <= LAUNCHES; count++) {
        CHECK_OK(clSetKernelArg(kernel, 2, sizeof count, &count));
        launch(host.queue, kernel, NULL, NULL);
    }
    check_buffer(whole, BYTES, LAUNCHES);
}

CASE(images) {
    cl_program program =
        open_with("kernel void add(read_only image2d_t from, write_only image2d_t to, sampler_t sampler, "
                  "global uint *sum) {\n"
                  "    const int2 place = (int2)(get_global_id(0) % 32, get_global_id(0) / 32);\n"
                  "    const uint4 value = read_imageui(from, sampler, place) + 1;\n"
                  "    write_imageui(to, place, value);\n"
                  "    sum[get_global_id(0)] += value.x;\n"
                  "}\n",
                  "-cl-kernel-arg-info");
    static cl_uint pixels[4 * ITEMS];
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT32};
    const cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem sum = zeros(BYTES), images[2];
    for (int index = 0; index < 2; index++)
        CHECK(images[index] =
                  clCreateImage(host.context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, NULL));
    cl_sampler sampler = clCreateSampler(host.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, NULL);
    cl_kernel kernel = new_kernel(program, "add");
    CHECK_OK(clSetKernelArg(kernel, 2, sizeof sampler, &sampler));
    CHECK_OK(clSetKernelArg(kernel, 3, sizeof sum, &sum));
    for (int count = 0; count < LAUNCHES; count++) {
        CHECK_OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &images[count % 2]));
        CHECK_OK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &images[1 - count % 2]));
        launch(host.queue, kernel, NULL, NULL);
    }
    check_buffer(sum, 0, LAUNCHES * (LAUNCHES + 1) / 2);
}

/* Each launch waits for the last by its event. */
CASE(out_of_order) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_command_queue queues[] = {new_queue(&host, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), host.queue};
    cl_mem buffer = zeros(BYTES);
    cl_kernel kernel = adder(program, buffer, buffer);
    cl_event events[LAUNCHES];
    for (int count = 0; count < LAUNCHES; count++)
        launch(queues[count % 3 == 2], kernel, count ? &events[count - 1] : NULL, &events[count]);
    CHECK_OK(clWaitForEvents(LAUNCHES, events));
    check_buffer(buffer, 0, LAUNCHES);
}

static void *add_to_part(void *kernel) {
    cl_command_queue queue = new_queue(&host, 0);
    for (int count = 0; count < LAUNCHES / 2; count++)
        launch(queue, kernel, NULL, NULL);
    CHECK_OK(clFinish(queue));
    return NULL;
}

/* Each thread has its own half of one buffer. */
CASE(two_threads) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_mem whole = zeros(2 * BYTES);
    pthread_t threads[2];
    for (size_t half = 0; half < 2; half++)
        CHECK_OK(pthread_create(&threads[half], NULL, add_to_part,
                                adder(program, part_of(whole, half * BYTES), NULL)));
    for (size_t half = 0; half < 2; half++)
        CHECK_OK(pthread_join(threads[half], NULL));
    for (size_t half = 0; half < 2; half++)
        check_buffer(whole, half * BYTES, LAUNCHES / 2);
}

/* A launch is refused for a missing argument, at the address of a kernel whose buffer has gone. */
CASE(after_a_refusal) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_mem gone = zeros(BYTES), buffer = zeros(BYTES);
    CHECK_OK(clReleaseKernel(adder(program, gone, gone)));
    CHECK_OK(clReleaseMemObject(gone));
    CHECK_EQ(clEnqueueNDRangeKernel(host.queue, new_kernel(program, "add"), 1, NULL, &(size_t){SIDE}, NULL, 0,
                                    NULL, NULL),
             CL_INVALID_KERNEL_ARGS);
    launch_all(adder(program, buffer, buffer));
    check_buffer(buffer, 0, LAUNCHES);
}

CASE(from_a_binary) {
    cl_program first = open_with(ADD, "");
    size_t size;
    CHECK_OK(clGetProgramInfo(first, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CHECK_OK(clGetProgramInfo(first, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program program = clCreateProgramWithBinary(host.context, 1, &host.device, &size, &binary, NULL, NULL);
    CHECK_OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_mem buffer = zeros(BYTES);
    launch_all(adder(program, buffer, buffer));
    check_buffer(buffer, 0, LAUNCHES);
}

CASE(prints) {
    cl_program program = open_with(
        "kernel void add(global uint *to, global const uint *from, ulong step, local uint *spare) {\n"
        "    if (get_global_id(0) == 0) printf(\"%u\\n\", to[0]);\n"
        "    to[get_global_id(0)] += 1;\n"
        "}\n",
        "-cl-kernel-arg-info");
    cl_mem buffer = zeros(BYTES);
    launch_all(adder(program, buffer, buffer));
    check_buffer(buffer, 0, LAUNCHES);
}

CASE(global_variable) {
    cl_program program = open_with(
        "global uint counts[1024];\n"
        "kernel void add(global uint *to, global const uint *from, ulong step, local uint *spare) {\n"
        "    to[get_global_id(0)] = ++counts[get_global_id(0)];\n"
        "}\n",
        "-cl-kernel-arg-info -cl-std=CL2.0");
    cl_mem buffer = zeros(BYTES);
    launch_all(adder(program, buffer, buffer));
    check_buffer(buffer, 0, LAUNCHES);
}

CASE(shared_memory) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_uint *shared = clSVMAlloc(host.context, CL_MEM_READ_WRITE, BYTES, 0);
    CHECK_OK(clEnqueueSVMMemFill(host.queue, shared, &(cl_uint){0}, sizeof(cl_uint), BYTES, 0, NULL, NULL));
    cl_kernel kernel = adder(program, zeros(BYTES), NULL);
    CHECK_OK(clSetKernelArgSVMPointer(kernel, 0, shared));
    launch_all(kernel);
    CHECK_OK(clEnqueueSVMMap(host.queue, CL_TRUE, CL_MAP_READ, shared, BYTES, 0, NULL, NULL));
    check_all(shared, LAUNCHES);
}

/* Half of the launches are enqueued before the program lets the first of them go. */
CASE(behind_a_user_event) {
    cl_program program = open_with(ADD, "-cl-kernel-arg-info");
    cl_mem buffer = zeros(BYTES);
    cl_kernel kernel = adder(program, buffer, buffer);
    cl_event hold = new_user_event(&host);
    for (int count = 0; count < LAUNCHES; count++) {
        if (count == LAUNCHES / 2) {
            CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
            CHECK_OK(clFinish(host.queue));
        }
        launch(host.queue, kernel, count ? NULL : &hold, NULL);
    }
    check_buffer(buffer, 0, LAUNCHES);
}
