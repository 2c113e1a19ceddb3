/* SPDX-License-Identifier: MIT */
/* The one fork handler, which takes every part through fork; and the one way to notice a child. */
#ifndef FALLOW_BASE_THREADS_FORK_H
#define FALLOW_BASE_THREADS_FORK_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/port/port.h"
#include "base/threads/lock.h"

/* The parts that have fork hooks, in the order that the hooks run. For the lock order see rank.h. */
enum fork_part {
	FORK_MUTATOR, /* no lock: while this thread waits for any below, their holder may stop its world */
	FORK_UNWINDER, /* it waits for threads that may need any later part's lock */
	FORK_SERVICE,
	FORK_LIBGC,
	FORK_WORLDS,
	FORK_CODE,
	FORK_SNAPSHOTS,
	FORK_COLD,
	FORK_MARKERS,
	FORK_POLICIES,
	FORK_CACHES,
	FORK_ARENAS,
	FORK_REGIONS,
	FORK_PAGER,
	FORK_PROFILE_STORE,
	FORK_WINDOW,
	FORK_STATS,
	FORK_COLD_CHILD, /* no lock: a child must first be able to touch its pages */
	FORK_PART_COUNT,
};

enum fork_kind {
	FORK_BY_LIBC,
	FORK_RAW, /* by a bare system call or _Fork(), which run no handlers */
};

typedef void lock_visitor(struct lock *lock);

/* Any hook may be NULL. Before the fork the parts go first to last, and after it last to first. */
struct fork_hooks {
	/* Brings the part's threads or data to rest. It may allocate. */
	void (*prepare)(void);
	/* Visits, by rising rank, the locks that fork must hold if the process has ever had threads. */
	void (*visit_locks)(lock_visitor *visit);
	/* Runs once all those are held, if the process has ever had threads. It must not wait for the host. */
	void (*seal)(void);
	void (*parent)(void);
	/*
	 * Runs in any child that may have lost threads, and must not allocate. If lock_break() frees
	 * a lock, the data that it guards must be abandoned. If lock_is_mine(), a signal has
	 * interrupted the holder, which will resume: the data must be left alone.
	 */
	void (*recover)(enum fork_kind kind);
	/* Runs in the child of fork() alone, once every part has recovered. It may allocate. */
	void (*child)(void);
};

void fork_register(enum fork_part part, const struct fork_hooks *hooks);

/* For a prepare hook that needs its lock early. lock_release_after_fork() gives it back. */
void fork_take_lock(struct lock *lock);

/* For a hook: whether a signal handler or callback has forked while this thread held a lock. */
bool fork_is_interrupting(void);

/* Takes and releases each lock that the parts visit, and so waits for its present holder. */
void fork_await_lock_holders(void);

/* For a hook: whether fallow_fork_call() has found that a signal handler may be forking. */
bool fork_may_be_in_handler(void);

/*
 * For a preload: makes @call, the C library's fork(). Once Fallow has started a thread, fork() takes
 * the C library's locks, and in a signal handler it could wait for the interrupted call. So if the
 * host has one thread and may be in a handler, the C library is told that the process is
 * single-threaded.
 */
PRIVATE_API pid_t fallow_fork_call(pid_t (*call)(void));

/* Makes fork_notice() work from now on. Fallow must call this before it starts a thread. */
int fork_arm(void);

/* False in the child of a raw fork or vfork, where the C library cannot safely start a thread. */
bool fork_is_known_to_libc(void);

/* Whether this is known to be a child that runs in its parent's memory, as after vfork(). */
bool fork_shares_memory(void);

/* How many noticed forks separate this process from the one that loaded the library. */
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
	/* The acquires pair with the releases in fork_arm() and fork_recover_parts(). */
	_Atomic unsigned char *sentinel =
		atomic_load_explicit(&fork_sentinel, memory_order_acquire);

	if (unlikely(atomic_load_explicit(sentinel, memory_order_acquire) != FORK_SENTINEL_INTACT))
		fork_recover();
}

#endif
