/* Makes the program of a seed. */
#ifndef GENERATE_H
#define GENERATE_H

#include "abilities.h"

void generate(program *program, long seed, const abilities *can);

/* The program that launches each kernel on each device so that it is compiled. */
void generate_warm_up(program *program, const abilities *can);

/* Whether nothing can run beside a launch: there is one in-order queue, one thread and no callback. */
bool is_sequential(const program *program);

#endif
