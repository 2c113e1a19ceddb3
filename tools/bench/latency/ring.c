// SPDX-License-Identifier: MIT
/* A message is 1 KiB, and every word of it is its number. */
#include "tools/bench/latency/ring.h"

#include <inttypes.h>

#include "tools/bench/heap/collector/collector.h"

#define MESSAGE_WORDS 126

/* It is huge, so it never moves. */
static struct array *ring;

static void ring_put(uint64_t number)
{
	struct array *message = collector_new_array(OBJECT_WORDS, MESSAGE_WORDS);

	for (size_t i = 0; i < MESSAGE_WORDS; i++)
		message->elements[i] = number;
	collector_store(ring, &ring->elements[number % ring->length], message);
}

void ring_create(size_t messages)
{
	ring = collector_get(collector_push(collector_new_array(OBJECT_REFERENCES, messages)));
	for (uint64_t number = 0; number < messages; number++)
		ring_put(number);
}

void ring_step(uint64_t first, size_t count)
{
	for (uint64_t step = first; step < first + count; step++) {
		const struct array *oldest = (struct array *)ring->elements[step % ring->length];

		if (oldest->elements[MESSAGE_WORDS - 1] != step)
			workload_fail("message %" PRIu64 " has been lost", step);
		ring_put(step + ring->length);
	}
}
