/* SPDX-License-Identifier: MIT */
/* Which thread has which cache. An exited thread's cache is parked, warm, for the next to start. */
#ifndef FALLOW_MALLOC_THREADS_H
#define FALLOW_MALLOC_THREADS_H

#include "malloc/cache.h"
#include "region/purge.h"

/* The first of them all. */
extern struct cache *_Atomic threads_caches;

/* The calling thread's cache, or NULL. */
struct cache *threads_cache(void);

/* Likewise, having given it one unless it is exiting, is Fallow's own, or there is no memory. */
struct cache *threads_attach(void);

/* Likewise, for a free, which may come after a thread's last chance to give a cache up. */
struct cache *threads_attach_to_free(struct caller caller);

/* Follows a cache_pop() on fallow_thread_cache that has failed. */
void threads_undo_pop(size_t class);

void threads_drain_caches(bool may_fence);
void threads_bar_caches(void);
size_t threads_cached_blocks(size_t class);

/* Sends home the blocks that were freed on another node, which no count includes. */
void threads_return_strays(void);
void threads_check(void);

/* No thread will use its cache again, or must be told that it has one. */
void threads_unload(void);

#endif
