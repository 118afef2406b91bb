/* A client of the example driver. It links only the OpenCL loader. */
#include "amd.h"

#include <semaphore.h>

typedef struct {
    size_t pages;
    /* If set, the kernel posts the first and then waits for the second. */
    sem_t *handshake;
} job;

static void touch(void *arguments) {
    const job *job = arguments;
    fault_pages(job->pages);
    if (job->handshake) {
        sem_post(&job->handshake[0]);
        sem_wait(&job->handshake[1]);
    }
}

static void enqueue(const rig *rig, job job) {
    CHECK_OK(clEnqueueNativeKernel(rig->queue, touch, &job, sizeof job, 0, NULL, NULL, 0, NULL, NULL));
}

CASE(page_faults_are_exact) {
    rig rig = {0};
    cl_int error;
    CHECK_OK(clGetPlatformIDs(1, &rig.platform, NULL));
    CHECK(platform_is(&rig, "Example"));
    CHECK_OK(clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_CPU, 1, &rig.device, NULL));
    rig.context = clCreateContext(NULL, 1, &rig.device, NULL, NULL, &error);
    CHECK_OK(error);
    rig.queue = new_queue(&rig, 0);

    cl_perfcounter_amd faults = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    CHECK_TEXT(text(&rig, faults, CL_PERFCOUNTER_SCOPE_CLPMU), "workers");
    sem_t handshake[2];
    CHECK_OK(sem_init(&handshake[0], 0, 0) || sem_init(&handshake[1], 0, 0));
    for (size_t round = 0; round < 20; round++) {
        enqueue(&rig, (job){1024, NULL});
        begin(&rig, 1, &faults);
        enqueue(&rig, (job){100 + round, handshake});
        end(&rig, 1, &faults);
        enqueue(&rig, (job){1024, NULL});
        /* The application's own faults, while the window is open. */
        CHECK_OK(sem_wait(&handshake[0]));
        fault_pages(500);
        CHECK_OK(sem_post(&handshake[1]));
        CHECK_OK(clFinish(rig.queue));
        /* The first round also faults in the code that the worker runs. */
        if (round > 0)
            CHECK_EQ(data(&rig, faults), 100 + round);
        CHECK_TEXT(text(&rig, faults, CL_PERFCOUNTER_STATUS_CLPMU), "exact");
    }
    CHECK_OK(AMD(&rig, clReleasePerfCounterAMD)(faults));
}
