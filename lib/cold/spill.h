/* SPDX-License-Identifier: MIT */
/*
 * The unnamed files in FALLOW_COLD_DIR. Those of these that return an int give a negative errno on failure.
 *
 * A child gets each file that its pages are in, for reading only. The file is then *frozen*: neither process
 * writes to it again, so the child cannot see what its parent stores later.
 */
#ifndef FALLOW_COLD_SPILL_H
#define FALLOW_COLD_SPILL_H

#include "cold/pageset.h"

#define SPILL_FILES_MAX 32

/* The most that is read or written at once. */
static inline size_t spill_segment_size(void)
{
	return 4 * cluster_size();
}

/* Before any page is away. If it fails it warns, and spill_choose() finds no file. */
void spill_open(void);
void spill_close(void);
void spill_reset_in_child(void);

/* How many of the process's mappings are of its ring. */
int spill_ring_mappings(void);

/* The number of a file for private segments, or for others; or -1 if there is none, or a write has just failed. */
int spill_choose(bool is_private);

/* Writes go one at a time, and are of whole pages. Each counts as a segment of its file, until spill_drop(). */
void spill_start_write(int file, uint64_t offset, struct span pages);
void spill_drop(int file);
bool spill_is_writing(void);
int spill_finish_write(void);

/* The negative errno of the first write that failed, for the supervisor to take and warn of. */
extern _Atomic int spill_first_error;

/* Points @bytes at the data at @offset, until the next call here. It may read up to @horizon. */
int spill_read(int file, uint64_t offset, uint64_t horizon, struct span *bytes);

/* Whether there are so many frozen files that the entries of this one should be stored again. */
bool spill_wants_emptying(int file);

bool spill_is_inherited(int file);

/*
 * Before a fork: freezes the files that the child needs, and keeps them open until spill_end_fork(). @fds receives
 * theirs, and -1 for the others. False if one cannot be given.
 */
bool spill_begin_fork(int fds[SPILL_FILES_MAX]);
void spill_end_fork(void);

/* In the child: takes its own copies of those fds. The second counts a segment that it has inherited. */
void spill_inherit(const int fds[SPILL_FILES_MAX]);
void spill_claim(int file);

/* @awaits_write says whether the store has a write to finish. */
void spill_check(bool awaits_write);

#endif
