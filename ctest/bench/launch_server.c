/* A program that knows nothing of clpmu. For each line that it reads, it times a round of launches and
 * prints the nanoseconds for each, so that several copies under different tools can take turns. */
#include "rig.h"
#include "timing.h"

#include <stdio.h>

static int leaders[1024], leader_count;

static void finish_and_read(const rig *rig) {
    CHECK_OK(clFinish(rig->queue));
    for (int i = 0; i < leader_count; i++)
        read_bare_group(leaders[i]);
}

/* serve BLOCKING. Each line is: launches, launches for each clFinish, and the kernel's loop count or 0. */
CASE(serve) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    int blocking = (int)case_argument(0, 0);
    leader_count = blocking ? open_bare_groups_on_workers(leaders, 1024, 2) : 0;
    cl_uint workers, loops;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof workers, &workers, NULL));
    size_t one = 1, items = 64 * (size_t)workers;
    cl_kernel empty = new_kernel(rig.program, "empty"), spin = new_kernel(rig.program, "spin");
    cl_mem out = clCreateBuffer(rig.context, CL_MEM_WRITE_ONLY, items * sizeof(float), NULL, NULL);
    CHECK_OK(clSetKernelArg(spin, 0, sizeof out, &out));

    for (int launches, batch; scanf("%d %d %u", &launches, &batch, &loops) == 3;) {
        CHECK_OK(clSetKernelArg(spin, 1, sizeof loops, &loops));
        uint64_t start = now_ns();
        for (int launch = 1; launch <= launches; launch++) {
            if (blocking)
                finish_and_read(&rig);
            if (loops)
                CHECK_OK(clEnqueueNDRangeKernel(rig.queue, spin, 1, NULL, &items, &one, 0, NULL, NULL));
            else
                enqueue_empty(rig.queue, empty);
            if (blocking)
                finish_and_read(&rig);
            else if (launch % batch == 0)
                CHECK_OK(clFinish(rig.queue));
        }
        printf("%.1f\n", (double)(now_ns() - start) / launches);
        fflush(stdout);
    }
}
