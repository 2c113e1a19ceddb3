/* SPDX-License-Identifier: MIT */
/* Gives threads their caches and takes them back. Caches are never freed. */
#include "malloc/threads.h"

#include <pthread.h>

#include "base/loader/libc.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "malloc/arena.h"
#include "numa/policy.h"
#include "profile/unwinder.h"
#include "service/lifetime.h"
#include "uffd/mode.h"

/* The C library makes a few frees for a thread whose destructors have already run. */
#define FREES_WITHOUT_CACHE 16

#define threads_for_each_cache(cache) \
	for (struct cache *cache = threads_first(); cache; (cache) = (cache)->next)

static THREAD_LOCAL bool exiting;
static THREAD_LOCAL unsigned char uncached_frees;

static struct {
	struct lock lock; /* held to add a cache, and to park or unpark one */
	struct cache *parked;
	pthread_key_t key;
	bool has_key;
} threads = { .lock = LOCK_INITIALIZER(RANK_THREAD_CACHES) };

struct cache *_Atomic threads_caches;
_Atomic bool threads_are_sampling;

/* Pairs with the release in threads_find_cache(). */
static struct cache *threads_first(void)
{
	return atomic_load_explicit(&threads_caches, memory_order_acquire);
}

void threads_visit_caches(void (*visit)(struct cache *cache))
{
	threads_for_each_cache(cache) {
		lock_acquire(&cache->lock);
		visit(cache);
		lock_release(&cache->lock);
	}
}

void threads_follow_sampler(void)
{
	const bool is_on = sampler_is_on();

	if (critical_is_entered() || atomic_exchange(&threads_are_sampling, is_on) == is_on)
		return;
	/* One of the preload's operators may call another, and neither belongs in a stack. */
	if (&fallow_foreign_allocator)
		unwinder_hide(&fallow_foreign_allocator);
	threads_visit_caches(cache_update_pop_limits);
}

void fallow_threads_start_sampling(void)
{
	sampler_start();
	threads_poll_sampler();
}

/* Takes the cache's lock, so that a new owner waits for a drain that found the cache parked. */
static void threads_set_parked(struct cache *cache, bool parked)
{
	lock_acquire(&cache->lock);
	cache->parked = parked;
	lock_release(&cache->lock);
}

static struct cache *threads_find_cache(const struct target *target)
{
	struct cache *cache = threads.parked;

	lock_assert_held(&threads.lock);
	if (cache) {
		threads.parked = cache->next_parked;
		threads_set_parked(cache, false);
		return cache;
	}
	cache = cache_create(target);
	if (cache) {
		cache->next = threads_first();
		atomic_store_explicit(&threads_caches, cache, memory_order_release);
	}
	return cache;
}

static void threads_park(struct cache *cache)
{
	lock_assert_held(&threads.lock);
	ASSERT(!cache->parked);
	threads_set_parked(cache, true);
	cache->next_parked = threads.parked;
	threads.parked = cache;
}

/* A cache holds blocks of its arena's target only, and its fast path frees no others. */
static void threads_set_arena(struct cache *cache, struct arena *arena)
{
	lock_assert_held(&threads.lock);
	if (arena && cache->arena && arena->target != cache->arena->target) {
		lock_acquire(&cache->lock);
		cache_drain(cache, CACHE_OWNER_STILL);
		lock_release(&cache->lock);
		cache->grains = 0;
	}
	if (arena)
		cache->arena = arena;
}

/* Changes the thread's arena, because the thread has migrated or the policy has changed. */
static void threads_follow(struct cache *cache, const struct target *target)
{
	lock_acquire(&threads.lock);
	relaxed_sub(&cache->arena->threads, 1);
	threads_set_arena(cache, arena_choose(target));
	relaxed_add(&cache->arena->threads, 1);
	lock_release(&threads.lock);
}

static struct cache *threads_attach_first(void)
{
	const struct target *target;
	struct cache *cache;

	ASSERT(role_current == ROLE_HOST && !exiting);
	if (threads.has_key)
		fallow_announce();
	/* The preload's constructor does these, since this call may be inside the loader. */
	if (threads.has_key && !&fallow_foreign_allocator) {
		policy_try_to_start();
		fallow_threads_start_sampling();
		fallow_service_prepare();
	}
	if (cache_current())
		return cache_current();
	target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);
	lock_acquire(&threads.lock);
	cache = threads_find_cache(target);
	if (cache && (!cache->arena || relaxed_load(&cache->arena->threads) ||
		      cache->arena->target != target))
		threads_set_arena(cache, arena_choose(target));
	if (cache && !cache->arena) {
		threads_park(cache);
		cache = NULL;
	}
	if (cache) {
		relaxed_add(&cache->arena->threads, 1);
		fallow_thread_cache = cache;
	}
	lock_release(&threads.lock);
	/* Setting the key may allocate, so the cache must be in place first. */
	if (cache && threads.has_key)
		LIBC(pthread_setspecific)(threads.key, cache);
	return cache;
}

struct cache *threads_attach(void)
{
	struct cache *cache = cache_current();
	const struct target *target;

	if (unlikely(!cache))
		return exiting || role_current != ROLE_HOST ? NULL : threads_attach_first();
	target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);
	if (unlikely(target != cache->arena->target))
		threads_follow(cache, target);
	return cache;
}

struct cache *threads_attach_to_free(struct caller caller)
{
	if (likely(cache_current()))
		return threads_attach();
	if (loader_is_caller(caller))
		return NULL;
	if (uncached_frees == FREES_WITHOUT_CACHE)
		return threads_attach();
	uncached_frees++;
	return NULL;
}

static void threads_detach(void *value)
{
	struct cache *cache = value;

	fork_notice();
	ASSERT(cache == cache_current());
	exiting = true;
	lock_acquire(&threads.lock);
	fallow_thread_cache = &cache_none;
	relaxed_sub(&cache->arena->threads, 1);
	threads_park(cache);
	lock_release(&threads.lock);
}

void threads_drain_caches(bool may_fence)
{
	threads_for_each_cache(cache) {
		lock_acquire(&cache->lock);
		if (cache->parked || cache == fallow_thread_cache)
			cache_drain(cache, CACHE_OWNER_STILL);
		else if (may_fence)
			cache_drain(cache, CACHE_OWNER_RUNNING);
		lock_release(&cache->lock);
	}
}

size_t threads_cached_blocks(size_t class)
{
	size_t count = 0;

	threads_for_each_cache(cache)
		count += cache_count(cache, class);
	return count;
}

static void threads_visit_locks(lock_visitor *visit)
{
	visit(&threads.lock);
	threads_for_each_cache(cache)
		visit(&cache->lock);
}

static void threads_after_fork(void)
{
	if (service_wants_polls() && !fork_is_interrupting())
		threads_visit_caches(cache_update_pop_limits);
}

static void threads_recover(UNUSED enum fork_kind kind)
{
	struct cache *own = cache_current();

	lock_break(&threads.lock);
	threads_for_each_cache(cache) {
		const bool is_sound = !lock_break(&cache->lock);

		/* A signal's handler may have forked in the middle of a pop. */
		if (!is_sound || (cache != own && !lock_is_mine(&cache->lock)))
			cache_enter_child(cache, is_sound);
	}
	if (lock_is_mine(&threads.lock))
		return;
	threads.parked = NULL;
	threads_for_each_cache(cache) {
		if (cache->arena)
			relaxed_store(&cache->arena->threads, 0);
		if (cache == own)
			continue;
		cache->parked = true;
		cache->next_parked = threads.parked;
		threads.parked = cache;
	}
	if (own)
		relaxed_store(&own->arena->threads, 1);
}

STARTUP_LAYER static void threads_init(void)
{
	static const struct fork_hooks hooks = { .visit_locks = threads_visit_locks,
						 .parent = threads_after_fork,
						 .recover = threads_recover };

	fork_register(FORK_CACHES, &hooks);
	threads.has_key = !LIBC(pthread_key_create)(&threads.key, threads_detach);
	/* An earlier constructor has allocated already. */
	if (threads.has_key && cache_current()) {
		LIBC(pthread_setspecific)(threads.key, cache_current());
		fallow_announce();
	}
}

void threads_unload(void)
{
	if (threads.has_key)
		LIBC(pthread_key_delete)(threads.key);
	threads_for_each_cache(cache)
		threads_set_parked(cache, true);
}
