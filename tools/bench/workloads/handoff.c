// SPDX-License-Identifier: MIT
/* A producer makes small objects and a consumer on another thread checks and frees them. */
#include <sched.h>
#include <stdatomic.h>

#include "tools/bench/support/object.h"

#define BATCH_OBJECTS 64
#define RING_BATCHES 64

enum role {
	PRODUCER,
	CONSUMER,
	ROLES
};

struct party {
	struct object_maker maker;
	/* Batches finished. Its release store pairs with the acquire load in wait_for(). */
	_Alignas(128) atomic_size_t done;
};

static struct party parties[ROLES] = { [PRODUCER].maker.random = 1 };
static struct object *ring[RING_BATCHES][BATCH_OBJECTS];
static size_t batches;

static void wait_for(struct party *other, size_t done)
{
	while (atomic_load_explicit(&other->done, memory_order_acquire) < done)
		sched_yield();
}

static void produce(struct party *producer, size_t batch)
{
	if (batch >= RING_BATCHES)
		wait_for(&parties[CONSUMER], batch - RING_BATCHES + 1);
	for (size_t i = 0; i < BATCH_OBJECTS; i++)
		ring[batch % RING_BATCHES][i] = object_new(&producer->maker);
}

static void consume(struct party *consumer, size_t batch)
{
	wait_for(&parties[PRODUCER], batch + 1);
	object_delete_all(&consumer->maker, ring[batch % RING_BATCHES], BATCH_OBJECTS);
}

static void *take_part(void *state)
{
	struct party *party = state;

	for (size_t batch = 0; batch < batches; batch++) {
		if (party == &parties[PRODUCER])
			produce(party, batch);
		else
			consume(party, batch);
		atomic_store_explicit(&party->done, batch + 1, memory_order_release);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	workload_expect_arguments(argc, 1, "OBJECTS");
	batches = workload_number(argv[1], BATCH_OBJECTS, SIZE_MAX) / BATCH_OBJECTS;
	object_choose_sizes();

	workload_run_threads(take_part, parties, sizeof(*parties), ROLES);
	object_check_balance(parties[PRODUCER].maker.balance + parties[CONSUMER].maker.balance);
	return 0;
}
