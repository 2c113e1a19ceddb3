// SPDX-License-Identifier: MIT
/*
 * Vectors grow by half through realloc as they are appended to. The same number of bytes goes into
 * short ones, into middling ones, and into a single long one.
 */
#include <stdlib.h>

#include "tools/bench/support/workload.h"

#define SIDE_BY_SIDE 4
#define RECORD_WORDS 8

struct vector {
	uint64_t *words;
	size_t length;
	size_t capacity;
};

static void vector_append(struct vector *vector, uint64_t seed)
{
	size_t length = vector->length;

	if (length + RECORD_WORDS > vector->capacity) {
		size_t size;

		vector->capacity += vector->capacity / 2 + RECORD_WORDS;
		size = vector->capacity * sizeof(uint64_t);
		vector->words = workload_allocated(realloc(vector->words, size), size);
	}
	for (size_t i = 0; i < RECORD_WORDS; i++)
		vector->words[length + i] = seed + length + i;
	vector->length = length + RECORD_WORDS;
}

static void vector_finish(struct vector *vector, uint64_t seed)
{
	/* A prime stride of under a page reaches every page, each at another offset. */
	for (size_t i = 0; i < vector->length; i += 127) {
		if (vector->words[i] != seed + i)
			workload_fail("word %zu of %zu was lost by realloc", i, vector->length);
	}
	free(vector->words);
}

/* Grows @count vectors in step, so that none has the end of the heap to itself. */
static void grow_together(size_t count, size_t bytes_each, uint64_t seed)
{
	struct vector vectors[SIDE_BY_SIDE] = { { NULL, 0, 0 } };

	while (vectors[0].length * sizeof(uint64_t) < bytes_each) {
		for (size_t i = 0; i < count; i++)
			vector_append(&vectors[i], seed + i);
	}
	for (size_t i = 0; i < count; i++)
		vector_finish(&vectors[i], seed + i);
}

/* Final sizes vary from half of @typical to one and a half times it. */
static void grow_many(size_t total, uint32_t typical, uint64_t *random)
{
	for (size_t done = 0; done < total;) {
		size_t bytes_each = typical / 2 + workload_random_below(random, typical);

		grow_together(SIDE_BY_SIDE, bytes_each, workload_random(random));
		done += SIDE_BY_SIDE * bytes_each;
	}
}

int main(int argc, char **argv)
{
	uint64_t random = 1;
	size_t total;

	workload_expect_arguments(argc, 1, "MIB");
	total = workload_number(argv[1], 1, SIZE_MAX / MIB) * MIB;

	grow_many(total, 8 * KIB, &random);
	grow_many(total, 2 * MIB, &random);
	grow_together(1, total, workload_random(&random));
	return 0;
}
