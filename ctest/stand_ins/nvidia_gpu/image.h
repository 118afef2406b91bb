/* The stand-in's counter data image, which both of its samplers fill. */
#ifndef STAND_IN_IMAGE_H
#define STAND_IN_IMAGE_H

#include "gpu.h"

/* Like the real one's, the stamps that it gives are on a clock of their own. */
const uint64_t EPOCH = 1700000000000000000u;

/* As on the hardware, each raw counter is in one pass: the time in the first, and all others in the last. */
struct record {
    uint64_t start, end;
    uint64_t time_ns, clock_ns;
    activity done;
    /* How many passes there are, and a bit for each that this holds. */
    uint64_t passes, seen;
};

struct header {
    size_t capacity, completed, populated;
};

/* The real one would give an error, which clpmu would pass on. This way a call out of order fails the test.
 */
inline void require(bool in_order) {
    if (!in_order)
        abort();
}

inline header *header_of(const uint8_t *image) {
    return reinterpret_cast<header *>(const_cast<uint8_t *>(image));
}

inline record *records_of(const uint8_t *image) {
    return reinterpret_cast<record *>(header_of(image) + 1);
}

inline record &record_at(const uint8_t *image, size_t index) {
    require(index < header_of(image)->capacity);
    return records_of(image)[index];
}

inline void add(activity &sum, const activity &more) {
    sum.dispatches += more.dispatches;
    sum.busy_ns += more.busy_ns;
    sum.groups += more.groups;
    sum.held += more.held;
}

/* Ends a sample that ran from `start` to `end`. */
inline void close_sample(record &sample, uint64_t start, uint64_t end, uint64_t pass, uint64_t passes) {
    const uint64_t length = end - start;
    const bool is_last = pass + 1 == passes;
    sample = {start,
              end,
              pass == 0 ? length : 0,
              is_last ? length : 0,
              is_last ? sample.done : activity(),
              passes,
              uint64_t(1) << pass};
}

/* Whether one of the two samplers has the hardware. */
extern bool hardware_is_taken;

/* NVPW can read CUPTI's stream too. A decode leaves `spare_places` samples unended, and gives whether the
 * image is full. */
bool stream_is_running();
bool decode_stream(uint8_t *image, uint64_t until, size_t spare_places);

/* What the real CUPTI says of a configuration. */
size_t passes_of(const uint8_t *configuration, size_t size);

#endif
