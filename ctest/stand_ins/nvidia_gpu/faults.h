/* Makes chosen calls of the stand-in fail.
 *
 * STAND_IN_FAIL is a list, with `;` between its entries, of PROGRAM FUNCTION EFFECT LAUNCHES SKIP TIMES: in
 * PROGRAM, once the sampler has seen LAUNCHES kernels, let SKIP calls of FUNCTION pass, and give the next
 * TIMES (-1: all) the EFFECT. That is an error code or a word for a false answer, which each function
 * explains.
 *
 * The file that STAND_IN_LOG names gets PROGRAM FUNCTION for a function's first calls, and PROGRAM struck
 * FUNCTION for a fault's first. The file `recovered` appears when a run that began after the last fault has
 * counted a kernel that was held. */
#ifndef STAND_IN_FAULTS_H
#define STAND_IN_FAULTS_H

#include <cstddef>
#include <string>

struct effect {
    int code;
    std::string word;

    bool operator==(const char *name) const {
        return word == name;
    }
    /* A size or a count after zero, half, twice or huge. */
    size_t bend(size_t truth) const;
};

/* Notes a call. A fault that waits for launches passes over calls about `idle` samples. */
effect strike(const char *function, bool idle = false);
void note_launch();
void note_start();
void note_counted();

/* Opens a function of the stand-in: returns the chosen error code, or else defines `lie`. */
#define ENTER(result) ENTER_UNLESS_IDLE(result, false)
#define ENTER_UNLESS_IDLE(result, idle)                                                                      \
    const effect lie = strike(__func__, idle);                                                               \
    if (lie.code)                                                                                            \
    return static_cast<result>(lie.code)

#endif
