#include "chip.h"

#include "gpu.h"
#include "pm4.h"

#include <pthread.h>

static const addresses CPC_AT = {2, {0xd809, 0xd803}, {0xd006, 0xd004}};
static const addresses CPF_AT = {2, {0xd807, 0xd805}, {0xd00a, 0xd008}};
static const addresses GRBM_AT = {2, {0xd840, 0xd841}, {0xd040, 0xd043}};
/* Only its first register, since all of them are read at one address. */
static const addresses MCVML2_AT = {1, {0xdd4c}, {0xd508}};
static const addresses TA_AT = {2, {0xdac0, 0xdac2}, {0xd2c0, 0xd2c2}};
static const addresses TD_AT = {2, {0xdb00, 0xdb02}, {0xd300, 0xd302}};
static const addresses TCP_AT = {4, {0xdb40, 0xdb42, 0xdb44, 0xdb45}, {0xd340, 0xd342, 0xd344, 0xd346}};
static const addresses L2_AT = {4, {0xdb80, 0xdb82, 0xdb84, 0xdb85}, {0xd380, 0xd382, 0xd384, 0xd386}};
static const addresses GFX12_L2_AT = {4, {0xdb80, 0xdb82, 0xdb84, 0xdb86}, {0xd380, 0xd382, 0xd384, 0xd386}};

#define SPI_COUNTS {0xd181, 0xd183, 0xd185, 0xd187, 0xd189, 0xd18b}
static const addresses SPI_AT = {6, {0xd980, 0xd981, 0xd982, 0xd983, 0xd988, 0xd989}, SPI_COUNTS};
static const addresses GFX12_SPI_AT = {6, {0xd980, 0xd981, 0xd982, 0xd983, 0xd984, 0xd985}, SPI_COUNTS};

#define SQ_COUNTS {0xd1c0, 0xd1c2, 0xd1c4, 0xd1c6, 0xd1c8, 0xd1ca, 0xd1cc, 0xd1ce}
static const addresses SQ_AT = {
    8, {0xd9c0, 0xd9c1, 0xd9c2, 0xd9c3, 0xd9c4, 0xd9c5, 0xd9c6, 0xd9c7}, SQ_COUNTS};
static const addresses GFX11_SQ_AT = {
    8, {0xd9c0, 0xd9c2, 0xd9c4, 0xd9c6, 0xd9c8, 0xd9ca, 0xd9cc, 0xd9ce}, SQ_COUNTS};

static chip the_chip;

static void add_blocks(block *blocks, uint32_t name, uint32_t major) {
    blocks[CPC] = (block){1, EACH_DIE, 0x3ff, &CPC_AT};
    blocks[CPF] = (block){1, EACH_DIE, 0x3ff, &CPF_AT};
    blocks[GRBM] = (block){1, EACH_DIE, 0x3f, &GRBM_AT};
    blocks[SPI] = (block){1, EACH_ENGINE, 0x3ff, major == 12 ? &GFX12_SPI_AT : &SPI_AT};
    blocks[SQ] =
        major < 11 ? (block){1, EACH_ENGINE, 0x1ff, &SQ_AT} : (block){1, EACH_PROCESSOR, 0x1ff, &GFX11_SQ_AT};
    if (major == 9) {
        blocks[SQCS] = blocks[SQ];
        blocks[MCVML2] = (block){1, EACH_DIE, 0xff, &MCVML2_AT};
        blocks[TA] = (block){16, EACH_ENGINE, 0xff, &TA_AT};
        blocks[TD] = (block){16, EACH_ENGINE, 0xff, &TD_AT};
        blocks[TCP] = (block){16, EACH_ENGINE, 0x3ff, &TCP_AT};
        blocks[TCC] = (block){name == 0x908 || name == 0x90a ? 32 : 16, EACH_DIE, 0x3ff, &L2_AT};
        return;
    }
    blocks[GL2C] = (block){32, EACH_DIE, 0x3ff, major == 12 ? &GFX12_L2_AT : &L2_AT};
    blocks[TA] = (block){16, EACH_ENGINE, 0x3ff, &TA_AT};
    if (major == 11)
        blocks[TCP] = (block){16, EACH_ARRAY, 0x3ff, &TCP_AT};
    if (major == 12) {
        blocks[TA] = (block){2, EACH_PROCESSOR, 0x3ff, &TA_AT};
        blocks[TD] = (block){2, EACH_PROCESSOR, 0x3ff, &TD_AT};
        blocks[TCP] = (block){2, EACH_PROCESSOR, 0x3ff, &TCP_AT};
    }
}

static void describe(void) {
    uint32_t name = setting("SIMULATED_CHIP", 0x90a, 16), major = (name >> 12) * 10 + (name >> 8 & 0xf);
    the_chip = (chip){
        .major = major,
        .minor = name >> 4 & 0xf,
        .stepping = name & 0xf,
        .dies = setting("SIMULATED_DIES", 1, 10),
        .engines = major == 9 && name >= 0x90a ? 8 : 4,
        .arrays = major < 10 ? 1 : 2,
        .processors = major < 10 ? 4 : 2,
    };
    if (major >= 9)
        add_blocks(the_chip.blocks, name, major);
}

const chip *simulated_chip(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return &the_chip;
}

static uint32_t arrays_with(const block *of) {
    return of->spread >= EACH_ARRAY ? the_chip.arrays : 1;
}

static uint32_t processors_with(const block *of) {
    return of->spread == EACH_PROCESSOR ? the_chip.processors : 1;
}

uint32_t copies_per_die(const block *of) {
    return of->spread == EACH_DIE ? 1
                                  : the_chip.engines / the_chip.dies * arrays_with(of) * processors_with(of);
}

uint32_t index_of_copy(const block *of, uint32_t instance, uint32_t copy) {
    uint32_t processor = copy % processors_with(of), array = copy / processors_with(of);
    return array / arrays_with(of) << ENGINE_SHIFT | array % arrays_with(of) << ARRAY_SHIFT |
           processor << PROCESSOR_SHIFT | instance;
}
