/* What the CPU harnesses share. */
#ifndef SAMPLING_H
#define SAMPLING_H

#include "check.h"
#include "clpmu.h"
#include "host.h"

enum { MOST_VALUES = 64 };

/* A list of names and its length, as two arguments. */
#define NAMES(...) (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

/* Where `take_sample` puts its values. */
extern clpmu_value values[MOST_VALUES];

/* A sampler that is running, and whose code has been paged in. */
clpmu_sampler *start_sampler(clpmu_scope scope, const char *const *names, size_t count);
void take_sample(clpmu_sampler *sampler);
/* The message with which a sampler is refused. The result must be `expected`. */
const char *refusal(clpmu_result expected, clpmu_scope scope, const char *const *names, size_t count);
/* What the library says of one name. */
clpmu_event_info find_event(const char *name);

/* Whether this is the emulated machine of ctest/cpu/guest, whose PMU is known. */
int in_guest(void);
/* Skips the case unless `condition` holds. In the guest it must. */
void need(int condition, const char *reason);
void need_pmu(void);
int read_number(const char *path, int fallback);

/* Runs exactly this many instructions, which must be even. */
void run_instructions(uint64_t count);
/* Makes a system call of the calling thread fail with `error` from now on. */
void deny_system_call(int number, int error);
/* Makes any other system call end the process. */
void allow_only_write_and_exit(void);

#endif
