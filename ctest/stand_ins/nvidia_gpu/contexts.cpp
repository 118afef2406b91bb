/* The CUDA driver's contexts. Each GPU has only its primary one, and all kernels run in that of the second.
 */
#include "gpu.h"

#include <atomic>
#include <unistd.h>
#include <vector>

namespace {

enum { BUSY_DEVICE = 1, INVALID_CONTEXT = 201 };

struct context {
    std::atomic<int> references;
} primary[2];

thread_local std::vector<context *> stack;

} // namespace

extern "C" {

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    *flags = 0;
    *active = primary[device].references > 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(context **retained, int device) {
    *retained = &primary[device];
    primary[device].references++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    return primary[device].references-- > 0 ? 0 : INVALID_CONTEXT;
}

int cuCtxPushCurrent_v2(context *pushed) {
    stack.push_back(pushed);
    return 0;
}

int cuCtxPopCurrent_v2(context **popped) {
    if (stack.empty())
        return INVALID_CONTEXT;
    *popped = stack.back();
    stack.pop_back();
    return 0;
}

int cuCtxGetCurrent(context **current) {
    *current = stack.empty() ? nullptr : stack.back();
    return 0;
}

int cuCtxGetDevice(int *device) {
    if (stack.empty())
        return INVALID_CONTEXT;
    *device = int(stack.back() - primary);
    return 0;
}

int cuCtxSynchronize() {
    if (stack.empty())
        return INVALID_CONTEXT;
    while (stack.back() == &primary[BUSY_DEVICE] && !is_idle())
        usleep(200);
    return 0;
}
}
