/* cl_khr_command_buffer. The extension is provisional, and not every release of the headers declares it. */
#ifndef COMMAND_BUFFER_H
#define COMMAND_BUFFER_H

#include <CL/cl.h>

/* A finalized command buffer that holds one launch. */
void *record_launch(cl_platform_id platform, cl_command_queue queue, cl_kernel kernel, size_t items,
                    size_t group);
cl_int enqueue_command_buffer(cl_platform_id platform, void *buffer, cl_uint wait_count,
                              const cl_event *wait_list, cl_event *event);
void release_command_buffer(cl_platform_id platform, void *buffer);

#endif
