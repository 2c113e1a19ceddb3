/* SPDX-License-Identifier: MIT */
/* Each space's policy, and the target that it gives a thread. */
#ifndef FALLOW_NUMA_POLICY_H
#define FALLOW_NUMA_POLICY_H

#include "base/space.h"
#include "numa/target.h"

/*
 * Finds the topology and reads FALLOW_NUMA, once. It may open libnuma, so it is called from the
 * preload's constructor or from a public function, and never from malloc itself. Until then
 * everything goes to TARGET_ANYWHERE.
 */
PRIVATE_API void fallow_numa_start(void);

/* Likewise, but never waits for the lock: its holder may be in the loader, which has called malloc. */
void policy_try_to_start(void);

extern _Atomic bool policy_is_active;
const struct target *policy_look_up(enum fallow_space space, int node);

/* The target for @space's memory when it is used from @node, or by the caller for NODE_NONE. */
static inline const struct target *policy_target(enum fallow_space space, int node)
{
	/* Pairs with the release in policy_apply_setting(). */
	if (likely(!atomic_load_explicit(&policy_is_active, memory_order_acquire)))
		return TARGET_ANYWHERE;
	return policy_look_up(space, node);
}

#endif
