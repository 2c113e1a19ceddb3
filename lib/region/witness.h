/* SPDX-License-Identifier: MIT */
/*
 * Witnesses: pages at the end of a region that its owner never hands out. Whatever a host sets on a
 * range splits the mapping at the range's ends. So a region that is still one mapping with its witness
 * has no file, protection, key, lock, policy, registration or advice that the rest of the heap lacks.
 */
#ifndef FALLOW_REGION_WITNESS_H
#define FALLOW_REGION_WITNESS_H

#include "base/compiler.h"
#include "base/data/span.h"
#include "base/kernel/geometry.h"

/* The C library's header leaves a spare page after its blocks, and a host may round up into that. */
static inline size_t witness_size(void)
{
	return 2 * geometry_page();
}

/*
 * Whether the host is shown to have left nothing on @span, which ends with a witness. Guard markers
 * split no mapping, so they are removed instead, from its part @given_up. The caller does not hold
 * the pool's lock.
 */
bool witness_clears(struct span span, struct span given_up);

/* The host is putting pages into a pipe, which would show whatever their next owner writes. */
PRIVATE_API void fallow_witness_note_splice(void);

/* Whether no block can be cleared any more. */
bool witness_is_blind(void);

/* Lets @span be read in spite of guard markers, which the C library's realloc would have moved. */
void witness_remove_guards(struct span span);

#endif
