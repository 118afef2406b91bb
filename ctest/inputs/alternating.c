/* An OpenCL program whose launches can be told apart by their page faults. It knows nothing of clpmu. */
#include "rig.h"

#include <stdio.h>

/* After 18 launches of "noise" and one of "touch" come six more, by turns of "touch" and "noise". The Nth of
 * those touches 512 * N pages. With REFUSED, a launch that the runtime refuses goes before each. */
CASE(six_launches) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher noise = new_toucher(&rig, "noise", 256), touch = new_toucher(&rig, "touch", 256), turns[6];
    warm_up_workers(&rig, &noise);
    warm_up(&rig, &touch);
    for (size_t turn = 0; turn < 6; turn++)
        turns[turn] = new_toucher(&rig, turn % 2 ? "noise" : "touch", 512 * (turn + 1));
    for (size_t turn = 0; turn < 6; turn++) {
        size_t too_many = 1 << 30;
        if (case_argument(0, 0))
            CHECK(clEnqueueNDRangeKernel(rig.queue, turns[turn].kernel, 1, NULL, &too_many, &too_many, 0,
                                         NULL, NULL) != CL_SUCCESS);
        enqueue_touch(rig.queue, &turns[turn], NULL, NULL);
        CHECK_OK(clFinish(rig.queue));
    }
    puts("done");
}
