/* GPU programs that know nothing of clpmu, for the command to measure. */
#include "series.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Copies, by default three of 1 GiB, with a transfer of the same size right before and after each. */
CASE(copy) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    size_t bytes = (size_t)case_argument(0, 1 << 30);
    int launches = (int)case_argument(1, 3);
    workload copy = new_copy(&rig, bytes);
    cl_mem spare = filled_buffer(&rig, bytes);
    for (int launch = 0; launch <= launches; launch++) {
        CHECK_OK(clEnqueueCopyBuffer(rig.queue, copy.buffer, spare, 0, 0, bytes, 0, NULL, NULL));
        if (launch < launches)
            enqueue(rig.queue, &copy);
    }
    CHECK_OK(clFinish(rig.queue));
}

/* copy_alone BYTES LAUNCHES: the same with no transfers. */
CASE(copy_alone) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload copy = new_copy(&rig, (size_t)case_argument(0, 1 << 30));
    for (long launch = 0; launch < case_argument(1, 3); launch++)
        enqueue(rig.queue, &copy);
    CHECK_OK(clFinish(rig.queue));
}

/* stream LAUNCHES GROUPS ROUNDS QUEUES STAMPS: after 8 launches to warm up, launches back to back.
 * With STAMPS each asks for its profiling event, which is the least that any profiler must do. */
CASE(stream) {
    int stamps = case_argument(4, 0) != 0;
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, stamps ? CL_QUEUE_PROFILING_ENABLE : 0);
    long launches = case_argument(0, 2000), queue_count = case_argument(3, 1);
    workload work =
        new_arithmetic(&rig, (size_t)case_argument(1, USUAL_GROUPS), (cl_uint)case_argument(2, USUAL_ROUNDS));
    cl_command_queue queues[] = {rig.queue, new_queue(&rig, 0)};
    CHECK_OK(clFinish(rig.queue));
    uint64_t started = now_ns();
    for (int launch = 0; launch < 8; launch++)
        enqueue(rig.queue, &work);
    CHECK_OK(clFinish(rig.queue));
    uint64_t warm = now_ns();
    for (long launch = 0; launch < launches; launch++)
        enqueue_for_event(queues[launch % queue_count], &work, stamps ? &(cl_event){NULL} : NULL);
    uint64_t enqueued = now_ns();
    CHECK(clFinish(queues[0]) == CL_SUCCESS && clFinish(queues[1]) == CL_SUCCESS);
    uint64_t finished = now_ns();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"warm_up_ns\": %lu, \"enqueue_ns\": %lu, \"queue_ns\": %lu, \"finished_at_ns\": %lu, "
           "\"peak_kib\": %ld}\n",
           warm - started, enqueued - warm, finished - warm, finished, usage.ru_maxrss);
}

/* stops_itself LAUNCHES GROUPS: that many launches on each side of a SIGSTOP, during which none is running.
 */
CASE(stops_itself) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, (size_t)case_argument(1, USUAL_GROUPS), 400);
    for (int half = 0; half < 2; half++) {
        if (half)
            CHECK_OK(raise(SIGSTOP));
        for (long launch = 0; launch < case_argument(0, 200); launch++)
            enqueue(rig.queue, &work);
        CHECK_OK(clFinish(rig.queue));
    }
}

/* bursts UNTIL_RECOVERED: launches of differing sizes, eight at a time. It prints how many there were. */
CASE(bursts) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 3, case_argument(0, 0) != 0);
    while (next_round(&series)) {
        for (int launch = 0; launch < 8; launch++)
            enqueue_next(&series);
        CHECK_OK(clFinish(rig.queue));
        usleep(15000);
    }
    printf("%ld\n", series.launches);
    end_series(&series);
}

/* A few microseconds, then ROUNDS rounds, then a rest in which sampling stops, then microseconds again. */
CASE(extremes) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload brief = new_arithmetic(&rig, 3, 16);
    workload endless = new_arithmetic(&rig, USUAL_GROUPS, (cl_uint)case_argument(0, 160000000));
    enqueue(rig.queue, &brief);
    enqueue(rig.queue, &endless);
    CHECK_OK(clFinish(rig.queue));
    usleep(1500000);
    enqueue(rig.queue, &brief);
    CHECK_OK(clFinish(rig.queue));
}

/* One launch, a rest in which sampling stops, and twelve that are all enqueued before the first can run. */
CASE(queued_in_a_rest) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, 5, 400);
    enqueue(rig.queue, &work);
    CHECK_OK(clFinish(rig.queue));
    usleep(1300000);
    cl_event hold = new_user_event(&rig);
    CHECK_OK(clEnqueueBarrierWithWaitList(rig.queue, 1, &hold, NULL));
    for (int launch = 0; launch < 12; launch++)
        enqueue(rig.queue, &work);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(rig.queue));
}

/* As a tuner does: launches that the driver may refuse, between good ones. It prints each answer. */
CASE(tries_launches) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload good = new_arithmetic(&rig, 5, 4000);
    const char *source = "kernel void tried(local int *scratch) { scratch[get_local_id(0)] = 1; }";
    cl_kernel tried = new_kernel(build_program(&rig, source, ""), "tried");
    const struct {
        size_t scratch_bytes, depth;
    } attempts[] = {{0, 1}, {64, 1}, {256 << 10, 1}, {64, 128}, {256 << 10, 1}, {64, 1}};
    for (size_t index = 0; index < sizeof attempts / sizeof *attempts; index++) {
        size_t size[] = {1, 1, attempts[index].depth};
        for (int launch = 0; launch < 3; launch++)
            enqueue(rig.queue, &good);
        if (attempts[index].scratch_bytes)
            CHECK_OK(clSetKernelArg(tried, 0, attempts[index].scratch_bytes, NULL));
        printf("%d\n", clEnqueueNDRangeKernel(rig.queue, tried, 3, NULL, size, size, 0, NULL, NULL));
    }
    CHECK_OK(clFinish(rig.queue));
}

/* 600 launches, each followed by a kernel of another name, or by a transfer that the driver may run as one.
 */
CASE(among_others) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 0, 0);
    workload other = new_arithmetic(&rig, 1000, 200);
    cl_mem from = filled_buffer(&rig, 1 << 24), to = filled_buffer(&rig, 1 << 24);
    const size_t origin[3] = {0}, region[3] = {100, 50, 3};
    const int pattern[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    while (series.launches < 600) {
        enqueue_next(&series);
        size_t bytes = (size_t)4096 << series.launches % 13;
        other.groups = 1 + (size_t)series.launches * 7 % 3000;
        if (series.launches % 4 < 2)
            enqueue(rig.queue, &other);
        else if (series.launches % 4 == 2)
            CHECK_OK(clEnqueueFillBuffer(rig.queue, to, pattern, 4 << series.launches / 4 % 4, 0, bytes, 0,
                                         NULL, NULL));
        else
            CHECK_OK(clEnqueueCopyBufferRect(rig.queue, from, to, origin, origin, region, 128, 0, 256, 0, 0,
                                             NULL, NULL));
    }
    end_series(&series);
}

static void *fill_and_launch(void *shared) {
    const rig *rig = shared;
    workload work = new_arithmetic(rig, 5, 400);
    for (int round = 0; round < 200; round++) {
        CHECK_OK(clEnqueueFillBuffer(rig->queue, work.buffer, &round, sizeof round, 0, 4096, 0, NULL, NULL));
        enqueue(rig->queue, &work);
    }
    return NULL;
}

/* 800 launches and as many transfers, from four threads on one queue. */
CASE(shared_queue) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, fill_and_launch, &rig));
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
    CHECK_OK(clFinish(rig.queue));
}

/* 200 launches that each wait for the last, by turns on an in-order and an out-of-order queue. */
CASE(chain) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 0, 0);
    cl_command_queue queues[] = {rig.queue, new_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    cl_event last = NULL;
    for (; series.launches < 200; series.launches++) {
        /* Each new work-group size is a launch that the driver has yet to accept. */
        size_t local = 32 + (size_t)series.launches / 7, global = local * groups_of(series.launches);
        cl_event before = last;
        CHECK_OK(clEnqueueNDRangeKernel(queues[series.launches / 3 % 2], series.work.kernel, 1, NULL, &global,
                                        &local, before != NULL, before ? &before : NULL, &last));
    }
    CHECK(clFlush(queues[0]) == CL_SUCCESS && clFlush(queues[1]) == CL_SUCCESS);
    CHECK_OK(clWaitForEvents(1, &last));
    end_series(&series);
}

/* The second kernel would run for about five seconds. */
CASE(exits_during_a_kernel) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload brief = new_arithmetic(&rig, 3, 16), endless = new_arithmetic(&rig, USUAL_GROUPS, 80000000);
    enqueue(rig.queue, &brief);
    enqueue(rig.queue, &endless);
    CHECK_OK(clFlush(rig.queue));
    usleep(300000);
}

/* Twice: three launches, and a child that exits while they are in flight. */
CASE(forks) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, 5, 400);
    for (int round = 0; round < 2; round++) {
        for (int launch = 0; launch < 3; launch++)
            enqueue(rig.queue, &work);
        int status;
        pid_t child = fork();
        if (child == 0)
            exit(0);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK_OK(clFinish(rig.queue));
    }
}

/* What the program asked for is what it sees, and it is never blocked behind its own user event. */
CASE(undisturbed) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, 4, 16);
    cl_queue_properties asked[] = {CL_QUEUE_PROPERTIES, 0, 0}, shown[8];
    cl_command_queue queue = clCreateCommandQueueWithProperties(rig.context, rig.device, asked, NULL);
    cl_event hold = new_user_event(&rig), done;
    size_t one = 1, size;
    CHECK_OK(clEnqueueNDRangeKernel(queue, work.kernel, 1, NULL, &one, &one, 1, &hold, &done));
    for (int launch = 0; launch < 20; launch++)
        enqueue(queue, &work);
    enqueue(rig.queue, &work);
    CHECK_OK(clFinish(rig.queue));
    CHECK(event_status(done) > CL_COMPLETE);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(queue));

    cl_ulong value;
    CHECK_OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof value, &value, NULL));
    CHECK_EQ(value, 0);
    CHECK_OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof shown, shown, &size));
    CHECK(size == sizeof asked && shown[1] == 0);
    CHECK_EQ(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof value, &value, NULL),
             CL_PROFILING_INFO_NOT_AVAILABLE);
}
