/* SPDX-License-Identifier: MIT */
/* The life of a tract. */
#include "heap/tract.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/dirty.h"
#include "heap/marks.h"
#include "heap/sizing.h"
#include "heap/spares.h"
#include "heap/sweep.h"
#include "numa/policy.h"

#define POISON 0xdb

/* The nursery reuses a tract that is mostly holes. One with hardly any is not worth sweeping. */
#define SPARSE_USABLE (TRACT_SIZE / 4 * 3)
#define HOLED_USABLE (TRACT_SIZE / 32)

static enum tract_fate tract_resting_fate(const struct fallow_heap *heap, enum fallow_space rules)
{
	return heap->options.is_shared && rules != FALLOW_SPACE_READ_ONLY ? TRACT_SHARED :
									    TRACT_EXEMPT;
}

static void tract_set_heap(struct tract *tract, struct fallow_heap *heap)
{
	for (char *at = tract->span.start; at < span_end(tract->span); at += TRACT_SIZE) {
		tract_of(at)->first = tract;
		__atomic_store_n(&tract_of(at)->heap, heap, __ATOMIC_RELAXED);
	}
}

bool tracts_may_be_promoted(const struct fallow_heap *heap)
{
	return policy_target(FALLOW_SPACE_YOUNG, NODE_NONE) ==
	       policy_target(FALLOW_SPACE_OLD, heap->home_node);
}

static struct region *tract_take_region(struct fallow_heap *heap, enum fallow_space space,
					enum fallow_space rules, size_t size)
{
	const enum fallow_space counted = heap->options.is_shared ? FALLOW_SPACE_SHARED : space;
	const enum fallow_space placed =
		rules == FALLOW_SPACE_READ_ONLY && !heap->options.is_shared ? rules : counted;
	const bool at_home = placed == FALLOW_SPACE_OLD || placed == FALLOW_SPACE_NON_MOVABLE;
	const bool is_reusing = heap->reuses_dead_pages && space == FALLOW_SPACE_HUGE;
	const struct region_request request = {
		/* The gap up to the next would stay clean, and keep their dead pages from joining. */
		.size = is_reusing ? align_up(size, TRACT_SIZE) : size,
		.alignment = TRACT_SIZE,
		.space = region_space_of(counted),
		.use = size < region_large_size() && !is_reusing ? REGION_USE_DENSE :
								   REGION_USE_UNKNOWN,
		.target = policy_target(placed, at_home ? heap->home_node : NODE_NONE),
		.prefer_zeroed = !is_reusing,
		.is_short_lived = is_reusing,
	};
	struct region *region;

	fork_notice();
	region = spares_take(heap, &request);
	if (region)
		return region;
	region = region_allocate(&request);
	if (region && atlas_cover(region->span)) {
		region_free(region);
		return NULL;
	}
	return region;
}

struct tract *tract_acquire(struct fallow_heap *heap, enum fallow_space rules, size_t size,
			    enum reach reach)
{
	const enum fallow_space space = size ? FALLOW_SPACE_HUGE : rules;
	const size_t wanted = size ? align_up(size, geometry_page()) : TRACT_SIZE;
	struct region *region = NULL;
	struct tract *tract;

	if (sizing_allows(heap, space, rules, wanted, reach))
		region = tract_take_region(heap, space, rules, wanted);
	if (!region)
		return NULL;

	/* Not as a whole, since another heap's search may be reading whose it is. */
	tract = tract_of(region->span.start);
	tract->span = (struct span){ region->span.start, wanted };
	tract->region = region;
	tract->swept = region->span.start;
	tract->live = 0;
	tract->salt = heap->next_salt++ << TRACT_SHIFT;
	tract->copied = tract->indexed_at = tract->pinned_at = 0;
	tract->rules = rules;
	tract->is_huge = size;
	tract->is_charged = size && rules != FALLOW_SPACE_YOUNG;
	tract->is_sealed = tract->is_tracked = false;
	relaxed_store(&tract->refers_to_shared, false);
	*tract_fate(tract) = tract_resting_fate(heap, rules);
	tract_set_heap(tract, heap);
	list_push_back(&heap->tracts, &tract->link);
	heap->spaces[space].committed += wanted;
	heap->spaces[rules].huge_committed += tract->is_charged ? wanted : 0;
	heap->committed += wanted;
	heap->totals.peak_committed_bytes =
		size_max(heap->totals.peak_committed_bytes, heap->committed);
	return tract;
}

void tract_release(struct tract *tract)
{
	struct fallow_heap *heap = tract->heap;
	struct heap_space *space = &heap->spaces[tract_space(tract)];

	dirty_forget(tract);
	if (tract->is_sealed)
		sys_restore_defaults(tract->span);
	if (settings.stress && !tract->is_huge)
		memset(tract->span.start, POISON,
		       tract->rules == FALLOW_SPACE_YOUNG ?
			       (size_t)(tract->swept - tract->span.start) :
			       TRACT_SIZE);
	/* A young one's pages are left to upkeep, since another is likely to want them at once. */
	if (tract->is_huge && tract->rules != FALLOW_SPACE_YOUNG && !heap->reuses_dead_pages)
		region_return_pages(span_inside(tract->span, geometry_unit()));
	space->committed -= tract->span.size;
	space->used -= tract->live;
	heap->spaces[tract->rules].huge_committed -= tract->is_charged ? tract->span.size : 0;
	heap->committed -= tract->span.size;
	list_remove(&tract->link);
	*tract_fate(tract) = TRACT_EXEMPT;
	tract_set_heap(tract, NULL);
	if (tract_space(tract) == FALLOW_SPACE_YOUNG)
		spares_add(heap, tract->region);
	else
		region_free(tract->region);
}

static void tract_promote(struct tract *tract)
{
	tract->rules = FALLOW_SPACE_OLD;
	if (tract->is_huge)
		return;
	tract->heap->spaces[FALLOW_SPACE_YOUNG].committed -= TRACT_SIZE;
	tract->heap->spaces[FALLOW_SPACE_OLD].committed += TRACT_SIZE;
	region_change_space(tract->region, region_space_of(FALLOW_SPACE_OLD));
}

void tract_clear_marks(const struct tract *tract)
{
	memset(atlas_marks(tract->span.start), 0, TRACT_MARK_WORDS * sizeof(uint64_t));
	if (tract->heap->options.barrier_free)
		memset(atlas_landmarks(tract->span.start), 0, TRACT_LANDMARKS * sizeof(uint16_t));
}

/* What has died or moved must not go on looking alive to a stale pointer. */
static void tract_poison_holes(const struct tract *tract, const char *end)
{
	for (char *at = tract->span.start; at < end;) {
		char *start = marks_find(span_between(at, end), false);

		at = marks_find(span_between(start, end), true);
		memset(start, POISON, (size_t)(at - start));
	}
}

static void tract_queue(struct tract *tract)
{
	struct heap_space *space = &tract->heap->spaces[tract->rules];
	struct tract **queue = tract->usable >= SPARSE_USABLE ? &space->sparse : &space->holed;

	/* Where compaction cannot gather them, the smallest holes are needed too. */
	if (tract->rules == FALLOW_SPACE_OLD && tract->pinned_at != tract->heap->epoch ?
		    tract->usable < HOLED_USABLE :
		    tract->is_huge || TRACT_SIZE - tract->live < HOLED_USABLE / 8)
		return;
	tract->next = *queue;
	*queue = tract;
}

size_t tract_settle(struct tract *tract)
{
	struct marks_census census = { 0 };

	if (*tract_fate(tract) != TRACT_COPY && !tract->is_huge)
		census = marks_count(tract);
	else if (tract->is_huge && marks_test(tract->span.start))
		census.marked = tract->live;
	if (!census.marked) {
		tract_release(tract);
		return 0;
	}
	if (settings.stress && !tract->is_huge)
		tract_poison_holes(tract, tract->rules == FALLOW_SPACE_YOUNG ?
						  tract->swept :
						  span_end(tract->span));
	if (tract->rules == FALLOW_SPACE_YOUNG)
		tract_promote(tract);
	tract->heap->spaces[tract_space(tract)].used += census.marked - tract->live;
	tract->live = census.marked;
	tract->usable = census.usable;
	*tract_fate(tract) = tract_resting_fate(tract->heap, tract->rules);
	tract_queue(tract);
	return census.marked;
}

void tracts_settle_all(struct fallow_heap *heap)
{
	sweep_forget(&heap->spaces[FALLOW_SPACE_OLD]);
	sweep_forget(&heap->spaces[FALLOW_SPACE_NON_MOVABLE]);
	heap_for_each_tract(tract, heap) {
		if (tract->rules != FALLOW_SPACE_READ_ONLY)
			tract_settle(tract);
	}
}

struct tract *tract_of_argument(const struct thread *thread, const void *object,
				const char *function)
{
	struct tract *tract = atlas_find(thread->heap, (uintptr_t)object);

	if (!tract && thread->heap->options.shared_heap)
		tract = atlas_find(thread->heap->options.shared_heap, (uintptr_t)object);
	if (!tract || (uintptr_t)object % WORD)
		message_abort("%s: %p is not an object of this thread's heap", function, object);
	return tract;
}
