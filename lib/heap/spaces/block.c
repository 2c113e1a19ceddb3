/* SPDX-License-Identifier: MIT */
/* Takes blocks from the region layer, keeps the spaces' accounts of them, and gives them back. */
#include "heap/spaces/block.h"

#include <stdlib.h>
#include <string.h>

#include "base/checkers.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/read-only.h"
#include "numa/policy.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/region.h"
#include "region/reservation.h"
#include "uffd/load.h"

#define POISON 0xdb
#define GAP_SHARE 16
#define SMALL_SPACE_MAX (4 * GC_BLOCK_SIZE)
#define FEW_HEAPS 8
#define SPARES_MAX (8 * MIB / GC_BLOCK_SIZE) /* about what a core's caches hold */
#define WITHHELD_MAX (64 * MIB)

/* The nursery reuses a block that is mostly holes. A block with hardly any is not worth searching. */
#define SPARSE_USABLE (GC_BLOCK_SIZE / 4 * 3)
#define PARTIAL_USABLE (GC_BLOCK_SIZE / 32)

struct fallow_object *block_survivor(const struct fallow_heap *heap, struct fallow_object *object)
{
	const enum gc_role role = __atomic_load_n(gc_role_of(object), __ATOMIC_RELAXED);
	uintptr_t header;

	if (role == GC_ROLE_NONE)
		return heap->collectors.cycle.kind != FALLOW_COLLECT_YOUNG &&
				       cohort_is_white(heap->spaces.condemned, object) ?
			       NULL :
			       object;
	if (role != GC_ROLE_EVACUATE &&
	    gc_bitmap_test(role == GC_ROLE_MARK ? GC_MARKED : GC_ALLOCATED, object))
		return object;
	if (role < GC_ROLE_EVACUATE)
		return relaxed_load(&gc_block_of(object)->is_reached) ? object : NULL;
	header = object_header(object);
	return header & HEADER_FORWARDED ? header_forwarding(header) : NULL;
}

struct gc_block *block_find_visible(const struct fallow_heap *heap, uintptr_t address)
{
	struct gc_block *block = gc_block_find(&heap->blocks, address);

	if (!block && heap->options.shared_heap)
		block = gc_block_find(&heap->options.shared_heap->blocks, address);
	return block;
}

struct gc_block *block_of_argument(struct fallow_thread *thread, const void *object,
				   const char *function)
{
	struct gc_block *block = block_find_visible(thread_of(thread)->heap, (uintptr_t)object);

	if (!block || (uintptr_t)object % WORD)
		message_abort("%s: %p is not an object of this thread's heap", function, object);
	return block;
}

/* Where a block that counts towards @account is placed, if it is for objects of @space. */
static const struct target *block_target(const struct fallow_heap *heap, enum fallow_space space,
					 enum fallow_space account)
{
	const enum fallow_space placed = space == FALLOW_SPACE_READ_ONLY ? space : account;

	if (heap->kind.has_many_threads &&
	    !(account == FALLOW_SPACE_YOUNG && heap_has_barriers(heap)))
		return policy_target(FALLOW_SPACE_SHARED, NODE_NONE);
	return policy_target(placed,
			     placed == FALLOW_SPACE_OLD || placed == FALLOW_SPACE_NON_MOVABLE ?
				     heap->spaces.home_node :
				     NODE_NONE);
}

bool block_may_be_promoted(const struct fallow_heap *heap)
{
	return block_target(heap, FALLOW_SPACE_YOUNG, FALLOW_SPACE_YOUNG) ==
	       block_target(heap, FALLOW_SPACE_OLD, FALLOW_SPACE_OLD);
}

static struct region *block_take_spare(struct spaces *spaces)
{
	struct region *spare = region_of_link(spaces->spares.next);

	list_remove(&spare->link);
	spaces->spare_count--;
	return spare;
}

void block_drop_spares(struct fallow_heap *heap)
{
	while (heap->spaces.spare_count)
		region_free(block_take_spare(&heap->spaces));
}

_Atomic size_t block_heap_count;

bool block_heaps_are_many(void)
{
	return relaxed_load(&block_heap_count) > FEW_HEAPS;
}

/* None is kept while memory may run short, since nobody else could free it. */
static void block_keep_spare(struct fallow_heap *heap, struct region *region)
{
	struct spaces *spaces = &heap->spaces;

	if (spaces->spare_count == SPARES_MAX || settings.limit != SIZE_MAX ||
	    reclaim_address_space_is_limited() || load_memory_is_tight()) {
		region_free(region);
		return;
	}
	region->zeroed = heap_is_small(heap) && block_heaps_are_many() && !settings.stress &&
			 !adoption_discard(region->span);
	list_push_front(&spaces->spares, &region->link);
	spaces->spare_count++;
}

/*
 * Little may ever be put in a small heap, or in the first block of an old space and the one that it is
 * compacted into. On huge pages, the gap that follows a huge object would be resident too.
 */
static enum region_use block_use(const struct fallow_heap *heap, enum fallow_space account,
				 size_t size)
{
	const size_t gap = align_up(size, GC_BLOCK_SIZE) - size;

	if (size == GC_BLOCK_SIZE &&
	    (heap_is_small(heap) || (account != FALLOW_SPACE_YOUNG &&
				     heap->spaces.of[account].committed <= GC_BLOCK_SIZE)))
		return REGION_USE_SPARSE;
	return size < region_large_size() && gap <= size / GAP_SHARE ? REGION_USE_DENSE :
								       REGION_USE_UNKNOWN;
}

/* If no spare suits, all are freed first, so that they never add to the peak. */
static struct region *block_take_region(struct fallow_heap *heap, enum fallow_space space,
					enum fallow_space account, size_t size)
{
	struct spaces *spaces = &heap->spaces;
	const bool is_ordinary_young = account == FALLOW_SPACE_YOUNG && size == GC_BLOCK_SIZE;
	/* A young object that cannot move starts where it would have been moved to. */
	const enum fallow_space placed =
		account == FALLOW_SPACE_YOUNG && !is_ordinary_young ? FALLOW_SPACE_OLD : account;
	const enum region_use use = block_use(heap, account, size);
	const struct region_request request = {
		.size = size,
		.alignment = GC_BLOCK_SIZE,
		.space = region_space_of(heap->kind.has_many_threads ? FALLOW_SPACE_SHARED :
								       account),
		.use = use,
		.target = block_target(heap, space, placed),
		.may_be_compact = true,
		.prefer_zeroed = use != REGION_USE_SPARSE || block_heaps_are_many(),
	};

	if (spaces->spare_count && is_ordinary_young &&
	    reservation_of(region_of_link(spaces->spares.next)->span.start)->zone->target ==
		    request.target)
		return block_take_spare(spaces);
	fork_notice();
	block_drop_spares(heap);
	return gc_block_allocate_region(&request);
}

/* Marking reads before it writes, so an untouched page of marks would cost an old collection two faults. */
static void block_touch_marks(const struct gc_block *block)
{
	if (!block->is_huge && !heap_is_small(heap_of_block(block)))
		__atomic_fetch_or(gc_bitmap_of(GC_MARKED, block->span.start), 0, __ATOMIC_RELAXED);
}

static void block_commit(struct spaces *spaces, enum fallow_space account, size_t size)
{
	spaces->of[account].committed += size;
	spaces->has_grown |= spaces->of[account].committed >= SMALL_SPACE_MAX;
}

struct gc_block *block_acquire(struct fallow_heap *heap, enum fallow_space space, size_t size,
			       enum urgency urgency)
{
	const enum fallow_space account = size >= OBJECT_HUGE_SPACE_MIN ? FALLOW_SPACE_HUGE : space;
	const size_t wanted = size ? align_up(size, geometry_page()) : GC_BLOCK_SIZE;
	struct region *region = NULL;
	struct gc_block *block;

	heap_assert_owned(heap);
	if (limits_allow_block(heap, space, account, wanted, urgency))
		region = block_take_region(heap, space, account, wanted);
	if (!region)
		return NULL;
	block = gc_block_add(&heap->blocks, region, space, size ? wanted : 0);
	if (unlikely(checkers.any))
		checkers_add_roots(block->span);
	if (unlikely(checkers.watch_memory) && !heap->mutators.is_busy)
		checkers_forbid(block->span);
	block->swept = block->span.start;
	block->salt = heap->spaces.next_salt++ << GC_BLOCK_SHIFT;
	block->indexed_at = block->pinned_at = 0;
	relaxed_store(&block->copied, 0);
	block->is_in_huge_space = account == FALLOW_SPACE_HUGE;
	block->is_charged = block->is_in_huge_space && space != FALLOW_SPACE_YOUNG;
	block->is_sealed = false;
	relaxed_store(&block->refers_to_shared, false);
	block_commit(&heap->spaces, account, wanted);
	if (space == FALLOW_SPACE_READ_ONLY) {
		read_only_add_block(heap, block);
	} else {
		*gc_is_shared_of(block->span.start) = heap->kind.has_many_threads;
		cohort_join(&heap->spaces, block);
	}
	if (space != FALLOW_SPACE_YOUNG)
		block_touch_marks(block);
	heap->spaces.of[space].huge_committed += block->is_charged ? wanted : 0;
	return block;
}

void block_enter_nursery(struct gc_block *block, enum gc_generation generation)
{
	struct spaces *spaces = &heap_of_block(block)->spaces;

	ASSERT(*gc_generation_of(block->span.start) == GC_OLD);
	ASSERT((generation == GC_YOUNG) == (block->space == FALLOW_SPACE_YOUNG));
	/* Other threads may be asking about the block's old objects, and get the same answer either way. */
	__atomic_store_n(gc_generation_of(block->span.start), generation, __ATOMIC_RELAXED);
	block->swept = block->span.start;
	block->next = spaces->nursery;
	spaces->nursery = block;
}

static void block_forget_crossings(const struct gc_block *block)
{
	if (heap_of_block(block)->kind.tracks_writes)
		memset(gc_crossings_of(block->span.start), 0, GC_BLOCK_PAGES * sizeof(uint16_t));
}

static void block_free_withheld(struct spaces *spaces, size_t kept)
{
	while (spaces->withheld_size > kept) {
		struct region *oldest = region_of_link(spaces->withheld.next);

		list_remove(&oldest->link);
		spaces->withheld_size -= oldest->span.size;
		checkers_allow(oldest->span);
		region_free(oldest);
	}
}

static void block_withhold(struct spaces *spaces, struct region *region)
{
	checkers_forbid(region->span);
	list_push_back(&spaces->withheld, &region->link);
	spaces->withheld_size += region->span.size;
	block_free_withheld(spaces, WITHHELD_MAX);
}

static void block_forget_hashes(struct gc_block *block)
{
	if (likely(!block->hashes))
		return;
	table_free(block->hashes);
	free(atomic_exchange(&block->hashes, NULL));
}

static void block_release(struct gc_block *block)
{
	struct fallow_heap *heap = heap_of_block(block);
	const enum fallow_space account = block_account(block);
	const bool is_young = block->space == FALLOW_SPACE_YOUNG;

	if (unlikely(checkers.any)) {
		checkers_remove_roots(block->span);
		checkers_allow(block->span);
	}
	block_forget_hashes(block);
	gc_written_forget(&heap->roots.written, block);
	if (!is_young)
		block_forget_crossings(block);
	if (block->is_sealed)
		sys_restore_defaults(block->span);
	if (settings.stress && !block->is_huge)
		memset(block->span.start, POISON,
		       is_young ? (size_t)(block->swept - block->span.start) : GC_BLOCK_SIZE);
	/* A young huge block's pages are left to purging, since another is likely to want them at once. */
	if (block->is_huge && !is_young)
		reclaim_pages(span_inside(block->span, geometry_unit()));
	heap->spaces.of[account].committed -= block->span.size;
	heap->spaces.of[account].used -= block->live;
	heap->spaces.of[block->space].huge_committed -= block->is_charged ? block->span.size : 0;
	if (unlikely(checkers.watch_memory))
		block_withhold(&heap->spaces, gc_block_remove(block));
	else if (block_is_ordinary_young(block))
		block_keep_spare(heap, gc_block_remove(block));
	else
		region_free(gc_block_remove(block));
}

void block_release_all(struct fallow_heap *heap)
{
	gc_for_each_block(block, &heap->blocks) {
		if (gc_block_is_immortal(block))
			read_only_unmark_block(block);
		else if (!block->is_huge)
			gc_bitmap_clear(GC_ALLOCATED, block->span);
		block_release(block);
	}
	block_free_withheld(&heap->spaces, 0);
	block_drop_spares(heap);
}

static void block_promote(struct gc_block *block)
{
	struct spaces *spaces = &heap_of_block(block)->spaces;

	block->space = FALLOW_SPACE_OLD;
	block_touch_marks(block);
	if (block->is_in_huge_space)
		return;
	spaces->of[FALLOW_SPACE_YOUNG].committed -= block->span.size;
	block_commit(spaces, FALLOW_SPACE_OLD, block->span.size);
	spaces->of[FALLOW_SPACE_OLD].used += block->live;
	if (!heap_of_block(block)->kind.has_many_threads)
		region_change_space(block->region, region_space_of(FALLOW_SPACE_OLD));
}

/* What has died or moved must not go on looking alive to a stale pointer. */
static void block_poison_holes(const struct gc_block *block)
{
	const char *end = block->space == FALLOW_SPACE_YOUNG ? block->swept : span_end(block->span);

	for (struct span hole = { block->span.start, 0 }; span_end(hole) < end;) {
		hole = gc_bitmap_find_hole(span_between(span_end(hole), end));
		memset(hole.start, POISON, hole.size);
	}
}

static void block_queue_holes(struct gc_block *block)
{
	struct spaces *spaces = &heap_of_block(block)->spaces;
	struct heap_space *space = &spaces->of[block->space];
	struct gc_block **queue = block->usable >= SPARSE_USABLE ? &space->sparse : &space->partial;

	/* Where compaction cannot gather them, the smallest holes are needed too. */
	if (block->space == FALLOW_SPACE_OLD && block->pinned_at != spaces->epoch ?
		    block->usable < PARTIAL_USABLE :
		    block->is_huge || GC_BLOCK_SIZE - block->live < PARTIAL_USABLE / 8)
		return;
	block->next = *queue;
	*queue = block;
	space->queued += block->usable;
}

static void block_set_occupancy(struct gc_block *block, struct gc_occupancy found)
{
	heap_of_block(block)->spaces.of[block_account(block)].used += found.allocated - block->live;
	block->live = found.allocated;
	block->usable = found.usable;
}

void block_recount(struct gc_block *block)
{
	block_forget_crossings(block);
	block_set_occupancy(block, gc_bitmap_count(block));
}

/* In a pause, gives back the pages that a huge array has shrunk out of. Returns the bytes that are left. */
static size_t block_fit_huge(struct gc_block *block)
{
	struct fallow_heap *heap = heap_of_block(block);
	const struct fallow_object *array = (const void *)block->span.start;
	const size_t size = object_size(array, object_header(array));
	const size_t kept = align_up(size, geometry_page()), cut = block->span.size - kept;

	if (!cut || checkers.any)
		return block->live;
	gc_written_forget(&heap->roots.written, block);
	gc_block_shorten(block, kept);
	region_resize(block->region, kept, reservation_entry(reservation_of(array), array)->tag);
	heap->spaces.of[block_account(block)].committed -= cut;
	heap->spaces.of[block->space].huge_committed -= block->is_charged ? cut : 0;
	return size;
}

size_t block_sweep(struct gc_block *block)
{
	struct fallow_heap *heap = heap_of_block(block);
	enum gc_role *role = gc_role_of(block->span.start);
	bool is_empty = *role == GC_ROLE_EVACUATE;
	struct gc_occupancy found = { 0 };

	heap_assert_owned(heap);
	ASSERT(!gc_block_is_immortal(block));
	if (*role == GC_ROLE_MARK && !block->is_huge) {
		is_empty = !gc_bitmap_adopt_marks(block);
		if (heap_is_small(heap))
			gc_metadata_discard_bits(GC_MARKED, block->span);
		block_forget_crossings(block);
	}
	if (block->is_huge)
		found.allocated =
			*role == GC_ROLE_NONE || atomic_exchange(&block->is_reached, false) ?
				block->live :
				0;
	else if (!is_empty)
		found = gc_bitmap_count(block);
	if (!found.allocated) {
		block_release(block);
		return 0;
	}
	if (block->is_huge && *role != GC_ROLE_NONE && relaxed_load(&heap->spaces.has_shrunk_any))
		found.allocated = block_fit_huge(block);
	if (settings.stress && !block->is_huge)
		block_poison_holes(block);
	if (block->space == FALLOW_SPACE_YOUNG)
		block_promote(block);
	block_set_occupancy(block, found);
	/* Outside a pause, other threads are reading these. */
	if (*role != GC_ROLE_NONE) {
		*role = GC_ROLE_NONE;
		*gc_generation_of(block->span.start) = GC_OLD;
	}
	block_queue_holes(block);
	return found.allocated;
}

static bool block_is_unswept(const struct gc_block *block)
{
	const struct spaces *spaces = &heap_of_block(block)->spaces;

	return !spaces->condemned && cohort_is_left_behind(spaces, block);
}

bool block_is_dead_huge(const struct gc_block *block)
{
	return block->is_huge && block_is_unswept(block) && !relaxed_load(&block->is_reached);
}

/* Returns false for a dead huge block, which stays as it is. */
static bool block_keep_marked(struct gc_block *block)
{
	if (block->is_huge && !atomic_exchange(&block->is_reached, false))
		return false;
	if (!block->is_huge) {
		gc_bitmap_keep_marked(block);
		block_forget_crossings(block);
	}
	cohort_join(&heap_of_block(block)->spaces, block);
	return true;
}

size_t block_sweep_concurrent(struct gc_block *block)
{
	if (!block_is_unswept(block) || block_keep_marked(block))
		return block_sweep(block);
	block_release(block);
	return 0;
}

bool block_drop_dead(struct gc_block *block)
{
	if (likely(!block_is_unswept(block)))
		return true;
	if (!block_keep_marked(block))
		return false;
	if (!block->is_huge)
		block_recount(block);
	return true;
}
