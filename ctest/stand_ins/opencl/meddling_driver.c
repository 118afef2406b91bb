/* An OpenCL driver with no device that changes its process as it is loaded, as real ones do. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void handle(int signal) {
    (void)signal;
}

__attribute__((constructor)) static void meddle(void) {
    char *colon = getenv("LIST") ? strchr(getenv("LIST"), ':') : NULL;
    if (colon)
        *colon = 0;
    setenv("ADDED", "1", 1);
    unsetenv("REMOVED");

    signal(SIGHUP, handle);
    signal(SIGTERM, handle);
    signal(SIGUSR2, SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGURG);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    open("meddled", O_WRONLY | O_CREAT, 0600);
    fcntl(7, F_SETFD, FD_CLOEXEC);

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    umask(0);

    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}
