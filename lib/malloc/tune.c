/* SPDX-License-Identifier: MIT */
/* Does what each of mallopt()'s parameters promises, in terms of Fallow's heap. */
#include "malloc/tune.h"

#include <malloc.h>

#include "base/threads/fork.h"
#include "malloc/arena.h"
#include "malloc/slow.h"
#include "malloc/threads.h"
#include "malloc/threshold.h"
#include "region/purge.h"
#include "region/retain.h"

/* Afterwards the slow paths give room only to the classes that may still be cached. */
static void tune_close_caches(void)
{
	threads_drain_caches(purge_host_may_fence());
}

static void tune_retention(int parameter, long value)
{
	lock_acquire(&pool.lock);
	if (parameter == M_TRIM_THRESHOLD) {
		retain_tuning.trim_threshold = (size_t)value;
		retain_tuning.trims_on_free = value >= 0;
	} else if (parameter == M_TOP_PAD) {
		retain_tuning.top_pad = (size_t)value;
	} else {
		retain_tuning.has_no_quota = true;
	}
	lock_release(&pool.lock);
}

void fallow_tune(int parameter, long value)
{
	fork_notice();
	switch (parameter) {
	case M_TRIM_THRESHOLD:
	case M_TOP_PAD:
		threshold_fix();
		tune_retention(parameter, value);
		break;
	case M_MMAP_THRESHOLD:
		threshold_set((size_t)value);
		tune_retention(parameter, value);
		tune_close_caches();
		break;
	case M_MMAP_MAX:
		/* No block has a mapping to itself here, so any limit above 0 is met already. */
		threshold_enable(value > 0);
		tune_close_caches();
		break;
	case M_PERTURB:
		relaxed_store(&slow_perturb, (int)value);
		tune_close_caches();
		break;
	case M_ARENA_MAX:
	case M_ARENA_TEST:
		if (value > 0)
			arenas_tune(parameter, (size_t)value);
		break;
	default:
		break;
	}
}
