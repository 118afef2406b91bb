/* What the programs of one process share: the context, the kernels, and memory. */
#ifndef STAGE_H
#define STAGE_H

#include "abilities.h"

/* Each thread and each launching callback has its own kernel objects, since setting arguments is not
 * atomic. */
enum { LAUNCHERS = MOST_THREADS + MOST_CALLBACK_LAUNCHES };

/* The same code under three names. The last is for command buffers. */
enum { TOUCH_A, TOUCH_B, RECORDED, KERNEL_NAMES };
extern const char *const KERNEL_NAME[KERNEL_NAMES];

typedef struct {
    cl_platform_id platform;
    cl_device_id devices[MOST_DEVICES];
    abilities can;
    cl_context context;
    cl_program code;
    cl_kernel kernels[LAUNCHERS][KERNEL_NAMES];
    /* MOST_PAGES fresh pages for each step, and as many that are resident, for writes to copy from. */
    char *fresh, *resident;
} stage;

/* Finds the CPU devices and what they can do, less the features in `without`. Skips the case if there are
 * none. */
void find_devices(stage *stage, const char *without);
void open_stage(stage *stage);
/* rusticl keeps a buffer for as long as it is a kernel's argument. */
void clear_buffer_arguments(const stage *stage);
/* Keeps `queue` from being freed before close_stage, by the event of a marker. */
void pin_queue(cl_command_queue queue);
/* Releases everything. Returns whether the runtime then freed the context within `seconds`. */
bool close_stage(stage *stage, int seconds);

#endif
