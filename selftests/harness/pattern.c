// SPDX-License-Identifier: MIT
/* Writes and checks the contents of blocks. */
#include "selftests/harness/pattern.h"

#include "selftests/harness/expect.h"

#define STEP UINT64_C(0x9e3779b97f4a7c15)

/* Between words, so small that they compress. */
#define WORD_STEP 1

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

uint64_t pattern_random(uint64_t *state)
{
	unsigned __int128 product;

	*state += STEP;
	product = (unsigned __int128)*state * (*state ^ UINT64_C(0xd1b54a32d192ed03));
	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

void pattern_fill(void *block, size_t size, uint64_t seed)
{
	uint64_t word = pattern_random(&seed);
	unsigned char *bytes = block;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word), word += WORD_STEP)
		*(loose_word *)(bytes + at) = word;
	for (size_t i = 0; at + i < size; i++)
		bytes[at + i] = ((unsigned char *)&word)[i];
}

static bool follows(const unsigned char *bytes, size_t size, uint64_t word, uint64_t step)
{
	size_t at = 0;

	for (; at + sizeof(word) <= size && *(const loose_word *)(bytes + at) == word; word += step)
		at += sizeof(word);
	for (size_t i = 0; i < sizeof(word) && at + i < size; i++) {
		unsigned char wanted = ((unsigned char *)&word)[i];

		if (bytes[at + i] != wanted) {
			TH_LOG("byte %zu of the %zu at %p is %#x, not %#x", at + i, size,
			       (const void *)bytes, bytes[at + i], wanted);
			return false;
		}
	}
	return at + sizeof(word) > size;
}

bool pattern_holds(const void *block, size_t size, uint64_t seed)
{
	return follows(block, size, pattern_random(&seed), WORD_STEP);
}

bool pattern_is_zero(const void *block, size_t size)
{
	return follows(block, size, 0, 0);
}
