/* SPDX-License-Identifier: MIT */
/*
 * The beacon: where a process's copy of Fallow keeps its state. An ELF note leads to it, so it is found
 * in a static program and a stripped one alike, and costs the process nothing.
 */
#ifndef FALLOW_DUMP_BEACON_H
#define FALLOW_DUMP_BEACON_H

#include "base/counters.h"
#include "code/space.h"
#include "gc/metadata.h"
#include "malloc/cache.h"
#include "profile/store.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "uffd/pager.h"

#define BEACON_NOTE_NAME "Fallow"
#define BEACON_NOTE_TYPE 1

struct release {
	char version[24];
	uint64_t layout; /* tells builds of one version apart */
};

/* The note holds the distance from its own word to this. The first field is in every release. */
struct beacon {
	struct release release;
	const struct counters *counters;
	const struct pager_status *pager;
	const struct pool *pool;
	const size_t *mapped_bytes;
	const struct reservation *reservations;
	const _Atomic size_t *reservation_count;
	struct cache *const _Atomic *caches;
	struct gc_leaf **const *gc_leaves;
	struct fallow_code_space *const _Atomic *code_spaces;
	const struct profile_store *profile_store;
	struct adoption_control *desk;
};

extern const struct beacon beacon;

#endif
