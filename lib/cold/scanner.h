/* SPDX-License-Identifier: MIT */
/* The scanner goes round the heap. It starts probes, and compresses what outlasts the delay. */
#ifndef FALLOW_COLD_SCANNER_H
#define FALLOW_COLD_SCANNER_H

#include <stdbool.h>
#include <stdint.h>

/* Whether each round ends with the check functions, as it does in the checked build. */
extern _Atomic bool scanner_checks_rounds;

void scanner_init(void);

/* Does a little, unless it is not yet time. Returns when to call it again, by clock_now(). */
uint64_t scanner_step(void);

#endif
