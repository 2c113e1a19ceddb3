/* SPDX-License-Identifier: MIT */
/* Running totals. They start again from zero in the child of a fork. */
#ifndef FALLOW_BASE_COUNTERS_H
#define FALLOW_BASE_COUNTERS_H

#include <fallow/stats.h>

#include "base/threads/atomic.h"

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
	COUNTER_PAGER_WASTED_BYTES,
	COUNTER_PAGER_FAULT_NS,
	COUNTER_PAGER_LONGEST_FAULT_NS,
	COUNTER_YOUNG_COLLECTIONS,
	COUNTER_OLD_COLLECTIONS,
	COUNTER_FULL_COLLECTIONS,
	COUNTER_PAUSE_NS,
	COUNTER_LONGEST_PAUSE_NS,
	COUNTER_COLD_BYTES,
	COUNTER_COLD_STORED_BYTES,
	COUNTER_COLD_FILE_BYTES,
	COUNTER_COLD_PROBED_BYTES,
	COUNTER_COLD_EVICTED_BYTES,
	COUNTER_COLD_RESTORED_BYTES,
	COUNTER_COLD_FAULTS,
	COUNTER_COLD_LOST_NS,
	COUNTER_COLD_PAUSES,
	COUNTER_RECYCLED_BYTES,
	COUNTER_PAUSES, /* the first bucket of the histogram */
	COUNTER_COUNT = COUNTER_PAUSES + FALLOW_PAUSE_BUCKETS,
};

struct counters {
	_Atomic uint64_t values[COUNTER_COUNT];
};

extern struct counters counters;

static inline void counter_add(enum counter counter, uint64_t amount)
{
	relaxed_add(&counters.values[counter], amount);
}

static inline void counter_subtract(enum counter counter, uint64_t amount)
{
	relaxed_sub(&counters.values[counter], amount);
}

/* For a counter that holds a maximum. */
static inline void counter_raise(enum counter counter, uint64_t value)
{
	relaxed_raise(&counters.values[counter], value);
}

static inline uint64_t counter_read(enum counter counter)
{
	return relaxed_load(&counters.values[counter]);
}

void counters_reset(void);

/* Sets the fields of @stats that are counters. */
void counters_export(const struct counters *from, struct fallow_stats *stats);

#endif
