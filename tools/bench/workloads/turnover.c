// SPDX-License-Identifier: MIT
/* Short-lived threads, two at a time. Each inherits objects from threads that have exited. */
#include "tools/bench/support/object.h"

#define LANES 2
#define SLOTS 4096
#define REPLACEMENTS_PER_THREAD 4096

struct lane {
	struct object_maker maker;
	struct object *slots[SLOTS];
};

static struct lane lanes[LANES];

static void *serve(void *state)
{
	struct lane *lane = state;

	for (size_t i = 0; i < REPLACEMENTS_PER_THREAD; i++) {
		uint32_t slot = workload_random_below(&lane->maker.random, SLOTS);

		object_replace(&lane->maker, &lane->slots[slot]);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	size_t threads;

	workload_expect_arguments(argc, 1, "THREADS");
	threads = workload_number(argv[1], LANES, SIZE_MAX);
	object_choose_sizes();
	for (size_t i = 0; i < LANES; i++)
		lanes[i].maker.random = i + 1;

	for (size_t round = 0; round < threads / LANES; round++)
		workload_run_threads(serve, lanes, sizeof(*lanes), LANES);

	for (size_t i = 0; i < LANES; i++) {
		object_delete_all(&lanes[i].maker, lanes[i].slots, SLOTS);
		object_check_balance(lanes[i].maker.balance);
	}
	return 0;
}
