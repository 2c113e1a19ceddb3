/* SPDX-License-Identifier: MIT */
/* This process's debug descriptor, and its note. */
#include "dump/descriptor.h"

#include <fallow/version.h>

#include "base/port/port.h"
#include "malloc/arena.h"
#include "malloc/threads.h"
#include "region/unit.h"

/* Each size has its own weight, so that a field that moves between them is noticed too. */
#define LAYOUT                                                                                     \
	(sizeof(struct debug_descriptor) + 3 * sizeof(struct counters) + 5 * sizeof(struct pool) + \
	 7 * sizeof(struct reservation) + 11 * sizeof(struct zone) + 13 * sizeof(struct cache) +   \
	 17 * sizeof(struct arena) + 19 * sizeof(struct slab) + 23 * sizeof(struct gc_leaf) +      \
	 29 * sizeof(struct fallow_code_space) + 31 * sizeof(struct profile_store) +               \
	 37 * sizeof(struct entry) + 41 * sizeof(struct target) + 43 * sizeof(struct inspection) + \
	 47 * sizeof(struct adoption_control))

__attribute__((used)) const struct debug_descriptor debug_descriptor = {
	.release = { FALLOW_VERSION, LAYOUT },
	.counters = &counters,
	.pager = &pager_status,
	.pool = &pool,
	.mapped_bytes = &unit_mapped_bytes,
	.reservations = reservations,
	.reservation_count = &reservation_count,
	.caches = &threads_caches,
	.gc_leaves = &gc_leaves,
	.code_spaces = &space_first,
	.profile_store = &profile_store,
	.window_request = PORT_IS_GLIBC ? &window_request : NULL,
	.control = &adoption_control,
};

/* clang-format off */
__asm__(".pushsection .note.fallow, \"a\", %note\n"
	".balign 4\n"
	".long 2f - 1f, 4, " STRINGIFY(DEBUG_NOTE_TYPE) "\n"
	"1: .asciz \"" DEBUG_NOTE_NAME "\"\n"
	"2: .balign 4\n"
	".long debug_descriptor - .\n"
	".popsection");
/* clang-format on */
