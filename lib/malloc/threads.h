/* SPDX-License-Identifier: MIT */
/* Which thread has which cache. An exited thread's cache is parked, undrained, for the next. */
#ifndef FALLOW_MALLOC_THREADS_H
#define FALLOW_MALLOC_THREADS_H

#include "malloc/cache.h"

/* The head of the list of all caches. */
extern struct cache *_Atomic threads_caches;

/*
 * Only the preload defines this. Its address says, before any constructor has run, that Fallow has
 * replaced malloc, and so that a pointer which is not Fallow's may be the C library's.
 */
PRIVATE_API extern const char fallow_foreign_allocator __attribute__((weak));

/* Gives the thread a cache. NULL if it is exiting or Fallow's own, or there is no memory. */
struct cache *threads_attach(void);

/* Likewise for a free, which may come after the thread's last chance to give a cache up. */
struct cache *threads_attach_to_free(struct caller caller);

/* Begins to sample if FALLOW_PROFILE asks for that. It enters the loader. */
PRIVATE_API void fallow_threads_start_sampling(void);

/* What the caches were last told. A heap may turn sampling on or off without malloc's knowing. */
extern _Atomic bool threads_are_sampling;
void threads_follow_sampler(void);

/* Has the caches count their bytes while sampling is on, and only then. */
static inline void threads_poll_sampler(void)
{
	if (unlikely(sampler_is_on() != relaxed_load(&threads_are_sampling)))
		threads_follow_sampler();
}

/* Calls @visit on every cache, with that cache's lock held. */
void threads_visit_caches(void (*visit)(struct cache *cache));

/* Without @may_fence, it leaves the caches of other running threads alone. */
void threads_drain_caches(bool may_fence);
size_t threads_cached_blocks(size_t class);

/* For a plug-in that is being unloaded: parks every cache, and deletes the threads' destructor. */
void threads_unload(void);

#endif
