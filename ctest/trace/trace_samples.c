/* What a CPU trace holds. */
#include "tracing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LARGE = 4 << 20, MOST_RANGES = 1024, MOST_ITEMS = 1 << 20 };

typedef struct {
    int count;
    uint64_t start[MOST_RANGES], end[MOST_RANGES];
} ranges;

static void find_code(ranges *code) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    char line[4096], access[5];
    unsigned long start, end;
    for (code->count = 0; fgets(line, sizeof line, maps) && code->count < MOST_RANGES;)
        if (sscanf(line, "%lx-%lx %4s", &start, &end, access) == 3 && access[2] == 'x') {
            code->start[code->count] = start;
            code->end[code->count++] = end;
        }
    fclose(maps);
}

static int holds(const ranges *code, uint64_t address) {
    for (int i = 0; i < code->count; i++)
        if (code->start[i] <= address && address < code->end[i])
            return 1;
    return 0;
}

/* A hot loop. Its code is the executable memory that appeared when it was compiled. */
typedef struct {
    const rig *rig;
    const char *name;
    cl_kernel kernel;
    size_t items;
    ranges before, after;
    uint64_t start_ns, end_ns;
} loop;

static void enqueue_loop(const loop *loop) {
    size_t group = 64;
    CHECK_OK(
        clEnqueueNDRangeKernel(loop->rig->queue, loop->kernel, 1, NULL, &loop->items, &group, 0, NULL, NULL));
}

static clock_t run_loop(const loop *loop) {
    clock_t start = clock();
    enqueue_loop(loop);
    CHECK_OK(clFinish(loop->rig->queue));
    return clock() - start;
}

/* rusticl compiles a kernel at every launch and frees the code after it, so the code must be found while
 * it runs. The next kernel may get the same addresses, and is told apart by its time. */
static void launch(loop *loop) {
    if (!platform_is(loop->rig, "rusticl")) {
        enqueue_loop(loop);
        return;
    }
    CHECK_OK(clFinish(loop->rig->queue));
    find_code(&loop->before);
    loop->after.count = 0;
    loop->start_ns = now_ns();
    cl_event done;
    enqueue_loop(loop);
    CHECK_OK(clEnqueueMarkerWithWaitList(loop->rig->queue, 0, NULL, &done));
    CHECK_OK(clFlush(loop->rig->queue));
    for (ranges now; event_status(done) > CL_COMPLETE; usleep(1000)) {
        find_code(&now);
        for (int i = 0; i < now.count && loop->after.count < MOST_RANGES; i++)
            if (!holds(&loop->after, now.start[i]) || !holds(&loop->after, now.end[i] - 1)) {
                loop->after.start[loop->after.count] = now.start[i];
                loop->after.end[loop->after.count++] = now.end[i];
            }
    }
    loop->end_ns = now_ns();
}

static loop *new_loop(const rig *rig, const char *name) {
    char source[512];
    snprintf(source, sizeof source,
             "kernel void %s(global float *out, uint rounds) {\n"
             "    float x = get_global_id(0);\n"
             "    for (uint i = 0; i < rounds; i++) x = x * 0.999f + %d.0f;\n"
             "    out[get_global_id(0)] = x;\n"
             "}\n",
             name, name[0]);
    loop *loop = calloc(1, sizeof *loop);
    loop->rig = rig;
    loop->name = name;
    loop->end_ns = UINT64_MAX;
    /* Intel's runtime makes the code in the build, and the others at the first launch. */
    if (platform_is(rig, "Intel"))
        find_code(&loop->before);
    loop->kernel = new_kernel(build_program(rig, source, ""), name);
    cl_mem out = new_buffer(rig, 0, MOST_ITEMS * sizeof(float));
    /* llvmpipe ends any loop after 65535 rounds. */
    cl_uint rounds = platform_is(rig, "Oclgrind") ? 20 : 60000;
    CHECK_OK(clSetKernelArg(loop->kernel, 0, sizeof out, &out));
    CHECK_OK(clSetKernelArg(loop->kernel, 1, sizeof rounds, &rounds));
    if (!platform_is(rig, "Intel"))
        find_code(&loop->before);
    /* Compiles it, and then grows it until it takes 60 ms of CPU time, whatever the runtime. */
    loop->items = 256;
    run_loop(loop);
    while (run_loop(loop) < CLOCKS_PER_SEC * 60 / 1000 && loop->items < MOST_ITEMS)
        loop->items *= 2;
    find_code(&loop->after);
    return loop;
}

static int is_inside(const loop *loop, clpmu_cpu_trace_sample sample) {
    uint64_t address = sample.address;
    if (sample.time_ns < loop->start_ns || sample.time_ns > loop->end_ns)
        return 0;
    /* PoCL's kernels are libraries, so the symbol can be checked too. */
    Dl_info found;
    if (dladdr((void *)address, &found) && !(found.dli_sname && strstr(found.dli_sname, loop->name)))
        return 0;
    return holds(&loop->after, address) && !holds(&loop->before, address);
}

typedef struct {
    clpmu_cpu_trace_header header;
    clpmu_cpu_trace_sample samples[];
} trace;

/* Reads the trace, and checks what must hold of every one. */
static trace *read_trace(const tracer *tracer) {
    CHECK_OK(clFinish(tracer->rig->queue));
    cl_uint size = trace_info(tracer, CL_THREAD_TRACE_BUFFERS_SIZE);
    trace *trace = malloc(size);
    CHECK_OK(clEnqueueReadBuffer(tracer->rig->queue, tracer->buffer, CL_TRUE, 0, size, trace, 0, NULL, NULL));
    clpmu_cpu_trace_header header;
    clpmu_cpu_trace_sample sample;
    CHECK_OK(clpmu_cpu_trace_read_header(trace, size, &header));
    CHECK_EQ(clpmu_cpu_trace_read_header(trace, size - 1, &header), CLPMU_ERROR_INVALID);
    CHECK_EQ(size, 64 + 24 * header.sample_count);
    uint64_t previous = header.start_ns;
    for (size_t i = 0; i < header.sample_count; i++) {
        CHECK_OK(clpmu_cpu_trace_read_sample(trace, size, i, &sample));
        CHECK(!memcmp(&sample, &trace->samples[i], sizeof sample));
        CHECK(previous <= sample.time_ns && sample.time_ns <= header.end_ns);
        CHECK(header.scope == CLPMU_SCOPE_PROCESS || sample.thread != (uint32_t)getpid());
        previous = sample.time_ns;
    }
    CHECK_EQ(clpmu_cpu_trace_read_sample(trace, size, header.sample_count, &sample), CLPMU_ERROR_INVALID);
    CHECK_EQ(trace_info(tracer, CL_THREAD_TRACE_BUFFERS_FILLED), header.dropped > 0);
    return trace;
}

static trace *trace_of(const tracer *tracer, const loop *loop) {
    CHECK_OK(command(tracer, BEGIN));
    enqueue_loop(loop);
    CHECK_OK(command(tracer, END));
    return read_trace(tracer);
}

static uint64_t count_inside(const trace *trace, const loop *loop) {
    uint64_t count = 0;
    for (size_t i = 0; i < trace->header.sample_count; i++)
        count += is_inside(loop, trace->samples[i]);
    return count;
}

static rig open_compiling_rig(cl_command_queue_properties properties) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, properties);
    if (platform_is(&rig, "Oclgrind"))
        skip("Oclgrind interprets kernels, so they have no code");
    return rig;
}

static void check_hot_loop(cl_command_queue_properties properties, int unprivileged) {
    rig rig = open_compiling_rig(properties);
    loop *noise = new_loop(&rig, "noise"), *hot = new_loop(&rig, "hot");
    if (unprivileged)
        drop_privileges();
    tracer tracer = new_tracer(&rig, LARGE);
    CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_USER_DATA, 77));
    launch(noise);
    CHECK_OK(command(&tracer, BEGIN));
    launch(hot);
    CHECK_OK(command(&tracer, END));
    launch(noise);
    trace *trace = read_trace(&tracer);
    uint64_t count = trace->header.sample_count, inside = count_inside(trace, hot);
    printf("%lu of %lu samples are in the kernel\n", inside, count);
    CHECK(count >= 50 && inside * 10 >= count * 9);
    CHECK_EQ(count_inside(trace, noise), 0);
    CHECK_EQ(trace->header.flags, 0);
    CHECK_EQ(trace->header.scope, platform_is(&rig, "Intel") ? CLPMU_SCOPE_PROCESS : CLPMU_SCOPE_WORKERS);
    CHECK_EQ(trace->header.user_data, 77);
}

CASE(hot_loop_holds_the_samples) {
    check_hot_loop(0, 0);
}

CASE(out_of_order_queue) {
    check_hot_loop(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0);
}

CASE(needs_no_privileges) {
    check_hot_loop(0, 1);
}

CASE(pause_leaves_a_kernel_out) {
    rig rig = open_compiling_rig(0);
    loop *first = new_loop(&rig, "first"), *hidden = new_loop(&rig, "hidden"), *last = new_loop(&rig, "last");
    tracer tracer = new_tracer(&rig, LARGE);
    CHECK_OK(command(&tracer, BEGIN));
    launch(first);
    CHECK_OK(command(&tracer, PAUSE));
    launch(hidden);
    CHECK_OK(command(&tracer, RESUME));
    launch(last);
    CHECK_OK(command(&tracer, END));
    trace *trace = read_trace(&tracer);
    CHECK(count_inside(trace, first) >= 50 && count_inside(trace, last) >= 50);
    CHECK_EQ(count_inside(trace, hidden), 0);
    CHECK((count_inside(trace, first) + count_inside(trace, last)) * 10 >= trace->header.sample_count * 9);
}

CASE(truncation_is_flagged_and_keeps_the_chosen_end) {
    rig rig = open_compiling_rig(0);
    loop *loops[] = {new_loop(&rig, "first"), new_loop(&rig, "last")};
    tracer tracer = new_tracer(&rig, 64 + 20 * 24 + 23);
    for (int wrapped = 1; wrapped >= 0; wrapped--) {
        CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_IS_WRAPPED, wrapped));
        CHECK_OK(command(&tracer, BEGIN));
        launch(loops[0]);
        launch(loops[1]);
        CHECK_OK(command(&tracer, END));
        trace *trace = read_trace(&tracer);
        CHECK_EQ(trace->header.flags, CLPMU_CPU_TRACE_TRUNCATED | (wrapped ? CLPMU_CPU_TRACE_WRAPPED : 0));
        CHECK_EQ(trace->header.sample_count, 20);
        CHECK(trace->header.dropped >= 80 && count_inside(trace, loops[wrapped]) >= 10);
    }
}

/* The rings hold 1638 samples each, so they must be emptied on the way. */
CASE(a_long_trace_accounts_for_the_cpu_time) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    loop *hot = new_loop(&rig, "hot");
    tracer tracer = new_tracer(&rig, LARGE);
    CHECK_OK(command(&tracer, BEGIN));
    clock_t start = clock();
    while (clock() - start < 3 * CLOCKS_PER_SEC / 2) {
        enqueue_loop(hot);
        CHECK_OK(clFinish(rig.queue));
    }
    int64_t expected = (clock() - start) / 250;
    CHECK_OK(command(&tracer, END));
    trace *trace = read_trace(&tracer);
    printf("%lu samples, where the CPU time gives %ld\n", trace->header.sample_count, expected);
    CHECK_EQ(trace->header.flags, 0);
    CHECK_NEAR(trace->header.sample_count, expected, expected / 4);
}

CASE(the_period_can_be_set) {
    rig rig = open_compiling_rig(0);
    loop *hot = new_loop(&rig, "hot");
    tracer tracer = new_tracer(&rig, LARGE);
    uint64_t usual = trace_of(&tracer, hot)->header.sample_count;
    CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_PERIOD_CLPMU, 2500000));
    trace *sparse = trace_of(&tracer, hot);
    CHECK_EQ(sparse->header.period_ns, 2500000);
    CHECK(sparse->header.sample_count > 0 && sparse->header.sample_count * 4 < usual);
}

CASE(an_early_release_is_safe_and_nothing_is_left) {
    rig rig = open_compiling_rig(0);
    loop *hot = new_loop(&rig, "hot");
    int threads = count_threads(), descriptors = count_descriptors();
    tracer ended = new_tracer(&rig, LARGE), running = new_tracer(&rig, LARGE);
    cl_event hold = new_user_event(&rig);
    CHECK_OK(clEnqueueThreadTraceCommandAMD(rig.queue, ended.handle, BEGIN, 1, &hold, NULL));
    CHECK_OK(command(&running, BEGIN));
    enqueue_loop(hot);
    CHECK_OK(command(&ended, END));
    CHECK_OK(clReleaseThreadTraceAMD(ended.handle));
    CHECK_OK(clReleaseThreadTraceAMD(running.handle));
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    clpmu_cpu_trace_header header;
    CHECK_OK(clEnqueueReadBuffer(rig.queue, ended.buffer, CL_TRUE, 0, sizeof header, &header, 0, NULL, NULL));
    CHECK(header.magic == CLPMU_CPU_TRACE_MAGIC && header.sample_count >= 50);
    for (int wait = 0; wait < 500 && count_threads() > threads; wait++)
        usleep(10000);
    CHECK_EQ(count_threads(), threads);
    CHECK_EQ(count_descriptors(), descriptors);
}
