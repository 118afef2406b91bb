/* Where the stand-in is preloaded, starting one of libclpmu's threads can fail too. */
#include "faults.h"

#include <cstring>
#include <dlfcn.h>
#include <pthread.h>

extern "C" int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                              void *argument) noexcept {
    Dl_info owner;
    if (dladdr(reinterpret_cast<void *>(routine), &owner) && strstr(owner.dli_fname, "libclpmu.so")) {
        ENTER(int);
    }
    static const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
    return real(thread, attributes, routine, argument);
}
