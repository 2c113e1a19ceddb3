/* SPDX-License-Identifier: MIT */
/* The set of arenas. */
#include "malloc/arena.h"

#include <errno.h>

#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "numa/policy.h"

#define ARENAS_MIN 8
#define ARENAS_PER_CPU 2
#define ARENAS_SHARED_MAX 256
#define ARENAS_MAX (ARENAS_SHARED_MAX + TARGETS_MAX)

/* Free blocks below this share of the heap are not worth the huge pages that they would break. */
#define SPARE_SHARE 16

static struct {
	struct lock lock; /* held to add one */
	size_t limit;	  /* 0 until the CPUs have been counted, or the host has named one */
	size_t untested;  /* how many there may be before they are counted */
	_Atomic size_t count;
	struct arena *all[ARENAS_MAX];
} arenas = { .untested = ARENAS_MIN };

/* Pairs with the release in arena_add(). */
size_t arenas_count(void)
{
	return atomic_load_explicit(&arenas.count, memory_order_acquire);
}

struct central *arenas_centrals(size_t index)
{
	return arenas.all[index]->centrals;
}

static struct central *arena_central(struct arena *arena, size_t class)
{
	return &arena->centrals[class - CLASS_FIRST];
}

static size_t arenas_limit_for_cpus(void)
{
	const int saved_errno = errno;
	const size_t cpus = seccomp_has_tightened() ? 0 : proc_allowed_cpus();

	errno = saved_errno;
	return size_clamp(cpus * ARENAS_PER_CPU, ARENAS_MIN, ARENAS_SHARED_MAX);
}

void arenas_set_limit(size_t count)
{
	lock_acquire(&arenas.lock);
	arenas.limit = size_min(count, ARENAS_SHARED_MAX);
	lock_release(&arenas.lock);
}

void arenas_set_untested(size_t count)
{
	lock_acquire(&arenas.lock);
	arenas.untested = size_min(count, ARENAS_SHARED_MAX);
	lock_release(&arenas.lock);
}

static struct arena *arena_add(const struct target *target, bool first_of_target)
{
	const struct region_request request = { .size = sizeof(struct arena),
						.space = REGION_SPACE_METADATA,
						.target = target };
	size_t count = arenas_count();
	struct region *region;
	struct arena *arena;

	/* Counting CPUs reads a file, which a program with few threads is spared. */
	if (count >= arenas.untested && !arenas.limit)
		arenas.limit = arenas_limit_for_cpus();
	if (!first_of_target && arenas.limit && count >= arenas.limit)
		return NULL;
	region = region_allocate(&request);
	if (!region)
		return NULL;
	arena = (struct arena *)region->span.start;
	for (size_t class = CLASS_FIRST; class < CLASS_SLAB_END; class ++)
		central_init(arena_central(arena, class), class);
	atomic_init(&arena->threads, 0);
	arena->target = target;
	arenas.all[count] = arena;
	atomic_store_explicit(&arenas.count, count + 1, memory_order_release);
	return arena;
}

struct arena *arena_choose(const struct target *target)
{
	struct arena *quietest = NULL, *added = NULL;

	lock_acquire(&arenas.lock);
	for (size_t i = 0; i < arenas_count(); i++) {
		if (arenas.all[i]->target != target)
			continue;
		if (!quietest ||
		    relaxed_load(&arenas.all[i]->threads) < relaxed_load(&quietest->threads))
			quietest = arenas.all[i];
	}
	if (!quietest || relaxed_load(&quietest->threads))
		added = arena_add(target, !quietest);
	lock_release(&arenas.lock);
	return added ? added : quietest;
}

struct arena *arena_common(void)
{
	const struct target *target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);

	for (size_t i = 0; i < arenas_count(); i++) {
		if (arenas.all[i]->target == target)
			return arenas.all[i];
	}
	return arena_choose(target);
}

/* What exited threads left is used before the heap grows. Returns @arena's own shelf if they left nothing. */
static struct central *arena_find_stock(struct arena *arena, size_t class)
{
	if (likely(relaxed_load(&arena_central(arena, class)->free_blocks)))
		return arena_central(arena, class);
	for (size_t i = 0; i < arenas_count(); i++) {
		struct arena *other = arenas.all[i];

		if (!relaxed_load(&other->threads) && other->target == arena->target &&
		    relaxed_load(&arena_central(other, class)->free_blocks))
			return arena_central(other, class);
	}
	return arena_central(arena, class);
}

struct zeroing arena_take_for_zeroing(struct arena *arena, size_t class)
{
	struct central *stock = arena_find_stock(arena, class);

	return relaxed_load(&stock->free_blocks) ?
		       central_take_for_zeroing(stock, NULL) :
		       central_take_for_zeroing(arena_central(arena, class), arena->target);
}

size_t arena_take(struct arena *arena, size_t class, void **end, size_t count)
{
	size_t taken = central_take(arena_find_stock(arena, class), end, count);

	if (!taken)
		taken = central_take_fresh(arena_central(arena, class), arena->target, end, count);
	/* Anyone's blocks are used before it fails. */
	for (size_t i = 0; !taken && i < arenas_count(); i++)
		taken = central_take(arena_central(arenas.all[i], class), end, count);
	return taken;
}

struct arena_usage arenas_usage(size_t class)
{
	struct arena_usage usage = { 0 };

	for (size_t i = 0; i < arenas_count(); i++) {
		struct central *central = arena_central(arenas.all[i], class);

		usage.taken_blocks += relaxed_load(&central->taken_blocks);
		usage.free_blocks += relaxed_load(&central->free_blocks);
	}
	return usage;
}

static bool arenas_have_much_spare(void)
{
	size_t free_bytes = 0;

	for (size_t class = CLASS_FIRST; class < CLASS_SLAB_END; class ++)
		free_bytes += arenas_usage(class).free_blocks * class_size(class);
	return free_bytes >= region_usage().used / SPARE_SHARE && !region_keeps(free_bytes);
}

bool arenas_purge(enum purge_depth depth)
{
	bool return_pages =
		depth == PURGE_EVERYTHING || (depth == PURGE_IDLE && arenas_have_much_spare());
	bool again = false;

	for (size_t i = 0; i < arenas_count(); i++) {
		for (size_t class = CLASS_FIRST; class < CLASS_SLAB_END; class ++)
			again |= central_purge(arena_central(arenas.all[i], class), depth,
					       return_pages);
	}
	return again;
}

void arenas_check(void)
{
	central_for_each(central) central_check(central);
}

static void arenas_visit_locks(lock_visitor *visit)
{
	visit(&arenas.lock);
	central_for_each(central) visit(&central->lock);
}

static void arenas_recover(enum fork_kind kind)
{
	(void)kind;
	lock_break(&arenas.lock);
	central_for_each(central) central_enter_child(central);
}

STARTUP_LAYER static void arenas_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = arenas_visit_locks,
						 .recover = arenas_recover };

	fork_register(FORK_ARENAS, &hooks);
}
