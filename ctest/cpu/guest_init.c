/* The guest's first process: it runs each case that /cases names, and marks the verdicts on the console. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CASE_SECONDS = 30 };

static int run_case(const char *program, const char *name) {
    pid_t child = fork();
    if (child == 0) {
        alarm(CASE_SECONDS);
        execl(program, program, name, (char *)NULL);
        perror(program);
        _exit(127);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return 127;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    FILE *cases = fopen("/cases", "re");
    if (!cases || mount("none", "/proc", "proc", 0, NULL) || mount("none", "/sys", "sysfs", 0, NULL) ||
        mount("none", "/sys/kernel/tracing", "tracefs", 0, NULL) || chdir("/bin") ||
        setenv("CLPMU_TEST_GUEST", "1", 1)) {
        perror("setting up the guest");
        return 1;
    }
    for (char program[64], name[128]; fscanf(cases, "%63s %127s", program, name) == 2;) {
        printf("\n@begin %s.%s\n", program, name);
        printf("@end %d\n", run_case(program, name));
    }
    printf("@done\n");
    return reboot(RB_POWER_OFF);
}
