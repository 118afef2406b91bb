/* Counts calls of the allocator. The program's is the library's too, so this sees all that it allocates. */
#ifndef ALLOCATIONS_H
#define ALLOCATIONS_H

#include <stddef.h>

static __thread long allocations;

#ifdef __SANITIZE_ADDRESS__
/* AddressSanitizer has replaced the allocator, and calls this. */
void __sanitizer_malloc_hook(const volatile void *memory, size_t size) {
    (void)memory, (void)size;
    allocations++;
}
#else
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    allocations++;
    return __libc_realloc(memory, size);
}
#endif

/* How many the calling thread has made. */
static inline long own_allocations(void) {
    return *(volatile long *)&allocations;
}

#endif
