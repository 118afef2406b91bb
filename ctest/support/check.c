#include "check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CASES = 64, SKIPPED = 77 };

static struct {
    const char *name;
    void (*body)(void);
} cases[MOST_CASES];
static int case_count, argument_count;
static char **arguments;

void add_case(const char *name, void (*body)(void)) {
    CHECK(case_count < MOST_CASES);
    cases[case_count].name = name;
    cases[case_count++].body = body;
}

void check_near(int64_t actual, int64_t expected, int64_t tolerance, const char *what, const char *file,
                int line) {
    if (actual < expected - tolerance || actual > expected + tolerance) {
        fprintf(stderr, "%s:%d: %s is %" PRId64 ", not %" PRId64 " +- %" PRId64 "\n", file, line, what,
                actual, expected, tolerance);
        exit(1);
    }
}

void check_text(const char *text, const char *part, const char *file, int line) {
    if (!text || !strstr(text, part)) {
        fprintf(stderr, "%s:%d: \"%s\" lacks \"%s\"\n", file, line, text ? text : "(null)", part);
        exit(1);
    }
}

void skip(const char *reason) {
    printf("skipped: %s\n", reason);
    exit(SKIPPED);
}

long case_argument(int index, long fallback) {
    return index + 2 < argument_count ? atol(arguments[index + 2]) : fallback;
}

int main(int argc, char **argv) {
    argument_count = argc;
    arguments = argv;
    for (int i = 0; i < case_count; i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) == 0) {
            cases[i].body();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE, which is one of:\n", argv[0]);
    for (int i = 0; i < case_count; i++)
        fprintf(stderr, "  %s\n", cases[i].name);
    return 2;
}
