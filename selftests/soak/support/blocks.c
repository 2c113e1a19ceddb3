// SPDX-License-Identifier: MIT
/* Blocks from malloc, each filled with a pattern. */
#include <stdlib.h>

#include "selftests/soak/support/soak.h"

#define SLOTS 8192
#define SHELVES 24

static struct slot {
	pthread_mutex_t lock;
	char *start;
	size_t size;
	uint64_t seed;
} slots[SLOTS];

/* The main thread's. */
static struct chain *archive[SHELVES];

void blocks_open(void)
{
	for (size_t i = 0; i < SLOTS; i++)
		pthread_mutex_init(&slots[i].lock, NULL);
	for (size_t i = 0; i < SHELVES; i++)
		archive[i] = heap_grow(MIB, i % 3 ? 0 : MIB);
}

/* Only a few slots have large blocks, so that the total is steady. */
static size_t blocks_pick_size(size_t index, uint64_t *random)
{
	const size_t most = index < 2  ? 10 * MIB :
			    index < 64 ? 512 * KIB :
					 (size_t)16 << index % 10;

	return soak_pick(random, most) + 1;
}

static bool blocks_replace(struct slot *slot, size_t size, uint64_t *random)
{
	const size_t way = soak_pick(random, 4);
	char *start;

	ASSERT_TRUE(pattern_holds(slot->start, slot->size, slot->seed));
	if (way == 0)
		start = realloc(slot->start, size);
	else if (way == 1)
		start = aligned_alloc((size_t)16 << soak_pick(random, 10), size);
	else
		start = way == 2 ? calloc(1, size) : malloc(size);
	if (!start)
		return false;
	if (way == 0)
		ASSERT_TRUE(pattern_holds(start, size_min(size, slot->size), slot->seed));
	else
		free(slot->start);
	ASSERT_TRUE(way != 2 || pattern_is_zero(start, size));
	slot->start = start;
	pattern_fill(start, slot->size = size, slot->seed = pattern_random(random));
	return true;
}

void blocks_work(struct worker *worker)
{
	bool succeeded;

	do {
		const size_t index = soak_pick(&worker->random, SLOTS);

		pthread_mutex_lock(&slots[index].lock);
		succeeded = blocks_replace(&slots[index], blocks_pick_size(index, &worker->random),
					   &worker->random);
		pthread_mutex_unlock(&slots[index].lock);
	} while (soak_step(worker, succeeded));
}

void blocks_renew_archive(uint64_t *random)
{
	const size_t index = soak_pick(random, SHELVES);

	heap_release(archive[index]);
	archive[index] = heap_grow(MIB, index % 3 ? 0 : MIB);
}

void blocks_check_archive(void)
{
	for (size_t i = 0; i < SHELVES; i++)
		heap_verify(archive[i]);
}
