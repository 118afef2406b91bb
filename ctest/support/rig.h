/* An OpenCL device, and kernels whose effect on counters is known. It does not use clpmu. */
#ifndef RIG_H
#define RIG_H

#include "check.h"
#include "host.h"

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    /* How many page faults the runtime itself may add to a window. */
    int tolerance;
} rig;

/* A kernel that writes once to each of its pages. */
typedef struct {
    cl_kernel kernel;
    cl_mem buffer;
    char *memory;
    size_t pages;
} toucher;

/* The first device of `type`. The case is skipped if there is none, or it lacks these properties. */
rig open_rig(cl_device_type type, cl_command_queue_properties properties);
cl_command_queue new_queue(const rig *rig, cl_command_queue_properties properties);
cl_program build_program(const rig *rig, const char *source, const char *options);
cl_kernel new_kernel(cl_program program, const char *name);
cl_event new_user_event(const rig *rig);
cl_int event_status(cl_event event);
int platform_is(const rig *rig, const char *name);

/* `name` is "touch" or "noise": the same code, told apart in reports. */
toucher new_toucher(const rig *rig, const char *name, size_t pages);
void enqueue_touch(cl_command_queue queue, const toucher *toucher, const cl_event *wait, cl_event *event);
/* Runs the kernel once, so that it is compiled, and makes its pages fresh again. */
void warm_up(const rig *rig, const toucher *toucher);
/* The same 18 times, since each worker also faults when it first gets any work. */
void warm_up_workers(const rig *rig, const toucher *toucher);

/* The kernel "empty", which does nothing. */
void enqueue_empty(cl_command_queue queue, cl_kernel kernel);

#ifdef __cplusplus
}
#endif
#endif
