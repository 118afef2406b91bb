/* A thread trace with its buffer, as a client of AMD's functions holds it. */
#ifndef TRACING_H
#define TRACING_H

#include "amd.h"

#include <CL/cl_ext.h>

enum {
    BEGIN = CL_THREAD_TRACE_BEGIN_COMMAND,
    END = CL_THREAD_TRACE_END_COMMAND,
    PAUSE = CL_THREAD_TRACE_PAUSE_COMMAND,
    RESUME = CL_THREAD_TRACE_RESUME_COMMAND
};

typedef struct {
    const rig *rig;
    cl_threadtrace_amd handle;
    cl_mem buffer;
    cl_uint size;
} tracer;

static inline cl_mem new_buffer(const rig *rig, cl_mem_flags flags, size_t size) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(rig->context, flags, size, NULL, &error);
    CHECK_OK(error);
    return buffer;
}

static inline tracer unbound_tracer(const rig *rig, cl_uint size) {
    cl_int error = 1;
    tracer tracer = {rig, AMD(rig, clCreateThreadTraceAMD)(rig->device, &error), new_buffer(rig, 0, size),
                     size};
    CHECK_OK(error);
    return tracer;
}

static inline cl_int bind_buffer(tracer *tracer, cl_event *event) {
    return AMD(tracer->rig, clEnqueueBindThreadTraceBufferAMD)(
        tracer->rig->queue, tracer->handle, &tracer->buffer, 1, tracer->size, 0, NULL, event);
}

static inline tracer new_tracer(const rig *rig, cl_uint size) {
    tracer tracer = unbound_tracer(rig, size);
    CHECK_OK(bind_buffer(&tracer, NULL));
    return tracer;
}

static inline cl_int command(const tracer *tracer, cl_uint name) {
    return AMD(tracer->rig, clEnqueueThreadTraceCommandAMD)(tracer->rig->queue, tracer->handle, name, 0, NULL,
                                                            NULL);
}

static inline cl_uint trace_info(const tracer *tracer, cl_threadtrace_info name) {
    cl_uint value;
    CHECK_OK(AMD(tracer->rig, clGetThreadTraceInfoAMD)(tracer->handle, name, sizeof value, &value, NULL));
    return value;
}

#endif
