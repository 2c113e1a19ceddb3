// SPDX-License-Identifier: MIT
/* Buffers of up to many MiB come and go. Each is filled, and read back a byte to a page. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/support/workload.h"

#define LIVE_BUFFERS 24
#define SMALLEST (64 * KIB)
#define DOUBLINGS 8
#define LARGE_LEAST MIB
#define LARGE_MOST (25 * MIB)

struct buffer {
	uint8_t *bytes;
	size_t size;
	uint8_t filler;
};

/* From 64 KiB to 16 MiB. Every doubling of size is as likely as any other. */
static size_t size_mixed(uint64_t *random)
{
	uint32_t least = (uint32_t)SMALLEST << workload_random_below(random, DOUBLINGS);

	return least + workload_random_below(random, least);
}

static size_t size_large(uint64_t *random)
{
	return LARGE_LEAST + workload_random_below(random, LARGE_MOST - LARGE_LEAST + 1);
}

static void buffer_fill(struct buffer *buffer, size_t size, uint64_t *random)
{
	buffer->size = size;
	buffer->filler = (uint8_t)(1 + workload_random_below(random, UINT8_MAX));
	buffer->bytes = workload_allocated(malloc(buffer->size), buffer->size);
	memset(buffer->bytes, buffer->filler, buffer->size);
}

static void buffer_drain(struct buffer *buffer)
{
	for (size_t at = 0; at < buffer->size; at += 4 * KIB) {
		if (buffer->bytes[at] != buffer->filler)
			workload_fail("byte %zu of a buffer of %zu changed", at, buffer->size);
	}
	free(buffer->bytes);
}

int main(int argc, char **argv)
{
	static struct buffer buffers[LIVE_BUFFERS];
	uint64_t random = 1;
	size_t count;
	bool large;

	workload_expect_arguments(argc, 2, "mixed|large BUFFERS");
	large = strcmp(argv[1], "large") == 0;
	if (!large && strcmp(argv[1], "mixed") != 0)
		workload_fail("'%s' is neither mixed nor large", argv[1]);
	count = workload_number(argv[2], 1, SIZE_MAX);

	for (size_t i = 0; i < count; i++) {
		struct buffer *buffer = &buffers[workload_random_below(&random, LIVE_BUFFERS)];

		buffer_drain(buffer);
		buffer_fill(buffer, large ? size_large(&random) : size_mixed(&random), &random);
	}
	for (size_t i = 0; i < LIVE_BUFFERS; i++)
		buffer_drain(&buffers[i]);
	return 0;
}
