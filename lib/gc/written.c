/* SPDX-License-Identifier: MIT */
/* Neighbouring blocks are tracked as one run, since a boundary inside a huge page breaks it up. */
#include "gc/written.h"

#include <errno.h>

/* Each run is a mapping, and splits another. */
#define RUNS_MAX 4096
#define REST_MAX 64

/* Which blocks belong in a run. */
struct run_filter {
	bool is_tracked;
	bool (*wants)(const struct gc_block *block); /* NULL if @is_wanted does not matter */
	bool is_wanted;
};

static const struct run_filter tracked = { .is_tracked = true };

static bool gc_written_accepts(struct run_filter filter, const struct gc_block *block)
{
	return block && block->is_tracked == filter.is_tracked &&
	       (!filter.wants || filter.wants(block) == filter.is_wanted);
}

/* The run that begins with @block, or an empty span if none does. */
static struct span gc_written_run_from(const struct gc_block *block, struct run_filter filter)
{
	const struct gc_blocks *blocks = block->owner;
	struct span run = { block->span.start, 0 };

	if (gc_written_accepts(filter, gc_block_find(blocks, (uintptr_t)run.start - 1)))
		return run;
	for (; gc_written_accepts(filter, block);
	     block = gc_block_find(blocks, (uintptr_t)span_end(run)))
		run.size += block->span.size;
	return run;
}

static void gc_written_label(struct span run, bool is_tracked)
{
	for (char *at = run.start; at < span_end(run); at = span_end(gc_block_of(at)->span))
		gc_block_of(at)->is_tracked = is_tracked;
}

bool gc_written_is_sound(struct gc_written *written)
{
	if (written->tracker.is_open && !tracker_is_sound(&written->tracker)) {
		gc_for_each_block(block, written->blocks)
			block->is_tracked = false;
		tracker_close(&written->tracker);
	}
	return written->tracker.is_open;
}

bool gc_written_scan(const struct gc_written *written, bool (*found)(struct span pages, void *data),
		     void *data)
{
	bool is_exact = true;

	ASSERT(written->tracker.is_open);
	gc_for_each_block(block, written->blocks) {
		const struct span run = gc_written_run_from(block, tracked);

		if (run.size && tracker_scan(&written->tracker, run, TRACKER_LOOK, found, data)) {
			found(run, data);
			is_exact = false;
		}
	}
	return is_exact;
}

static void gc_written_remove_runs(struct gc_written *written, struct run_filter filter)
{
	if (!gc_written_is_sound(written))
		return;
	gc_for_each_block(block, written->blocks) {
		const struct span run = gc_written_run_from(block, filter);

		if (run.size)
			tracker_remove(&written->tracker, run);
		gc_written_label(run, false);
	}
}

bool gc_written_open(struct gc_written *written)
{
	if (!gc_written_is_sound(written) && !written->is_impossible)
		written->is_impossible = tracker_open(&written->tracker) == -EOPNOTSUPP;
	return written->tracker.is_open;
}

/* Should any call here fail, pages only go on counting as written. */
bool gc_written_advance(struct gc_written *written, bool (*wants)(const struct gc_block *block),
			bool (*found)(struct span pages, void *data), void *data)
{
	size_t runs = 0;

	if (!gc_written_open(written))
		return false;
	gc_for_each_block(block, written->blocks) {
		const struct span run = gc_written_run_from(block, tracked);

		if (!run.size)
			continue;
		runs++;
		if (!found)
			tracker_arm(&written->tracker, run);
		else if (tracker_scan(&written->tracker, run, TRACKER_REARM, found, data))
			found(run, data);
	}
	gc_for_each_block(block, written->blocks) {
		const struct span run =
			gc_written_run_from(block, (struct run_filter){ false, wants, true });

		if (run.size && found)
			found(run, data);
		if (run.size && runs++ < RUNS_MAX && !tracker_add(&written->tracker, run))
			gc_written_label(run, true);
	}
	return true;
}

bool gc_written_track(struct gc_written *written, bool (*wants)(const struct gc_block *block))
{
	gc_written_remove_runs(written, (struct run_filter){ true, wants, false });
	return gc_written_advance(written, wants, NULL, NULL);
}

void gc_written_forget(const struct gc_written *written, struct gc_block *block)
{
	ASSERT(block->owner == written->blocks);
	if (block->is_tracked)
		tracker_remove(&written->tracker, block->span);
	block->is_tracked = false;
}

void gc_written_forget_all(struct gc_written *written)
{
	gc_written_remove_runs(written, tracked);
}

/* Closing alone would not do: a child's copy of the file descriptor would keep the blocks registered. */
void gc_written_close(struct gc_written *written)
{
	gc_written_forget_all(written);
	tracker_close(&written->tracker);
}

void gc_written_back_off(struct gc_written *written, unsigned int least)
{
	written->rest = written->last_rest =
		(unsigned int)size_min((size_t)2 * written->last_rest + least, REST_MAX);
}

void gc_written_check(const struct gc_written *written)
{
	REQUIRE(written->rest <= REST_MAX && !(written->is_impossible && written->tracker.is_open));
	gc_for_each_block(block, written->blocks)
		REQUIRE(!block->is_tracked ||
			(written->tracker.is_open && !gc_block_is_immortal(block)));
}
