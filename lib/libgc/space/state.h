/* SPDX-License-Identifier: MIT */
/* What the conservative space's files share. Its lock guards all of their state. */
#ifndef FALLOW_LIBGC_SPACE_STATE_H
#define FALLOW_LIBGC_SPACE_STATE_H

#include "gc/cycle.h"
#include "gc/pacer.h"
#include "gc/world.h"
#include "gc/written.h"
#include "libgc/space/cell.h"

struct cells {
	struct gc_blocks blocks;
	struct gc_pacer pacer;
	struct gc_written written;
	struct gc_world world; /* its lock is the space's */
	struct gc_cycle cycle;
	struct gc_tracer *tracer; /* the collecting thread's */
	bool is_collecting; /* which begins before the cycle does, while the client may still allocate */

	/* Writes are tracked and the marks tell old cells from young, so the next collection may be a young one. */
	bool may_be_young;

	bool is_premarking; /* see premark.h */
	bool has_given_up;  /* the try under way */
	enum fallow_collection premarked_kind;

	/* What callbacks have done to marks while a collection was marking. */
	_Atomic bool client_reads_marks, client_changes_marks;

	const struct cells_client *client;
	struct cells_policy policy; /* as of the last collection */
	struct cells_stats stats;
	_Atomic uint64_t recycled; /* bytes ever freed onto threads' lists, to be allocated again */
	struct cell_kind kinds[CELL_KINDS_MAX];
	size_t kind_count;
};

extern struct cells cells;

#define cells_assert_locked() lock_assert_held(&cells.world.lock)

/* Between two tries, marks are incomplete. The program is then told that every cell is marked. */
static inline bool cells_hide_marks(void)
{
	return cells.is_premarking && (cells.cycle.phase == GC_PHASE_IDLE || cells.has_given_up);
}

/* An amount of cells. */
struct cell_bytes {
	size_t bytes;
	size_t scanned; /* of those, what may be pointers */
};

struct finalizer_counts {
	size_t dead;
	size_t due; /* of those. The rest wait for other finalizers. */
};

/* What a sweep has found. */
struct cell_counts {
	size_t live;
	size_t scanned;	  /* of that, what may be pointers */
	size_t trackable; /* of that, what is in blocks worth tracking */
};

#endif
