// SPDX-License-Identifier: MIT
/* Buffers of 64 KiB to 16 MiB come and go. Each is filled, and read back a byte to a page. */
#include <stdlib.h>
#include <string.h>

#include "tools/bench/support/workload.h"

#define LIVE_BUFFERS 24
#define SMALLEST (64 * KIB)
#define DOUBLINGS 8

struct buffer {
	uint8_t *bytes;
	size_t size;
	uint8_t filler;
};

/* Every doubling of size is as likely as any other. */
static void buffer_fill(struct buffer *buffer, uint64_t *random)
{
	uint32_t least = (uint32_t)SMALLEST << workload_random_below(random, DOUBLINGS);

	buffer->size = least + workload_random_below(random, least);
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

	workload_expect_arguments(argc, 1, "BUFFERS");
	count = workload_number(argv[1], 1, SIZE_MAX);

	for (size_t i = 0; i < count; i++) {
		struct buffer *buffer = &buffers[workload_random_below(&random, LIVE_BUFFERS)];

		buffer_drain(buffer);
		buffer_fill(buffer, &random);
	}
	for (size_t i = 0; i < LIVE_BUFFERS; i++)
		buffer_drain(&buffers[i]);
	return 0;
}
