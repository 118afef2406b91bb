/* Thread trace by every route into a program. Built once linked and once with look-ups. */
#include "tracing.h"

#include <string.h>

CASE(both_lookups_serve_every_function) {
    const char *names[] = {"clCreateThreadTraceAMD",
                           "clRetainThreadTraceAMD",
                           "clReleaseThreadTraceAMD",
                           "clSetThreadTraceParamAMD",
                           "clEnqueueBindThreadTraceBufferAMD",
                           "clEnqueueThreadTraceCommandAMD",
                           "clGetThreadTraceInfoAMD"};
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK(clGetExtensionFunctionAddress(names[i]));
        CHECK(clGetExtensionFunctionAddress(names[i]) ==
              clGetExtensionFunctionAddressForPlatform(rig.platform, names[i]));
    }
}

/* AMD's own test reads the query into 64 bits, and asks for the size without waiting for End. */
CASE(amds_sequence_gives_a_trace) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    size_t supported = ~(size_t)0, engines = 0;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD, sizeof supported, &supported,
                             NULL));
    CHECK_EQ(supported, 1);
    tracer tracer = new_tracer(&rig, 30000);
    CHECK_OK(AMD(&rig, clGetThreadTraceInfoAMD)(tracer.handle, CL_THREAD_TRACE_SE, sizeof engines, &engines,
                                                NULL));
    CHECK_EQ(engines, 1);
    CHECK_OK(command(&tracer, BEGIN));
    enqueue_empty(rig.queue, new_kernel(rig.program, "empty"));
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(command(&tracer, END));
    static cl_uint words[30000 / 4];
    cl_uint size = trace_info(&tracer, CL_THREAD_TRACE_BUFFERS_SIZE);
    CHECK(size > 0 && size <= sizeof words);
    CHECK_OK(clEnqueueReadBuffer(rig.queue, tracer.buffer, CL_TRUE, 0, size, words, 0, NULL, NULL));
    CHECK(!memcmp(words, "CLPT", 4));
    CHECK_OK(AMD(&rig, clReleaseThreadTraceAMD)(tracer.handle));
}

static void check_type(cl_event event, cl_command_type expected) {
    cl_command_type type;
    CHECK_OK(clWaitForEvents(1, &event));
    CHECK_OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CHECK_EQ(type, expected);
    CHECK_OK(clReleaseEvent(event));
}

CASE(events_have_amds_command_types) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    tracer tracer = unbound_tracer(&rig, 4096);
    cl_event event;
    CHECK_OK(bind_buffer(&tracer, &event));
    check_type(event, 0x4500);
    const cl_uint commands[] = {BEGIN, PAUSE, RESUME, END};
    for (int i = 0; i < 4; i++) {
        CHECK_OK(AMD(&rig, clEnqueueThreadTraceCommandAMD)(rig.queue, tracer.handle, commands[i], 0, NULL,
                                                           &event));
        check_type(event, 0x4501);
    }
}
