/* Assertions, and named cases that CTest runs one at a time. */
#ifndef CHECK_H
#define CHECK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Defines a case. The program runs the one that its first argument names. */
#define CASE(name)                                                                                           \
    static void case_##name(void);                                                                           \
    __attribute__((constructor)) static void add_##name(void) {                                              \
        add_case(#name, case_##name);                                                                        \
    }                                                                                                        \
    static void case_##name(void)

#define CHECK(condition) check_near(!!(condition), 1, 0, #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected) CHECK_NEAR(actual, expected, 0)
#define CHECK_NEAR(actual, expected, tolerance)                                                              \
    check_near((int64_t)(actual), (int64_t)(expected), (int64_t)(tolerance), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_EQ(call, 0)
#define CHECK_TEXT(text, part) check_text(text, part, __FILE__, __LINE__)

void add_case(const char *name, void (*body)(void));
void check_near(int64_t actual, int64_t expected, int64_t tolerance, const char *what, const char *file,
                int line);
void check_text(const char *text, const char *part, const char *file, int line);

/* Ends the case with the status that CTest shows as skipped. */
__attribute__((noreturn)) void skip(const char *reason);

/* The number after the case's name on the command line, or `fallback`. */
long case_argument(int index, long fallback);

#ifdef __cplusplus
}
#endif
#endif
