/* The codes, the order of checks and the state machine of AMD's thread-trace functions. */
#include "tracing.h"

#include <sys/resource.h>

CASE(handles_are_checked) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_int error = 0;
    CHECK(!clCreateThreadTraceAMD(NULL, &error));
    CHECK_EQ(error, CL_INVALID_DEVICE);
    cl_threadtrace_amd trace = clCreateThreadTraceAMD(rig.device, NULL);
    CHECK_OK(clRetainThreadTraceAMD(trace));
    CHECK_OK(clReleaseThreadTraceAMD(trace));
    CHECK_OK(clReleaseThreadTraceAMD(trace));
    cl_threadtrace_amd bad[] = {NULL, trace, (cl_threadtrace_amd)new_counter(&rig, SOFTWARE, TASK_CLOCK)};
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(clRetainThreadTraceAMD(bad[i]), CL_INVALID_OPERATION);
        CHECK_EQ(clReleaseThreadTraceAMD(bad[i]), CL_INVALID_OPERATION);
        CHECK_EQ(clSetThreadTraceParamAMD(bad[i], 0, 0), CL_INVALID_OPERATION);
        CHECK_EQ(clGetThreadTraceInfoAMD(bad[i], 0, 0, NULL, NULL), CL_INVALID_OPERATION);
        CHECK_EQ(clEnqueueThreadTraceCommandAMD(NULL, bad[i], BEGIN, 0, NULL, NULL),
                 CL_INVALID_COMMAND_QUEUE);
        CHECK_EQ(clEnqueueThreadTraceCommandAMD(rig.queue, bad[i], BEGIN, 1, NULL, NULL),
                 CL_INVALID_OPERATION);
    }
}

CASE(parameters_and_queries_are_checked) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = unbound_tracer(&rig, 4096);
    const cl_uint most[] = {0xffff, 0xff, ~0u, ~0u, ~0u, 2, ~0u, 2, 3, ~0u, ~0u};
    for (cl_uint name = 0; name < 11; name++) {
        CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, name, most[name]));
        if (most[name] != ~0u)
            CHECK_EQ(clSetThreadTraceParamAMD(tracer.handle, name, most[name] + 1), CL_INVALID_VALUE);
    }
    CHECK_EQ(clSetThreadTraceParamAMD(tracer.handle, 11, 0), CL_INVALID_VALUE);
    CHECK_EQ(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_PERIOD_CLPMU, 0),
             CL_INVALID_VALUE);
    CHECK_TEXT(clpmu_last_error(), "use 20000 to");

    cl_uint word;
    CHECK_EQ(clGetThreadTraceInfoAMD(tracer.handle, 3, 4, &word, NULL), CL_INVALID_VALUE);
    CHECK_EQ(clGetThreadTraceInfoAMD(tracer.handle, CL_THREAD_TRACE_SE, 1, &word, NULL), CL_INVALID_VALUE);
    CHECK_EQ(clGetThreadTraceInfoAMD(tracer.handle, CL_THREAD_TRACE_BUFFERS_SIZE, 4, &word, NULL),
             CL_INVALID_OPERATION);
    CHECK_OK(bind_buffer(&tracer, NULL));
    CHECK_EQ(trace_info(&tracer, CL_THREAD_TRACE_BUFFERS_SIZE), 4096);
    CHECK_EQ(clGetThreadTraceInfoAMD(tracer.handle, CL_THREAD_TRACE_BUFFERS_FILLED, 4, &word, NULL),
             CL_PROFILING_INFO_NOT_AVAILABLE);
}

/* Each call also has the faults that are checked after the one that it must report. */
CASE(bind_checks_in_amds_order) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0), other = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = unbound_tracer(&rig, 4096);
    cl_threadtrace_amd trace = tracer.handle;
    cl_mem none[2] = {0}, foreign = new_buffer(&other, 0, 4096),
           closed = new_buffer(&rig, CL_MEM_HOST_NO_ACCESS, 4096);
    cl_event stranger = new_user_event(&other);
#define BIND(...) clEnqueueBindThreadTraceBufferAMD(__VA_ARGS__, NULL)
    CHECK_EQ(BIND(NULL, NULL, NULL, 2, 0, 1, NULL), CL_INVALID_COMMAND_QUEUE);
    CHECK_EQ(BIND(rig.queue, NULL, NULL, 2, 0, 1, NULL), CL_INVALID_OPERATION);
    CHECK_EQ(BIND(rig.queue, trace, NULL, 2, 4096, 1, NULL), CL_INVALID_VALUE);
    CHECK_EQ(BIND(rig.queue, trace, none, 2, 0, 1, NULL), CL_INVALID_VALUE);
    CHECK_EQ(BIND(rig.queue, trace, none, 2, 4096, 1, NULL), CL_INVALID_OPERATION);
    CHECK_EQ(BIND(rig.queue, trace, none, 1, 4096, 1, NULL), CL_INVALID_MEM_OBJECT);
    CHECK_EQ(BIND(rig.queue, trace, &closed, 1, 4096, 1, NULL), CL_INVALID_EVENT_WAIT_LIST);
    CHECK_EQ(BIND(rig.queue, trace, &closed, 1, 4096, 1, &stranger), CL_INVALID_CONTEXT);
    CHECK_EQ(BIND(rig.queue, trace, &closed, 1, 4096, 0, NULL), CL_OUT_OF_RESOURCES);
    CHECK_EQ(BIND(rig.queue, trace, &foreign, 1, 4096, 0, NULL), CL_INVALID_CONTEXT);
    CHECK_EQ(BIND(rig.queue, trace, &tracer.buffer, 1, 4097, 0, NULL), CL_INVALID_VALUE);
    CHECK_EQ(BIND(rig.queue, trace, &tracer.buffer, 1, 8, 0, NULL), CL_INVALID_VALUE);
    CHECK_EQ(command(&tracer, BEGIN), CL_INVALID_OPERATION);
    CHECK_TEXT(clpmu_last_error(), "has no buffer");
}

CASE(every_transition) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = new_tracer(&rig, 4096);
    const struct {
        int steps;
        cl_uint path[3], allowed;
    } states[] = {{0, {0}, 1 << BEGIN},
                  {1, {BEGIN}, 1 << PAUSE | 1 << END},
                  {2, {BEGIN, PAUSE}, 1 << RESUME | 1 << END},
                  {3, {BEGIN, PAUSE, RESUME}, 1 << PAUSE | 1 << END},
                  {2, {BEGIN, END}, 1 << BEGIN}};
    for (size_t state = 0; state < sizeof states / sizeof *states; state++)
        for (cl_uint next = 0; next <= 4; next++) {
            CHECK_OK(bind_buffer(&tracer, NULL));
            for (int step = 0; step < states[state].steps; step++)
                CHECK_OK(command(&tracer, states[state].path[step]));
            cl_int refusal = next == 4 ? CL_INVALID_VALUE : CL_INVALID_OPERATION;
            CHECK_EQ(command(&tracer, next), states[state].allowed >> next & 1 ? CL_SUCCESS : refusal);
            CHECK_OK(clFinish(rig.queue));
        }
}

CASE(a_refused_begin_says_why_and_changes_nothing) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = new_tracer(&rig, 4096);
    struct rlimit before;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &before));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}));
    CHECK_EQ(command(&tracer, BEGIN), CL_INVALID_OPERATION);
    CHECK_TEXT(clpmu_last_error(), "ulimit -n");
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &before));
    CHECK_OK(command(&tracer, BEGIN));
    CHECK_OK(clFinish(rig.queue));
}

CASE(a_failed_wait_list_fails_end) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = new_tracer(&rig, 4096);
    cl_event hold = new_user_event(&rig), ended;
    CHECK_OK(command(&tracer, BEGIN));
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(clEnqueueThreadTraceCommandAMD(rig.queue, tracer.handle, END, 1, &hold, &ended));
    CHECK_OK(clSetUserEventStatus(hold, -1));
    clWaitForEvents(1, &ended);
    CHECK(event_status(ended) < 0);
    cl_uint filled;
    CHECK_EQ(clGetThreadTraceInfoAMD(tracer.handle, CL_THREAD_TRACE_BUFFERS_FILLED, 4, &filled, NULL),
             CL_PROFILING_INFO_NOT_AVAILABLE);
}
