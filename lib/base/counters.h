/* SPDX-License-Identifier: MIT */
/* Running totals. They start again from zero in the child of a fork. */
#ifndef FALLOW_BASE_COUNTERS_H
#define FALLOW_BASE_COUNTERS_H

#include <stdint.h>

enum counter {
	COUNTER_FRESH_BYTES,
	COUNTER_RETURNED_BYTES,
	COUNTER_REMAPPED_BYTES,
	COUNTER_PAGER_MOVED_BYTES,
	COUNTER_PAGER_COPIED_BYTES,
	COUNTER_PAGER_POPULATED_BYTES,
	COUNTER_PAGER_FAULTS,
	COUNTER_PAGER_SPARSE_BLOCKS,
	COUNTER_PAGER_YIELDS,
	COUNTER_COUNT,
};

void counter_add(enum counter counter, uint64_t amount);
uint64_t counter_read(enum counter counter);
void counters_reset(void);

#endif
