// SPDX-License-Identifier: MIT
/*
 * A huge calloc has a dense head, which may be empty, and then one word written in each MiB: in
 * rising order, or scattered.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/support/workload.h"

#define MIB_WORDS (MIB / sizeof(uint64_t))
/* A prime above any count of MiB, so its multiples visit each remainder once. */
#define SCATTER_STRIDE 2654435761U

struct tail {
	uint64_t *words;
	size_t mib;
	bool scattered;
};

static uint64_t *tail_word(const struct tail *tail, size_t touch, uint64_t *random)
{
	size_t mib = tail->scattered ? (touch + 1) * SCATTER_STRIDE % tail->mib : touch;

	/* Even words only, which leaves each a neighbour that must still be zero. */
	return &tail->words[mib * MIB_WORDS + (workload_random_below(random, MIB_WORDS) & ~1U)];
}

static void tail_write(const struct tail *tail)
{
	uint64_t random = 1;

	for (size_t touch = 0; touch < tail->mib; touch++)
		*tail_word(tail, touch, &random) = touch + 1;
}

static void tail_check(const struct tail *tail)
{
	uint64_t random = 1;

	for (size_t touch = 0; touch < tail->mib; touch++) {
		const uint64_t *word = tail_word(tail, touch, &random);

		if (word[0] != touch + 1 || word[1] != 0)
			workload_fail("touch %zu or the zero beside it has changed", touch);
	}
}

int main(int argc, char **argv)
{
	size_t total_mib, head_mib;
	struct tail tail;
	uint64_t *words;

	workload_expect_arguments(argc, 3, "TOTAL-MIB HEAD-MIB rising|scattered");
	total_mib = workload_number(argv[1], 1, INT32_MAX);
	head_mib = workload_number(argv[2], 0, total_mib - 1);
	tail.scattered = strcmp(argv[3], "scattered") == 0;
	if (!tail.scattered && strcmp(argv[3], "rising") != 0)
		workload_fail("'%s' is neither rising nor scattered", argv[3]);

	words = workload_allocated(calloc(total_mib, MIB), total_mib * MIB);
	tail.words = words + head_mib * MIB_WORDS;
	tail.mib = total_mib - head_mib;

	for (size_t i = 0; i < head_mib * MIB_WORDS; i++)
		words[i] = ~i;
	tail_write(&tail);

	for (size_t i = 0; i < head_mib * MIB_WORDS; i++) {
		if (words[i] != ~i)
			workload_fail("word %zu of the head has changed", i);
	}
	tail_check(&tail);
	free(words);
	return 0;
}
