/* SPDX-License-Identifier: MIT */
/*
 * Each first write to a tracked page is a fault, so allocation and tracking keep apart. Full tracts
 * are tracked and closed. The old cells in any other are all scanned again.
 */
#include "heap/cells/written.h"

#include "base/kernel/geometry.h"
#include "base/settings.h"
#include "heap/cells/mark.h"
#include "heap/dirty.h"

#define ROOM_SHARE 8

/* Each is a mapping, and splits another. */
#define RUNS_MAX 4096

bool written_is_worth_tracking(const struct tract *tract)
{
	const struct plot *plot = plot_of(tract);
	const size_t room = plot->holes + bits_count(plot->free) * LEAF_SIZE;

	return plot->scanned && (room <= TRACT_SIZE / ROOM_SHARE || settings.stress);
}

static bool written_found(struct span pages, void *count)
{
	*(size_t *)count += pages.size / geometry_page();
	mark_rescan_pages(pages);
	return true;
}

size_t written_rescan(void)
{
	size_t count = 0;

	heap_for_each_tract(tract, cells.heap) {
		const struct span run = dirty_run_from(tract, dirty_is_tracked);
		const struct plot *plot = plot_of(tract);

		if (run.size && tracker_scan(&cells.heap->tracker, run, written_found, &count))
			written_found(run, &count);
		mark_rescan_blocks(plot,
				   tract->is_tracked ? plot->aged & plot->opaque : plot->aged);
	}
	return count;
}

static void written_set(struct span run, bool is_tracked)
{
	for (char *at = run.start; at < span_end(run); at = span_end(tract_of(at)->span))
		tract_of(at)->is_tracked = is_tracked;
}

static void written_stop(bool (*belongs)(const struct tract *tract))
{
	heap_for_each_tract(tract, cells.heap) {
		const struct span run = dirty_run_from(tract, belongs);

		if (run.size)
			tracker_remove(&cells.heap->tracker, run);
		written_set(run, false);
	}
}

static bool written_is_tracked_in_vain(const struct tract *tract)
{
	return tract->is_tracked && !written_is_worth_tracking(tract);
}

static bool written_is_to_be_tracked(const struct tract *tract)
{
	return !tract->is_tracked && written_is_worth_tracking(tract);
}

bool written_track(bool wanted)
{
	struct fallow_heap *heap = cells.heap;
	size_t runs = 0;

	if (dirty_check_tracker(heap))
		written_stop(wanted ? written_is_tracked_in_vain : dirty_is_tracked);
	if (!wanted || !dirty_open_tracker(heap))
		return false;
	/* Should this fail, pages only go on counting as written. */
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract, dirty_is_tracked);

		runs += run.size != 0;
		if (run.size)
			tracker_arm(&heap->tracker, run);
	}
	/* By runs, since a boundary inside a huge page breaks it up. */
	heap_for_each_tract(tract, heap) {
		const struct span run = dirty_run_from(tract, written_is_to_be_tracked);

		if (run.size && runs++ < RUNS_MAX && !tracker_add(&heap->tracker, run))
			written_set(run, true);
	}
	return true;
}
