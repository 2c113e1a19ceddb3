/* SPDX-License-Identifier: MIT */
/* Work on the whole of malloc's heap: its share of upkeep, trimming, and checking. */
#include <fallow/malloc.h>

#include "base/counters.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "malloc/arena.h"
#include "malloc/shrink.h"
#include "malloc/threads.h"
#include "region/unload.h"

/* A busy thread loses only one refill of each class to this, so no cache is asked its age. */
static bool maintain_purge(enum purge_depth depth, bool may_fence)
{
	threads_drain_caches(may_fence);
	shrink_note_purge();
	return arenas_purge(depth);
}

size_t fallow_trim(void)
{
	uint64_t before;

	fork_notice();
	before = counter_read(COUNTER_RETURNED_BYTES);
	purge_trim();
	return counter_read(COUNTER_RETURNED_BYTES) - before;
}

void fallow_malloc_check(void)
{
	fork_notice();
	threads_check();
	arenas_check();
	region_check();
}

STARTUP_LAYER static void maintain_init(void)
{
	static const struct purge_client client = { maintain_purge };

	purge_register(REGION_SPACE_MALLOC, &client);
}

/* What the plug-in has handed out and not freed stays where it is. */
UNLOAD_MEMORY static void maintain_unload(void)
{
	if (!loader_is_unloading())
		return;
	threads_unload();
	purge_trim();
	unload_regions();
}
