/* Each OpenCL object through its whole life, in one process and with no kernel: under Valgrind a runtime
 * takes seconds to start, and far longer to compile. */
#include "tracing.h"

#include <stdlib.h>

enum { TRACE_BYTES = 4096 };

static rig rig_without_program(void) {
    rig rig = {0};
    cl_int error;
    if (clGetPlatformIDs(1, &rig.platform, NULL) != CL_SUCCESS)
        skip("no such OpenCL platform");
    CHECK_OK(clGetDeviceIDs(rig.platform, CL_DEVICE_TYPE_CPU, 1, &rig.device, NULL));
    rig.context = clCreateContext(NULL, 1, &rig.device, NULL, NULL, &error);
    CHECK_OK(error);
    rig.queue = new_queue(&rig, CL_QUEUE_PROFILING_ENABLE);
    return rig;
}

static void CL_CALLBACK keep_busy(void *unused) {
    (void)unused;
    fault_pages(2000);
}

static void enqueue_work(const rig *rig) {
    CHECK_OK(clEnqueueNativeKernel(rig->queue, keep_busy, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
}

/* Each answer goes to a block of just its size, so that one byte more is an error. */
static void query_everything(cl_perfcounter_amd counter) {
    const cl_perfcounter_info queries[] = {CL_PERFCOUNTER_REFERENCE_COUNT, CL_PERFCOUNTER_DATA,
                                           CL_PERFCOUNTER_GPU_BLOCK_INDEX, CL_PERFCOUNTER_NAME_CLPMU,
                                           CL_PERFCOUNTER_UNIT_CLPMU,      CL_PERFCOUNTER_SCOPE_CLPMU,
                                           CL_PERFCOUNTER_STATUS_CLPMU,    CL_PERFCOUNTER_REAL_DATA_CLPMU};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        size_t size;
        CHECK_OK(clGetPerfCounterInfoAMD(counter, queries[i], 0, NULL, &size));
        void *answer = malloc(size);
        CHECK_EQ(clGetPerfCounterInfoAMD(counter, queries[i], size - 1, answer, NULL), CL_INVALID_VALUE);
        CHECK_OK(clGetPerfCounterInfoAMD(counter, queries[i], size, answer, NULL));
        free(answer);
    }
}

static void count(const rig *rig) {
    cl_perfcounter_amd counters[] = {new_counter(rig, SOFTWARE, PAGE_FAULTS),
                                     clCreatePerfCounterByNameCLPMU(rig->device, "task-clock", NULL)};
    cl_event gate = new_user_event(rig), done;
    CHECK_OK(clEnqueueBeginPerfCounterAMD(rig->queue, 2, counters, 1, &gate, NULL));
    enqueue_work(rig);
    CHECK_OK(clEnqueueEndPerfCounterAMD(rig->queue, 2, counters, 0, NULL, &done));
    CHECK_OK(clReleasePerfCounterAMD(counters[1]));
    CHECK_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK_OK(clWaitForEvents(1, &done));
    CHECK(data(rig, counters[0]) >= 2000);
    query_everything(counters[0]);
    /* This window is never ended. */
    begin(rig, 1, counters);
    CHECK_OK(clReleasePerfCounterAMD(counters[0]));
    CHECK_OK(clReleaseEvent(gate));
    CHECK_OK(clReleaseEvent(done));
}

static void trace(const rig *rig) {
    tracer tracer = new_tracer(rig, TRACE_BYTES);
    CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_PERIOD_CLPMU, 20000));
    const cl_uint commands[] = {BEGIN, PAUSE, RESUME, END};
    for (int i = 0; i < 4; i++) {
        CHECK_OK(command(&tracer, commands[i]));
        enqueue_work(rig);
    }
    CHECK_OK(clFinish(rig->queue));
    cl_uint size = trace_info(&tracer, CL_THREAD_TRACE_BUFFERS_SIZE);
    void *bytes = malloc(size);
    CHECK_OK(clEnqueueReadBuffer(rig->queue, tracer.buffer, CL_TRUE, 0, size, bytes, 0, NULL, NULL));
    clpmu_cpu_trace_header header;
    clpmu_cpu_trace_sample sample;
    CHECK_OK(clpmu_cpu_trace_read_header(bytes, size, &header));
    CHECK(header.sample_count > 0);
    for (size_t i = 0; i < header.sample_count; i++) {
        CHECK_OK(clpmu_cpu_trace_read_sample(bytes, size, i, &sample));
        CHECK(sample.thread != 0);
    }
    CHECK_EQ(clpmu_cpu_trace_read_header(bytes, size - 1, &header), CLPMU_ERROR_INVALID);
    free(bytes);
    /* The trace and its buffer go while its commands are queued. */
    CHECK_OK(command(&tracer, BEGIN));
    enqueue_work(rig);
    CHECK_OK(command(&tracer, END));
    CHECK_OK(clReleaseMemObject(tracer.buffer));
    CHECK_OK(clReleaseThreadTraceAMD(tracer.handle));
}

static void count_natively(const rig *rig) {
    const char *name = "page-faults";
    clpmu_device *device;
    clpmu_queue *queue;
    clpmu_group *group;
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_cl_device_open(rig->device, &device));
    CHECK_OK(clpmu_cl_queue_open(rig->queue, &queue));
    CHECK_OK(clpmu_group_create(device, &name, 1, &group));
    CHECK_OK(clpmu_device_release(device));
    CHECK_OK(clpmu_group_begin(group, queue));
    enqueue_work(rig);
    CHECK_OK(clpmu_group_end(group, queue));
    CHECK_OK(clpmu_queue_release(queue));
    CHECK_OK(clpmu_group_wait(group, CLPMU_WAIT_FOREVER));
    CHECK_OK(clpmu_group_read(group, 0, &value));
    CHECK(value.count >= 2000 && !value.reason);
    CHECK_OK(clpmu_group_release(group));
}

CASE(counters_traces_and_groups) {
    rig rig = rig_without_program();
    for (int round = 0; round < 3; round++) {
        count(&rig);
        trace(&rig);
        count_natively(&rig);
    }
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(clReleaseCommandQueue(rig.queue));
    CHECK_OK(clReleaseContext(rig.context));
}
