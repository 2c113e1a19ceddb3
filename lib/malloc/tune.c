/* SPDX-License-Identifier: MIT */
/* Does what each of mallopt()'s parameters promises, in terms of Fallow's heap. */
#include "malloc/tune.h"

#include <malloc.h>
#include <sys/single_threaded.h>

#include "base/kernel/seccomp.h"
#include "base/threads/fork.h"
#include "malloc/arena.h"
#include "malloc/perturb.h"
#include "malloc/threads.h"
#include "malloc/threshold.h"

_Atomic int perturb_value;

/* The slow paths then open only the classes that may still be cached. */
static void tune_close_caches(void)
{
	threads_drain_caches(!__libc_single_threaded && !seccomp_has_tightened());
}

static void tune_regions(int parameter, long value)
{
	struct region_tuning tuning = region_tuning();

	if (parameter == M_TRIM_THRESHOLD) {
		tuning.trim_threshold = (size_t)value;
		tuning.trims_on_free = value >= 0;
	} else if (parameter == M_TOP_PAD) {
		tuning.top_pad = (size_t)value;
	} else {
		tuning.drops_witnessed = true;
	}
	region_tune(tuning);
}

void fallow_tune(int parameter, long value)
{
	fork_notice();
	switch (parameter) {
	case M_TRIM_THRESHOLD:
	case M_TOP_PAD:
		threshold_fix();
		tune_regions(parameter, value);
		break;
	case M_MMAP_THRESHOLD:
		threshold_set((size_t)value);
		tune_regions(parameter, value);
		tune_close_caches();
		break;
	case M_MMAP_MAX:
		/* No block has a mapping to itself, so any other limit is kept as it is. */
		threshold_enable(value > 0);
		tune_close_caches();
		break;
	case M_PERTURB:
		relaxed_store(&perturb_value, (int)value);
		tune_close_caches();
		break;
	case M_ARENA_MAX:
		if (value > 0)
			arenas_set_limit((size_t)value);
		break;
	case M_ARENA_TEST:
		if (value > 0)
			arenas_set_untested((size_t)value);
		break;
	default:
		break;
	}
}
