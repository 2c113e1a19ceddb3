/* SPDX-License-Identifier: MIT */
/*
 * A mirror: a copy of the profile store that outlives a killed process. It is a file in memory, which each process
 * makes as it starts or is forked, and hands to fallowctl's watcher. Every change to the store is repeated there.
 */
#ifndef FALLOW_PROFILE_MIRROR_H
#define FALLOW_PROFILE_MIRROR_H

#include "profile/entries.h"
#include "profile/handover.h"

#define PROFILE_COMMAND_MAX (4 * KIB)

/* This takes the place of the store's buckets. The entries follow at their own offsets. */
struct mirror {
	uint32_t size;		    /* of this struct, which tells builds apart */
	_Atomic int retirements;    /* by its own profile, or by exec; 0 while it is needed */
	_Atomic bool may_have_left; /* by exit or exec, without retiring */
	_Atomic bool is_stale;	    /* it could not grow */
	char arguments[PROFILE_COMMAND_MAX];
	struct profile_store store;
};

_Static_assert(sizeof(struct mirror) <= PROFILE_STORE_FIRST, "it ends before the entries");

/* What the watcher holds of one. */
struct mirror_view {
	const struct mirror *head; /* mapped from the file; or NULL */
	size_t file_size;
};

/* Gives this process one, unless it has tried to already or has no watcher. It takes the store's lock. */
void mirror_open(void);

/* These need the lock. They repeat the store's totals, and @bytes of its entries or else its moments. */
void mirror_update(struct span bytes);
void mirror_update_moments(void);

/* For a process that has seen to its own profile, and knows that it is not the child of vfork(). */
void mirror_retire(void);

/*
 * The first two bracket an exec, and the third comes before an exit that leaves no profile. They take no lock. The
 * child of vfork() may call them, to no effect.
 */
PRIVATE_API bool fallow_mirror_begin_exec(void);
PRIVATE_API void fallow_mirror_end_exec(bool has_retired);
PRIVATE_API void fallow_mirror_note_exit(void);

/* This process's id in the command's PID namespace, or 0 if it has not learnt that. */
pid_t mirror_process_id(void);

/*
 * Makes every system call that a mirror needs, and hands an empty one to @post. Returns the number of seccomp filters
 * that have let it, or -1. They may kill the process instead.
 */
PRIVATE_API int fallow_mirror_rehearse(struct post_name post);

#endif
