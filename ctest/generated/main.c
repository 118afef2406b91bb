/* Runs generated OpenCL programs, and prints what each saw as a line of JSON. It knows nothing of clpmu.
 *
 * GENERATED_WITHOUT names features to leave out, with commas between them. */
#include "check.h"
#include "execution.h"
#include "generate.h"
#include "listing.h"
#include "warmth.h"

#include <stdio.h>
#include <stdlib.h>

enum { SECONDS_TO_COMPILE = 60 };

static stage shared;
static program current;
static execution outcome;

static void print_results(void) {
    printf("\"results\": {\"buffers not freed\": \"%d\"",
           shared.can.features & FEATURE(DESTRUCTORS) ? outcome.buffers - outcome.buffers_freed : 0);
    for (int i = 0; i < current.step_count; i++) {
        const step_state *state = &outcome.steps[i];
        printf(", \"#%d\": \"returned %d, saw %u, status %d, checksum %u, %d callbacks\"", i, state->code,
               state->seen, state->status, checksum(state->memory, state->step->pages),
               state->callbacks_ended);
    }
    printf("}");
}

static bool has_failed(int launch) {
    for (int i = 0; shared.can.hides_failures && i < current.step_count; i++)
        if (current.steps[i].kind == FAIL_USER_EVENT &&
            HAS(current.steps[launch].wait_list, current.steps[i].target))
            return true;
    return outcome.steps[launch].status < 0;
}

static void print_launches(void) {
    const char *separator = "";
    printf("\"launches\": [");
    for (int i = 0; i < current.step_count; i++) {
        const step *step = &current.steps[i];
        if (!is_launch(step->kind))
            continue;
        printf("%s{\"step\": %d, \"thread\": %d, \"device\": %d, \"kernel\": \"%s\", \"items\": %zu, "
               "\"pages\": %d, "
               "\"warms_up\": %s, \"failed\": %s}",
               separator, i, step->kind == LAUNCH ? step->thread : NONE, current.queues[step->queue].device,
               KERNEL_NAME[step->kernel], outcome.steps[i].items, step->pages,
               step->warms_up ? "true" : "false", has_failed(i) ? "true" : "false");
        separator = ", ";
    }
    printf("]");
}

static void run_current(int seconds) {
    execute(&outcome, &shared, &current, seconds);
    printf("{\"seed\": %ld, \"is_sequential\": %s, \"allowance\": %d, ", current.seed,
           is_sequential(&current) ? "true" : "false", shared.can.allowance);
    print_results();
    printf(", ");
    print_launches();
    printf("}\n");
    fflush(stdout);
}

/* run FIRST_SEED COUNT SECONDS: a program that takes longer than SECONDS has hung. */
CASE(run) {
    long first = case_argument(0, 1), count = case_argument(1, 1);
    int seconds = (int)case_argument(2, 20);
    keep_one_heap();
    find_devices(&shared, getenv("GENERATED_WITHOUT"));
    open_stage(&shared);
    generate_warm_up(&current, &shared.can);
    run_current(seconds + SECONDS_TO_COMPILE);
    warm_mappings();
    for (long seed = first; seed < first + count; seed++) {
        generate(&current, seed, &shared.can);
        run_current(seconds);
    }
    bool checks = shared.can.features & FEATURE(DESTRUCTORS);
    printf("{\"context_freed\": %s}\n",
           close_stage(&shared, checks ? seconds : 0) || !checks ? "true" : "false");
}

/* list SEED */
CASE(list) {
    find_devices(&shared, getenv("GENERATED_WITHOUT"));
    generate(&current, case_argument(0, 1), &shared.can);
    print_listing(&current);
}

CASE(features) {
    for (feature which = 0; which < FEATURES; which++)
        puts(FEATURE_NAMES[which]);
}
