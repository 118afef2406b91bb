#include "fault.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char target[64];
static fault kind;
static long first, last;
static atomic_long calls;
static int calls_file = -1;

__attribute__((constructor)) static void read_settings(void) {
    static const char *const KINDS[] = {"WORKS", "FAILS", "EXHAUSTED", "SHORT", "MISSING"};
    char word[16] = "";
    if (getenv("FAULT") && sscanf(getenv("FAULT"), "%63s %15s %ld %ld", target, word, &first, &last) != 4)
        abort();
    for (fault each = WORKS; each <= MISSING; each++)
        kind = strcmp(word, KINDS[each]) ? kind : each;
    if (getenv("CALLS"))
        calls_file = open(getenv("CALLS"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

void note_in_calls(const char *line) {
    if (calls_file >= 0)
        dprintf(calls_file, "%s\n", line);
}

fault fault_of_call(const char *name) {
    note_in_calls(name);
    if (strcmp(name, target) || kind == MISSING)
        return WORKS;
    long call = ++calls;
    if (call < first || call > last)
        return WORKS;
    note_in_calls("fault");
    return kind;
}

bool is_missing(const char *name) {
    char line[128];
    snprintf(line, sizeof line, "symbol %s", name);
    note_in_calls(line);
    bool missing = kind == MISSING && !strcmp(name, target);
    if (missing)
        note_in_calls("fault");
    return missing;
}
