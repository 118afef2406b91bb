#include "feature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const FEATURE_NAMES[FEATURES] = {
    [QUEUES] = "queues",
    [OUT_OF_ORDER] = "out-of-order",
    [LATE_QUEUES] = "late-queues",
    [EARLY_RELEASE] = "early-release",
    [DEVICES] = "devices",
    [THREADS] = "threads",
    [RACES] = "races",
    [USER_EVENTS] = "user-events",
    [FAILED_EVENTS] = "failed-events",
    [WAIT_LISTS] = "wait-lists",
    [MARKERS] = "markers",
    [BARRIERS] = "barriers",
    [TOUCHING_CALLBACKS] = "touching-callbacks",
    [LAUNCHING_CALLBACKS] = "launching-callbacks",
    [LOCKING_CALLBACKS] = "locking-callbacks",
    [TRANSFERS] = "transfers",
    [MAPS] = "maps",
    [NATIVE_KERNELS] = "native-kernels",
    [COMMAND_BUFFERS] = "command-buffers",
    [REFUSALS] = "refusals",
    [GROUP_SIZES] = "group-sizes",
    [OFFSETS] = "offsets",
    [DESTRUCTORS] = "destructors",
};

static feature named(const char *name, size_t length) {
    for (feature which = 0; which < FEATURES; which++)
        if (strlen(FEATURE_NAMES[which]) == length && strncmp(FEATURE_NAMES[which], name, length) == 0)
            return which;
    fprintf(stderr, "no feature is called %.*s\n", (int)length, name);
    exit(2);
}

feature_set features_without(const char *names) {
    feature_set features = FEATURE(FEATURES) - 1;
    while (names && *names) {
        size_t length = strcspn(names, ",");
        features &= ~FEATURE(named(names, length));
        names += length + (names[length] == ',');
    }
    return features;
}
