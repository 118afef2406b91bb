/* Counts a kernel's page faults with AMD's counter extension, which it asks the OpenCL driver for.
 *
 * It links only the OpenCL loader, and takes nothing but declarations from clpmu's header. */
#include "example.h"

#include <clpmu_cl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXTENSION(name) ((__typeof__(name) *)look_up(#name))

static cl_platform_id platform;

static void *look_up(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!function) {
        fprintf(stderr, "the driver has no %s\n", name);
        exit(1);
    }
    return function;
}

/* Causes one page fault for each page. */
static void touch_new_pages(void *page_count) {
    size_t page = (size_t)getpagesize(), size = *(size_t *)page_count * page;
    volatile char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    need(memory == MAP_FAILED ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS, "mmap");
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    munmap((void *)memory, size);
}

int main(void) {
    cl_device_id device;
    cl_int error;
    need(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    need(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "clGetDeviceIDs");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    need(error, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    need(error, "clCreateCommandQueue");

    /* Block 0x1001 has Linux's software events, and page faults are its event 2. */
    cl_perfcounter_property page_faults[] = {CL_PERFCOUNTER_GPU_BLOCK_INDEX, 0x1001,
                                             CL_PERFCOUNTER_GPU_EVENT_INDEX, 2, CL_PERFCOUNTER_NONE};
    cl_perfcounter_amd counter = EXTENSION(clCreatePerfCounterAMD)(device, page_faults, &error);
    need(error, "clCreatePerfCounterAMD");

    size_t kernel_pages = 100, own_pages = 500;
    /* The first round is a warm-up: it also faults in the code that runs. */
    for (int round = 0; round < 2; round++) {
        need(EXTENSION(clEnqueueBeginPerfCounterAMD)(queue, 1, &counter, 0, NULL, NULL), "Begin");
        need(clFinish(queue), "clFinish");
        touch_new_pages(&own_pages);
        need(clEnqueueNativeKernel(queue, touch_new_pages, &kernel_pages, sizeof kernel_pages, 0, NULL, NULL,
                                   0, NULL, NULL),
             "clEnqueueNativeKernel");
        need(EXTENSION(clEnqueueEndPerfCounterAMD)(queue, 1, &counter, 0, NULL, NULL), "End");
        need(clFinish(queue), "clFinish");
    }

    cl_ulong faults;
    char scope[16];
    __typeof__(clGetPerfCounterInfoAMD) *get_info = EXTENSION(clGetPerfCounterInfoAMD);
    need(get_info(counter, CL_PERFCOUNTER_DATA, sizeof faults, &faults, NULL), "reading the count");
    need(get_info(counter, CL_PERFCOUNTER_SCOPE_CLPMU, sizeof scope, scope, NULL), "reading the scope");
    printf("%" PRIu64 " page faults, with scope %s\n", faults, scope);
    return 0;
}
