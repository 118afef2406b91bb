/* The constructs that programs may use. Each can be switched off, to narrow a fault down. */
#ifndef FEATURE_H
#define FEATURE_H

typedef enum {
    QUEUES,
    OUT_OF_ORDER,
    LATE_QUEUES,
    EARLY_RELEASE,
    DEVICES,
    THREADS,
    RACES,
    USER_EVENTS,
    FAILED_EVENTS,
    WAIT_LISTS,
    MARKERS,
    BARRIERS,
    TOUCHING_CALLBACKS,
    LAUNCHING_CALLBACKS,
    LOCKING_CALLBACKS,
    TRANSFERS,
    MAPS,
    NATIVE_KERNELS,
    COMMAND_BUFFERS,
    REFUSALS,
    GROUP_SIZES,
    OFFSETS,
    /* Not a construct: whether the program checks that released objects are freed. */
    DESTRUCTORS,
    FEATURES,
} feature;

typedef unsigned feature_set;
#define FEATURE(name) (1u << (name))

extern const char *const FEATURE_NAMES[FEATURES];

/* All features but those that `names` lists, with commas between them. It may be NULL. */
feature_set features_without(const char *names);

#endif
