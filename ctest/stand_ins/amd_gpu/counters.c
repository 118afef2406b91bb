/* The counter registers. A count is of whichever event its select register was last given. */
#include "chip.h"
#include "gpu.h"
#include "pm4.h"

#include <pthread.h>

enum { SQ_WAVES = 4, IDLE_CYCLES = 1000, ALL_STALLED = 1, ONLY_GRBM_RUNS = 2, COPY_BITS = 0xffffff };

typedef struct {
    bool has_run;
    uint64_t wavefronts;
} tally;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t addressed, stall;
static uint32_t events[BLOCKS][MOST_REGISTERS][MOST_INSTANCES];
static bool is_counting;
static tally running, latched;

static uint32_t addressed_instance(const block *of) {
    return addressed & (of->spread == EACH_PROCESSOR ? (1 << PROCESSOR_SHIFT) - 1 : MOST_INSTANCES - 1);
}

static void control(uint32_t value) {
    uint32_t state = value & 0xf;
    stall = setting("SIMULATED_STALL", 0, 10);
    if (state == PERFMON_RESET)
        running = (tally){0};
    is_counting = state == PERFMON_START && stall != ALL_STALLED;
    running.has_run |= is_counting;
    if (value & PERFMON_LATCH || state == PERFMON_RESET)
        latched = running;
}

static void select_event(uint32_t address, uint32_t value) {
    for (uint32_t id = 0; id < BLOCKS; id++) {
        const block *next = &simulated_chip()->blocks[id];
        for (uint32_t slot = 0; next->instances && slot < next->at->registers; slot++)
            for (uint32_t instance = 0; next->at->selects[slot] == address && instance < MOST_INSTANCES;
                 instance++)
                if (addressed & EVERY_INSTANCE || instance == addressed_instance(next))
                    events[id][slot][instance] = value & next->event_mask;
    }
}

void counters_write(uint32_t address, uint32_t value) {
    pthread_mutex_lock(&lock);
    if (address == GRBM_GFX_INDEX)
        addressed = value;
    else if (address == CP_PERFMON_CNTL)
        control(value);
    else
        select_event(address, value);
    pthread_mutex_unlock(&lock);
}

/* The addressed copy's share of its instance's count. A copy that the chip lacks has none. */
static uint64_t count_of(uint32_t die, uint32_t id, uint32_t slot) {
    const block *of = &simulated_chip()->blocks[id];
    uint32_t instance = addressed_instance(of), event = events[id][slot][instance];
    uint64_t total = latched.wavefronts * (id == SQ && event == SQ_WAVES ? 1 : (event + 1) * (instance + 1));
    if (id == GRBM && event == 0 && latched.has_run)
        total += IDLE_CYCLES;
    if (id != GRBM && stall == ONLY_GRBM_RUNS)
        total = 0;
    uint32_t per_die = copies_per_die(of), copies = per_die * simulated_chip()->dies;
    for (uint32_t copy = 0; copy < per_die; copy++)
        if (index_of_copy(of, instance, copy) == (addressed & COPY_BITS))
            return total / copies + (die * per_die + copy < total % copies);
    return 0;
}

static uint32_t read_half(uint32_t die, uint32_t address) {
    for (uint32_t id = 0; id < BLOCKS; id++) {
        const block *next = &simulated_chip()->blocks[id];
        for (uint32_t slot = 0; next->instances && slot < next->at->registers; slot++) {
            uint32_t half = address - next->at->counts[slot];
            if (half < 2)
                return (uint32_t)(count_of(die, id, slot) >> 32 * half);
        }
    }
    return 0;
}

uint32_t counters_read(uint32_t die, uint32_t address) {
    pthread_mutex_lock(&lock);
    uint32_t value = read_half(die, address);
    pthread_mutex_unlock(&lock);
    return value;
}

void counters_add(uint64_t wavefronts) {
    pthread_mutex_lock(&lock);
    running.wavefronts += is_counting ? wavefronts : 0;
    pthread_mutex_unlock(&lock);
}
