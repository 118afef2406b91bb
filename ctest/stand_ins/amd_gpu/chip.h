/* The chip that SIMULATED_CHIP names: its size, and where its counter blocks have their registers. */
#ifndef SIMULATED_CHIP_H
#define SIMULATED_CHIP_H

#include <stdint.h>

/* aqlprofile's numbers. */
enum {
    CPC = 0,
    CPF = 1,
    GRBM = 3,
    SPI = 5,
    SQ = 6,
    SQCS = 7,
    TA = 10,
    TCC = 12,
    TCP = 13,
    TD = 14,
    MCVML2 = 19,
    GL2C = 29,
    BLOCKS
};
enum { MOST_INSTANCES = 32, MOST_REGISTERS = 8 };

/* What has a copy of each instance. A processor is a work-group processor. */
typedef enum { EACH_DIE, EACH_ENGINE, EACH_ARRAY, EACH_PROCESSOR } spread;

/* Each of a block's registers has one address for its event, and two in a row for its count. */
typedef struct {
    uint32_t registers, selects[MOST_REGISTERS], counts[MOST_REGISTERS];
} addresses;

typedef struct {
    uint32_t instances;
    spread spread;
    uint32_t event_mask;
    const addresses *at;
} block;

typedef struct {
    uint32_t major, minor, stepping;
    /* Engines over all dies, arrays in an engine, and processors in an array. */
    uint32_t dies, engines, arrays, processors;
    /* One with no instances is missing. */
    block blocks[BLOCKS];
} chip;

const chip *simulated_chip(void);
/* How many copies of each of the block's instances one die has. */
uint32_t copies_per_die(const block *of);
/* The value of GRBM_GFX_INDEX that addresses one of them. */
uint32_t index_of_copy(const block *of, uint32_t instance, uint32_t copy);

#endif
