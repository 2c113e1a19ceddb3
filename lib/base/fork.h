/* SPDX-License-Identifier: MIT */
/* Takes every part through fork in one order, and notices forks that skip the C library. */
#ifndef FALLOW_BASE_FORK_H
#define FALLOW_BASE_FORK_H

#include <stdbool.h>

#include "base/atomic.h"
#include "base/compiler.h"

/* The lock order: a thread that holds one part's lock may take only those of later parts. */
enum fork_part {
	FORK_COLD,
	FORK_WORKERS,
	FORK_POLICIES,
	FORK_CACHES,
	FORK_ARENAS,
	FORK_REGIONS,
	FORK_PAGER,
	FORK_ARCHIVE,
	FORK_COLD_CHILD, /* no lock: a child must learn first that it lacks pages */
	FORK_PART_COUNT,
};

struct fork_hooks {
	/* Both NULL for a part that fork does not wait for. */
	void (*lock)(void);
	void (*unlock)(void);
	/*
	 * Runs in the child, later parts first. After fork() all locks are free by then. After a raw
	 * fork one may be held by a thread that no longer exists: what it guards must be given up.
	 */
	void (*child)(void);
};

void fork_register(enum fork_part part, const struct fork_hooks *hooks);

/* Makes fork_notice() work from now on. Fallow must call this before it starts a thread. */
int fork_arm(void);

/* False in the child of a raw fork or vfork, where the C library cannot safely start a thread. */
bool fork_is_known_to_libc(void);

/* How many forks that Fallow has noticed lie behind this process. */
extern unsigned int fork_count;

static inline unsigned int fork_generation(void)
{
	return fork_count;
}

extern _Atomic unsigned char *_Atomic fork_sentinel;
void fork_recover(void);

enum fork_sentinel_state {
	FORK_SENTINEL_WIPED,
	FORK_SENTINEL_RECOVERING,
	FORK_SENTINEL_INTACT,
};

/* Every entry from the host calls this before it takes a lock. */
static inline void fork_notice(void)
{
	/* The acquires pair with the releases in fork_arm() and fork_enter_child(). */
	_Atomic unsigned char *sentinel =
		atomic_load_explicit(&fork_sentinel, memory_order_acquire);

	if (unlikely(atomic_load_explicit(sentinel, memory_order_acquire) != FORK_SENTINEL_INTACT))
		fork_recover();
}

#endif
