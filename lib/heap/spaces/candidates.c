/* SPDX-License-Identifier: MIT */
/* A block with more referrers than a pause can update is withdrawn, which also bounds the lists. */
#include "heap/spaces/candidates.h"

#include <stdlib.h>

#include "base/kernel/inject.h"

#define REFERRERS_MAX (GC_BLOCK_SIZE / WORD)

bool candidates_open(struct fallow_heap *heap)
{
	struct candidates *candidates = &heap->spaces.candidates;

	ASSERT(!candidates->all);
	*candidates = (struct candidates){
		.all = inject_failure(INJECT_MALLOC) ?
			       NULL :
			       calloc(CANDIDATES_MAX, sizeof(*candidates->all)),
		.most_referrers = size_min(heap->roots.most_remembered, REFERRERS_MAX),
	};
	return candidates->all;
}

void candidates_add(struct fallow_heap *heap, struct gc_block *block)
{
	struct candidates *candidates = &heap->spaces.candidates;

	ASSERT(candidates->count < CANDIDATES_MAX && block->space == FALLOW_SPACE_OLD &&
	       !block->is_huge);
	candidates->all[candidates->count++].block = block;
	relaxed_store(gc_candidate_of(block->span.start), (uint16_t)candidates->count);
	space_for_each_node(sweepers, &heap->spaces.of[FALLOW_SPACE_OLD]) {
		if (sweepers->small.block == block)
			sweepers->small.block = NULL;
		if (sweepers->medium.block == block)
			sweepers->medium.block = NULL;
	}
}

void candidates_withdraw(struct candidate *candidate)
{
	candidate->is_withdrawn = true;
	vector_free(&candidate->referrers);
}

/* A marker's stale reference may have led it to another heap's candidate. */
void candidates_list(struct candidates *candidates, uintptr_t referrer)
{
	const size_t number = referrer >> REFERRER_NUMBER_SHIFT;
	const uintptr_t slot = referrer & ADDRESS_MASK;
	struct candidate *candidate =
		number <= candidates->count ? &candidates->all[number - 1] : NULL;

	if (candidate && !candidate->is_withdrawn &&
	    (!slot || candidate->referrers.count == candidates->most_referrers ||
	     !vector_push(&candidate->referrers, slot)))
		candidates_withdraw(candidate);
}

void candidates_close(struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++) {
		relaxed_store(gc_candidate_of(candidates->all[i].block->span.start), 0);
		vector_free(&candidates->all[i].referrers);
	}
	free(candidates->all);
	*candidates = (struct candidates){ 0 };
}
