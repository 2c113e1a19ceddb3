/* SPDX-License-Identifier: MIT */
/*
 * The debug descriptor: where a process's copy of Fallow keeps its state. An ELF note leads to it, so
 * it is found in a static program and a stripped one alike, and costs the process nothing.
 */
#ifndef FALLOW_DUMP_DESCRIPTOR_H
#define FALLOW_DUMP_DESCRIPTOR_H

#include "base/counters.h"
#include "base/kernel/proc.h"
#include "code/space.h"
#include "gc/metadata.h"
#include "malloc/cache.h"
#include "profile/window.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "uffd/pager.h"

#define DEBUG_NOTE_NAME "Fallow"
#define DEBUG_NOTE_TYPE 1

/* What a look at a process finds. The stats server sends it as it is, so it is part of the layout. */

struct usage_bytes {
	uint64_t live;
	uint64_t resident;
	uint64_t reserved;
};

struct usage {
	struct usage_bytes total;
	struct usage_bytes spaces[REGION_SPACE_COUNT];
	struct usage_bytes classes[CLASS_END];
	struct usage_bytes nodes[NODES_MAX + 1]; /* the last is for memory that is meant for none */
};

struct inspection {
	struct fallow_stats stats;
	struct counters counters;
	struct proc_sizes sizes;
	int usage_result; /* the page map can be out of reach when the rest is not */
	struct usage usage;
};

struct release {
	char version[24];
	uint64_t layout; /* tells builds of one version apart */
};

/* The note holds the distance from its own word to this. The first field is in every release. */
struct debug_descriptor {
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
	struct window_request *window_request; /* NULL where there is no profiler */
	struct adoption_control *control;
};

extern const struct debug_descriptor debug_descriptor;

#endif
