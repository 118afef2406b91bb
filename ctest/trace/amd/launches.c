/* A GPU program that knows nothing of clpmu. */
#include "rig.h"

/* Three launches each of 4 and of 16 wavefronts. */
CASE(waves) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    toucher small = new_toucher(&rig, "touch", 256), large = new_toucher(&rig, "noise", 1024);
    for (int round = 0; round < 3; round++) {
        enqueue_touch(rig.queue, &small, NULL, NULL);
        enqueue_touch(rig.queue, &large, NULL, NULL);
    }
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(small.memory[255 * page_size()], 1);
}
