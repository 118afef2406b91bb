/* Which call of a vendor's library goes wrong.
 *
 * FAULT  "NAME KIND FIRST LAST": those calls of NAME, counted from 1. KIND is a name from the list below
 * CALLS  a file that gets a line for each call, each look-up ("symbol NAME") and each fault ("fault")
 */
#ifndef FAULT_H
#define FAULT_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    WORKS,
    /* The library's general error. */
    FAILS,
    /* Its code for a lack of resources. */
    EXHAUSTED,
    /* Success, with the work left undone or half done. */
    SHORT,
    /* There is no such function. */
    MISSING,
} fault;

fault fault_of_call(const char *name);
bool is_missing(const char *name);
void note_in_calls(const char *line);

#ifdef __cplusplus
}
#endif
#endif
