/* inject PROGRAM [ARGUMENT...]: runs a program, and makes one of clpmu's system calls go wrong.
 *
 * Each call that clpmu makes has a few faults. All are numbered in the order of the calls, so trying each
 * number in turn tries every fault of every call. A call is known as clpmu's by its kind or by its file:
 * a perf event, a description of threads or PMUs, or anything in the working folder.
 *
 * INJECT_FAULT gives the number, and so does choose_fault(). With INJECT_STARTS, the threads and processes
 * that the first process starts are clpmu's too. INJECT_LOG names a file for what was done; else stdout. */
#include "inject.h"

#include <stdio.h>

enum { SKIPPED = 77 };

#ifndef __x86_64__
int main(void) {
    puts("skipped: the injector knows only x86-64's registers");
    return SKIPPED;
}
#else

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* What shows that a call is clpmu's. */
typedef enum { KIND, EVENT, FILE_IN_FIRST, FILE_IN_FIFTH, PATH, PATH_AT, OWN_PAGES, START } sign;

/* A fault is an error's number, or SHORT; and perhaps one of these bits. */
enum {
    SHORT = 0xff,
    /* Every later call of the kind fails too. */
    LASTING = 0x100,
    /* The call does its work first. */
    LATE = 0x200,
};

typedef struct {
    long number;
    const char *name;
    sign sign;
    int faults[6];
} call;

#define CALL(name, sign, ...)                                                                                \
    {                                                                                                        \
        SYS_##name, #name, sign, {                                                                           \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
static const call CALLS[] = {
    CALL(perf_event_open, KIND, EINTR, EMFILE, ENOMEM | LASTING),
    CALL(read, EVENT, EINTR, ECHILD, ECHILD | LASTING, ENOMEM, SHORT | LATE),
    CALL(ioctl, EVENT, EPERM),
    CALL(fcntl, EVENT, EMFILE | LASTING),
    CALL(get_robust_list, KIND, EPERM),
    CALL(process_vm_readv, KIND, ENOMEM),
    CALL(tgkill, KIND, EPERM),
    CALL(openat, PATH_AT, EINTR, EMFILE),
    CALL(statx, PATH_AT, ENOMEM),
    CALL(getdents64, FILE_IN_FIRST, ENOMEM),
    CALL(read, FILE_IN_FIRST, EINTR, ENOMEM, SHORT),
    CALL(write, FILE_IN_FIRST, EINTR, EAGAIN, ENOSPC | LASTING, SHORT | LASTING),
    CALL(close, FILE_IN_FIRST, EINTR | LATE),
    CALL(mmap, FILE_IN_FIFTH, ENOMEM, ENOMEM | LASTING),
    CALL(madvise, OWN_PAGES, EFAULT | LASTING, EINVAL),
    CALL(fallocate, FILE_IN_FIRST, EINTR, EOPNOTSUPP, ENOSPC, EDQUOT | LASTING),
    CALL(ftruncate, FILE_IN_FIRST, EINTR, EIO),
    CALL(fdatasync, FILE_IN_FIRST, EINTR, EDQUOT),
    CALL(fchmod, FILE_IN_FIRST, EPERM),
    CALL(mkdir, PATH, ENOSPC),
    CALL(rename, PATH, ENOSPC),
    CALL(unlinkat, PATH_AT, EIO),
    CALL(mmap, START, ENOMEM),
    CALL(clone, START, EAGAIN),
    CALL(clone3, START, EAGAIN),
    CALL(socketpair, START, EMFILE),
    CALL(wait4, START, EINTR, ECHILD | LATE),
};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS };

typedef struct user_regs_struct registers;

static pid_t first_process;
static char folder[PATH_MAX];
static FILE *log_file;
static long faults_left;
static const call *hit;
static int hit_fault;

/* The calls that have been let through, and are to be changed as they return. */
static struct {
    pid_t thread;
    int fault;
    unsigned long length;
} returning[64];

static int starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static int is_ours(const char *path) {
    return starts_with(path, folder) || strstr(path, "[perf_event]") || strstr(path, "/event_source/") ||
           (starts_with(path, "/proc/") && (strstr(path, "/task") || strstr(path, "/cmdline")));
}

/* Valid until the next call. */
static const char *file_of(pid_t thread, unsigned long fd) {
    static char path[PATH_MAX];
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, (int)fd);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length < 0 ? 0 : length] = 0;
    return path;
}

static int is_our_path(pid_t thread, unsigned long base, unsigned long address) {
    char path[256] = "";
    for (size_t at = 0; address && at + sizeof(long) < sizeof path && strlen(path) == at; at += sizeof(long))
        memcpy(path + at, &(long){ptrace(PTRACE_PEEKDATA, thread, address + at, 0)}, sizeof(long));
    if (path[0] == '/')
        return is_ours(path);
    return (int)base == AT_FDCWD ? path[0] != 0 : is_ours(file_of(thread, base));
}

static int is_clpmus(const call *call, pid_t thread, const registers *in) {
    enum { POPULATE_WRITE = 23 };
    switch (call->sign) {
    case KIND:
        return call->number != SYS_tgkill || in->rdx == 0;
    case EVENT:
        return strstr(file_of(thread, in->rdi), "[perf_event]") != NULL;
    case FILE_IN_FIRST:
        return is_ours(file_of(thread, in->rdi));
    case FILE_IN_FIFTH:
        return is_ours(file_of(thread, in->r8));
    case PATH:
        return is_our_path(thread, (unsigned long)AT_FDCWD, in->rdi);
    case PATH_AT:
        return is_our_path(thread, in->rdi, in->rsi);
    case OWN_PAGES:
        return in->rdx == POPULATE_WRITE;
    case START:
        /* A small stack is the one on which Rust's runtime takes signals, before clpmu's code runs. */
        return getenv("INJECT_STARTS") && thread == first_process &&
               (call->number != SYS_mmap || ((in->r10 & MAP_STACK) && in->rsi >= 1 << 20));
    }
    return 0;
}

/* The fault for the call that `thread` is entering, or 0. */
static int next_fault(pid_t thread, const registers *in) {
    if (hit ? !(hit_fault & LASTING) : !faults_left)
        return 0;
    for (const call *call = CALLS; call < CALLS + CALL_COUNT; call++) {
        if (call->number != (long)in->orig_rax || !is_clpmus(call, thread, in))
            continue;
        if (hit)
            return call == hit ? hit_fault : 0;
        for (const int *fault = call->faults; *fault; fault++) {
            if (--faults_left == 0) {
                const char *what = (*fault & SHORT) == SHORT ? "short" : strerrorname_np(*fault & SHORT);
                fprintf(log_file, "%s %s%s\n", call->name, what, *fault & LASTING ? " from then on" : "");
                hit = call;
                return hit_fault = *fault;
            }
        }
        break;
    }
    return 0;
}

static size_t slot_of(pid_t thread) {
    for (size_t slot = 0; slot < sizeof returning / sizeof *returning; slot++)
        if (returning[slot].thread == thread)
            return slot;
    abort();
}

static void answer(registers *in, long result) {
    in->orig_rax = -1ull;
    in->rax = (unsigned long long)result;
}

/* Gives whether the call's return must be seen too. */
static int enter(pid_t thread, registers *in) {
    if (in->orig_rax == SYS_ioctl && (int)in->rdi == -1 && in->rsi == INJECT_REQUEST) {
        answer(in, hit ? hit->number + 1 : 0);
        faults_left = (long)in->rdx;
        hit = NULL;
        return 0;
    }
    int fault = next_fault(thread, in);
    if (!(fault & LATE) && (fault & SHORT) != SHORT) {
        if (fault)
            answer(in, -(fault & SHORT));
        return 0;
    }
    size_t slot = slot_of(0);
    returning[slot].thread = thread;
    returning[slot].fault = fault;
    returning[slot].length = in->rdx;
    if (!(fault & LATE))
        in->rdx = in->rdx > 7 ? 7 : in->rdx;
    return 1;
}

static void leave(pid_t thread, registers *out) {
    size_t slot = slot_of(thread);
    int fault = returning[slot].fault;
    if (fault == (SHORT | LATE))
        out->rax -= sizeof(long);
    else if (fault & LATE)
        out->rax = (unsigned long long)-(fault & SHORT);
    out->rdx = returning[slot].length;
    returning[slot].thread = 0;
}

/* Only the calls of the table stop, so the program runs at nearly its usual speed. */
static void become_traced(void) {
    struct sock_filter steps[CALL_COUNT + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (int i = 0; i < CALL_COUNT; i++)
        steps[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, CALLS[i].number, CALL_COUNT - i, 0);
    steps[CALL_COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    steps[CALL_COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_TRACE);
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){CALL_COUNT + 3, steps})) {
        printf("skipped: ptrace or seccomp is not allowed here\n");
        exit(SKIPPED);
    }
}

static void resume(pid_t thread, int status) {
    int signal = WSTOPSIG(status), event = status >> 16, is_return = signal == (SIGTRAP | 0x80), awaits = 0;
    registers now;
    if ((event == PTRACE_EVENT_SECCOMP || is_return) && ptrace(PTRACE_GETREGS, thread, 0, &now) == 0) {
        if (is_return)
            leave(thread, &now);
        else
            awaits = enter(thread, &now);
        ptrace(PTRACE_SETREGS, thread, 0, &now);
    }
    /* Each new thread stops once. */
    if (signal == SIGSTOP)
        ptrace(PTRACE_SETOPTIONS, thread, 0,
               PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL);
    long passed_on = event || is_return || signal == SIGSTOP ? 0 : signal;
    ptrace(awaits ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0, passed_on);
}

int main(int count, char **words) {
    const char *number = getenv("INJECT_FAULT"), *log_name = getenv("INJECT_LOG");
    log_file = log_name ? fopen(log_name, "we") : stdout;
    if (count < 2 || !log_file || !getcwd(folder, sizeof folder)) {
        fprintf(stderr, "usage: inject PROGRAM [ARGUMENT...]\n");
        return 2;
    }
    setlinebuf(log_file);
    faults_left = number ? atol(number) : 0;
    if ((first_process = fork()) == 0) {
        become_traced();
        execv(words[1], words + 1);
        perror(words[1]);
        return 127;
    }
    for (int status;;) {
        pid_t thread = waitpid(-1, &status, __WALL);
        if (thread < 0)
            abort();
        if (WIFSTOPPED(status))
            resume(thread, status);
        else if (thread == first_process)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
}
#endif
