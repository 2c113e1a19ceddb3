/* SPDX-License-Identifier: MIT */
/* Makes and chooses arenas, and walks the central free lists of them all. */
#include "malloc/arena.h"

#include <errno.h>
#include <malloc.h>

#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "numa/policy.h"
#include "region/region.h"
#include "region/retain.h"
#include "region/survey.h"

#define ARENAS_MIN 8
#define ARENAS_PER_CPU 2
#define ARENAS_SHARED_MAX 256
#define ARENAS_MAX (ARENAS_SHARED_MAX + TARGETS_MAX)

/* Free blocks below this share of the heap are not worth the huge pages that they would break. */
#define SPARE_SHARE 16

#define arenas_for_each_central(central)                                    \
	for (size_t arena = 0; arena < arenas_count(); arena++)             \
		for (struct central *central = arenas.all[arena]->centrals, \
				    *end = (central) + ARENA_CENTRALS;      \
		     (central) < end; (central)++)

static struct {
	struct lock lock; /* held to add an arena */
	size_t limit;	  /* 0 until the CPUs have been counted, or the host has set it */
	size_t untested;  /* how many arenas there may be before the CPUs are counted */
	_Atomic size_t count;
	struct arena *all[ARENAS_MAX];
} arenas = { .lock = LOCK_INITIALIZER(RANK_ARENAS), .untested = ARENAS_MIN };

/* Pairs with the release in arena_add(). */
size_t arenas_count(void)
{
	return atomic_load_explicit(&arenas.count, memory_order_acquire);
}

static struct central *arena_central(struct arena *arena, size_t class)
{
	ASSERT(class >= CLASS_FIRST && class < CLASS_SLAB_END);
	return &arena->centrals[class - CLASS_FIRST];
}

static size_t arenas_limit_for_cpus(void)
{
	const int saved_errno = errno;
	const size_t cpus = seccomp_has_tightened() ? 0 : proc_allowed_cpus();

	errno = saved_errno;
	return size_clamp(cpus * ARENAS_PER_CPU, ARENAS_MIN, ARENAS_SHARED_MAX);
}

void arenas_tune(int parameter, size_t count)
{
	size_t *const figure = parameter == M_ARENA_MAX ? &arenas.limit : &arenas.untested;

	ASSERT(count && (parameter == M_ARENA_MAX || parameter == M_ARENA_TEST));
	lock_acquire(&arenas.lock);
	*figure = size_min(count, ARENAS_SHARED_MAX);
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

	lock_assert_held(&arenas.lock);
	ASSERT(count < ARENAS_MAX);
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

/* Prefers @arena, and then free blocks that exited threads left, to growing the heap. */
static struct central *arena_find_blocks(struct arena *arena, size_t class)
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

struct calloc_block arena_take_for_calloc(struct arena *arena, size_t class)
{
	struct central *central = arena_find_blocks(arena, class);

	if (relaxed_load(&central->free_blocks))
		return central_take_for_calloc(central, NULL);
	return central_take_for_calloc(arena_central(arena, class), arena->target);
}

size_t arena_take(struct arena *arena, size_t class, void **end, size_t count)
{
	size_t taken = central_take(arena_find_blocks(arena, class), NULL, end, count);

	if (!taken)
		taken = central_take(arena_central(arena, class), arena->target, end, count);
	/* Memory has run out, so any arena's blocks will do. */
	for (size_t i = 0; !taken && i < arenas_count(); i++)
		taken = central_take(arena_central(arenas.all[i], class), NULL, end, count);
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

struct arena_totals arenas_total(void)
{
	struct arena_totals totals = { 0 };

	arenas_for_each_central(central) {
		totals.taken += relaxed_load(&central->taken_blocks) * central->class.size;
		totals.free += relaxed_load(&central->free_blocks) * central->class.size;
		totals.spare += central_spare_bytes(central);
	}
	return totals;
}

static bool arenas_have_much_free(void)
{
	const size_t free_bytes = arenas_total().free;

	return free_bytes >= survey_usage().used / SPARE_SHARE &&
	       !retain_covers_pool_and(free_bytes);
}

bool arenas_purge(enum purge_depth depth)
{
	const bool return_pages =
		depth == PURGE_EVERYTHING || (depth == PURGE_IDLE && arenas_have_much_free());
	bool again = false;

	arenas_for_each_central(central)
		again |= central_purge(central, depth, return_pages);
	return again;
}

void arenas_shrink_spare(size_t size)
{
	arenas_for_each_central(central) {
		const size_t part = size_min(size, central_spare_bytes(central));

		if (part)
			size = size_excess(size, central_shrink(central, part));
		central_forget_demand(central);
	}
}

void arenas_shrink_all(void)
{
	arenas_for_each_central(central)
		central_shrink(central, SIZE_MAX);
}

void arenas_check(void)
{
	arenas_for_each_central(central)
		central_check(central);
}

static void arenas_visit_locks(lock_visitor *visit)
{
	visit(&arenas.lock);
	arenas_for_each_central(central)
		visit(&central->lock);
}

static void arenas_recover(UNUSED enum fork_kind kind)
{
	lock_break(&arenas.lock);
	arenas_for_each_central(central)
		central_enter_child(central);
}

STARTUP_LAYER static void arenas_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = arenas_visit_locks,
						 .recover = arenas_recover };

	fork_register(FORK_ARENAS, &hooks);
}
