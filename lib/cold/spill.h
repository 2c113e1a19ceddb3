/* SPDX-License-Identifier: MIT */
/* The unnamed file in FALLOW_COLD_DIR. Those of these that return an int give 0 or a negative errno. */
#ifndef FALLOW_COLD_SPILL_H
#define FALLOW_COLD_SPILL_H

#include "cold/pageset.h"

/* The most that is read or written at once. */
static inline size_t spill_segment_size(void)
{
	return 4 * cluster_size();
}

/* Before any page is away. If it fails it warns, and spill_is_willing() stays false. */
void spill_open(void);
void spill_close(void);
void spill_reset_in_child(void);

/* How many of the process's mappings are of its ring. */
int spill_ring_mappings(void);

/* Whether there is a file, and no write has just failed. */
bool spill_is_willing(void);

/* Writes go one at a time, and are of whole pages. */
void spill_start_write(uint64_t offset, struct span pages);
bool spill_is_writing(void);
int spill_finish_write(void);

/* The negative errno of the first write that failed, for the supervisor to take and warn of. */
extern _Atomic int spill_first_error;

/* Points @bytes at the data at @offset, until the next call here. It may read up to @horizon. */
int spill_read(uint64_t offset, uint64_t horizon, struct span *bytes);

/* Gives back the file's blocks, none of which is needed. */
void spill_empty(void);

/* @awaits_write says whether the store has a write to finish. */
void spill_check(bool awaits_write);

#endif
