/* SPDX-License-Identifier: MIT */
/*
 * Which pages of a heap's old blocks have been written since the last collection. They stand in for the remembered
 * set where there is no write barrier. A collector must take all of a block that is not tracked as written.
 */
#ifndef FALLOW_GC_WRITTEN_H
#define FALLOW_GC_WRITTEN_H

#include "base/kernel/clock.h"
#include "gc/block.h"
#include "uffd/tracker.h"

/* Of the first write to a tracked page. */
#define GC_WRITE_FAULT_COST (2 * MICROSECOND)

struct gc_written {
	struct gc_blocks *blocks;
	struct tracker tracker;
	bool is_impossible;
	unsigned int rest;	/* how many more collections are to leave the blocks untracked */
	unsigned int last_rest; /* the length of the last rest, lessened as tracking goes well */
};

/* Whether the tracker is open and still works. The blocks of one that no longer does cease to be tracked. */
bool gc_written_is_sound(struct gc_written *written);

/* Opens a tracker, unless there is a sound one. Returns whether there is one now. */
bool gc_written_open(struct gc_written *written);

/*
 * Reports each run of written pages in the tracked blocks, of a tracker that is sound. Where the kernel does not
 * answer, or @found returns false, it reports the whole run of blocks, and in the end returns false.
 */
bool gc_written_scan(const struct gc_written *written, bool (*found)(struct span pages, void *data),
		     void *data);

/*
 * Gives a clean start to the tracked blocks, and to those that @wants accepts. It reports what counted as written
 * until then, unless @found is NULL. The program may be running. Returns whether there is a tracker.
 */
bool gc_written_advance(struct gc_written *written, bool (*wants)(const struct gc_block *block),
			bool (*found)(struct span pages, void *data), void *data);

/* Tracks the blocks that @wants accepts from a clean start, and no others. Returns whether there is a tracker. */
bool gc_written_track(struct gc_written *written, bool (*wants)(const struct gc_block *block));

/* Stops tracking one block, with a tracker that is sound; or all of them; or all, and closes the tracker. */
void gc_written_forget(const struct gc_written *written, struct gc_block *block);
void gc_written_forget_all(struct gc_written *written);
void gc_written_close(struct gc_written *written);

/* Tracking has cost more than it saved: sets a @rest that is twice as long as the last, and @least more. */
void gc_written_back_off(struct gc_written *written, unsigned int least);

void gc_written_check(const struct gc_written *written);

#endif
