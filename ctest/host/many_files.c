/* A program that needs every descriptor that its limit allows. */
#include "rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Prints how many files it could open. Its last 20 of 60 launches, of 256 faults each, run with none left. */
CASE(opens_all_it_can) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&rig, "touch", 256);
    for (int launch = 0; launch < 40; launch++)
        warm_up(&rig, &touch);
    int opened = 0, last = -1;
    for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0; opened++)
        last = fd;
    for (int batch = 0; batch < 20; batch++)
        warm_up(&rig, &touch);
    close(last);
    printf("%d\n", opened);
}
