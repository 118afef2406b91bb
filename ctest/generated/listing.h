/* A program as text, for people. */
#ifndef LISTING_H
#define LISTING_H

#include "program.h"

void print_listing(const program *program);

#endif
