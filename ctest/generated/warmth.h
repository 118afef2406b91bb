/* Takes the process's own page faults ahead of time, so that a launch's count is its kernel's. */
#ifndef WARMTH_H
#define WARMTH_H

/* Gives all threads one heap that never shrinks. Call it before there are any. */
void keep_one_heap(void);
/* Makes the next few megabytes that malloc hands out resident. */
void warm_heap(void);
/* Makes the code and data of all libraries, their own heaps, and each thread's stack resident. */
void warm_mappings(void);

#endif
