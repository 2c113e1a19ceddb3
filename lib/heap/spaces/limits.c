/* SPDX-License-Identifier: MIT */
/* Holds a heap to the embedder's limits and the cgroup's, and lets it overshoot them to report an error. */
#include "heap/spaces/limits.h"

#include "base/settings.h"
#include "region/reclaim.h"
#include "region/region.h"

/* The shortest that costs the heap suite at most a twentieth of its time. */
#define PAUSE_GOAL (30 * MILLISECOND)

/* Side metadata, pages populated ahead and the like, which a heap leaves room for if it can. */
#define OVERHEAD_SHARE 24
#define OVERHEAD_FIXED (4 * MIB)

/* For a heap that has no limit. */
#define GROWTH_FACTOR 2

/* Of the limit, for a compaction to copy into. */
#define RESERVE_SHARE 64

static size_t limits_raised(const struct fallow_heap *heap, size_t limit)
{
	const size_t overshoot = heap->spaces.overshoot.size;

	return limit > SIZE_MAX - overshoot ? SIZE_MAX : limit + overshoot;
}

size_t limits_soft(const struct fallow_heap *heap)
{
	const size_t limit = heap->pacer.limit;
	const size_t soft = limit - limit / OVERHEAD_SHARE - size_min(OVERHEAD_FIXED, limit / 8);

	if (heap->spaces.overshoot.size && limit != SIZE_MAX)
		return limits_raised(heap, limit);
	/* With this much alive, the room is needed more than the margin. */
	return size_min(heap->pacer.live > soft - soft / 8 ? limit : soft, heap->pacer.ceiling);
}

/* A limit on the whole process cannot be raised, so the overshoot is then set aside in advance. */
static void limits_hold_reserve(struct overshoot *overshoot)
{
	const struct region_request request = { .size = GC_OVERSHOOT + GC_BLOCK_SIZE,
						.space = REGION_SPACE_METADATA,
						.use = REGION_USE_SPARSE };

	ASSERT(!overshoot->reserve);
	if (settings.limit != SIZE_MAX || reclaim_address_space_is_limited())
		overshoot->reserve = region_allocate(&request);
}

void limits_drop_reserve(struct fallow_heap *heap)
{
	if (heap->spaces.overshoot.reserve)
		region_free(heap->spaces.overshoot.reserve);
	heap->spaces.overshoot.reserve = NULL;
}

void limits_init(struct fallow_heap *heap)
{
	const struct fallow_heap_options *options = &heap->options;
	const double usual_factor = options->limit ? 0 : GROWTH_FACTOR;
	struct gc_pacer *pacer = &heap->pacer;

	pacer->goals = (struct gc_goals){ options->growth_factor > 0 ? options->growth_factor :
								       usual_factor,
					  options->soft_limit,
					  options->initial_size,
					  options->nursery_size,
					  gc_pacer_pause_goal(options->pause_goal_ns, PAUSE_GOAL),
					  !options->pause_goal_ns && !settings.pause };
	heap->roots.most_remembered = gc_pacer_most_remembered(pacer);
	gc_pacer_init(pacer, options->limit ? options->limit : SIZE_MAX, LIMITS_HEADROOM_MIN, 0);
	gc_pacer_set_ceiling(pacer, 0);
	gc_pacer_reset_nursery(pacer);
	gc_pacer_set_budget(pacer, &(struct gc_outcome){ .kind = FALLOW_COLLECT_OLD },
			    heap_has_young_collections(heap));
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		heap->spaces.of[space].limit = SIZE_MAX;
	limits_hold_reserve(&heap->spaces.overshoot);
}

bool limits_old_is_over(const struct fallow_heap *heap, size_t more)
{
	const struct heap_space *old = &heap->spaces.of[FALLOW_SPACE_OLD];

	return old->committed + more > limits_raised(heap, old->limit);
}

/* All of the nursery may be promoted, and that must take the old space only a little past its limit. */
bool limits_old_is_full(const struct fallow_heap *heap)
{
	return limits_old_is_over(
		heap, size_excess(heap->spaces.of[FALLOW_SPACE_YOUNG].used, GC_BLOCK_SIZE / 2));
}

bool limits_allow_allocation(const struct fallow_heap *heap, enum fallow_space space, size_t size,
			     enum urgency urgency)
{
	const struct gc_pacer *pacer = &heap->pacer;

	heap_assert_owned(heap);
	if (space == FALLOW_SPACE_YOUNG && limits_old_is_full(heap))
		return false;
	return urgency != URGENCY_SOFT_LIMIT ||
	       pacer->spent + size_min(size, pacer->budget / 2) <= pacer->budget;
}

static bool limits_space_allows(const struct fallow_heap *heap, enum fallow_space space,
				size_t size)
{
	const struct heap_space *account = &heap->spaces.of[space];

	return size <= size_excess(limits_raised(heap, account->limit),
				   account->committed + account->huge_committed);
}

bool limits_allow_block(struct fallow_heap *heap, enum fallow_space space,
			enum fallow_space account, size_t size, enum urgency urgency)
{
	const bool is_compacting = urgency >= URGENCY_PAST_SOFT_LIMIT;
	const size_t ceiling = urgency == URGENCY_SOFT_LIMIT || urgency == URGENCY_PAST_SOFT_LIMIT ?
				       limits_soft(heap) :
				       limits_raised(heap, heap->pacer.limit);
	size_t committed = heap->blocks.committed;

	if (is_compacting)
		committed = size_excess(committed, GC_BLOCK_SIZE + ceiling / RESERVE_SHARE);
	else if (!limits_space_allows(heap, account, size) ||
		 (space != FALLOW_SPACE_YOUNG && !limits_space_allows(heap, space, size)))
		return false;
	return size <= size_excess(ceiling, committed) &&
	       gc_pacer_cgroup_allows(&heap->pacer, heap->blocks.committed, size,
				      heap->spaces.overshoot.size || is_compacting);
}

bool limits_begin_overshoot(struct fallow_heap *heap, size_t size)
{
	struct overshoot *overshoot = &heap->spaces.overshoot;

	heap_assert_owned(heap);
	if (overshoot->size)
		return false;
	overshoot->size = GC_OVERSHOOT;
	overshoot->committed_then = size > GC_OVERSHOOT ? SIZE_MAX : heap->blocks.committed;
	/* The margin that the cgroup was left has room for this. */
	heap->pacer.cgroup_checked_to =
		size_max(heap->pacer.cgroup_checked_to, heap->blocks.committed + GC_OVERSHOOT);
	limits_drop_reserve(heap);
	return true;
}

/*
 * The error is over once the heap is within its limits and has dropped memory; or has grown past
 * the overshoot, which shows that whatever refused it memory has stopped doing so.
 */
void limits_end_overshoot(struct fallow_heap *heap)
{
	struct overshoot *overshoot = &heap->spaces.overshoot;
	const size_t committed = heap->blocks.committed;
	bool is_over = overshoot->size && committed <= heap->pacer.limit &&
		       (committed < overshoot->committed_then ||
			committed - overshoot->committed_then > 2 * GC_OVERSHOOT);

	for (const struct heap_space *space = heap->spaces.of;
	     space < heap->spaces.of + HEAP_SPACE_COUNT; space++)
		is_over &= space->committed + space->huge_committed <= space->limit;
	if (is_over) {
		overshoot->size = 0;
		limits_hold_reserve(overshoot);
	}
}
