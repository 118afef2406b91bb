#include "host.h"
#include "check.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    CHECK(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int count_threads(void) {
    return count_entries("/proc/self/task");
}

int count_descriptors(void) {
    return count_entries("/proc/self/fd") - 1;
}

long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*s %ld", &pages) == 1);
    fclose(file);
    return pages * (long)page_size() / 1024;
}

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

char *fresh_pages(size_t pages) {
    char *memory =
        mmap(NULL, pages * page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, pages * page_size(), MADV_NOHUGEPAGE);
    return memory;
}

void refresh_pages(char *memory, size_t pages) {
    CHECK_OK(madvise(memory, pages * page_size(), MADV_DONTNEED));
}

/* A sanitizer's shadow memory would add faults of its own. */
__attribute__((no_sanitize_address)) void fault_pages(size_t pages) {
    size_t size = page_size();
    volatile char *memory = fresh_pages(pages);
    for (size_t page = 0; page < pages; page++)
        memory[page * size] = 1;
    munmap((void *)memory, pages * size);
}

int has_hardware_event(uint64_t config) {
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_HARDWARE,
                                   .config = config,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    return fd >= 0 && close(fd) == 0;
}

void drop_privileges(void) {
    enum { NOBODY = 65534 };
    if (geteuid() == 0)
        CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    /* Changing user clears this flag; a program that a user starts has it set. */
    CHECK_OK(prctl(PR_SET_DUMPABLE, 1));
}
