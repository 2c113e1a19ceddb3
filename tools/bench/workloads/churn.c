// SPDX-License-Identifier: MIT
/* Threads replace their own small objects at random. Nine in ten die young. */
#include "tools/bench/support/object.h"

#define YOUNG_SLOTS 256
#define OLD_SLOTS 16384

struct churner {
	struct object_maker maker;
	size_t replacements;
	struct object *young[YOUNG_SLOTS];
	struct object *old[OLD_SLOTS];
};

static struct churner churners[WORKLOAD_MAX_THREADS];

static void *churn(void *state)
{
	struct churner *churner = state;
	struct object_maker *maker = &churner->maker;

	for (size_t i = 0; i < churner->replacements; i++) {
		uint32_t pick = workload_random(&maker->random);

		object_replace(maker, i % 10 ? &churner->young[pick % YOUNG_SLOTS] :
					       &churner->old[pick % OLD_SLOTS]);
	}
	object_delete_all(maker, churner->young, YOUNG_SLOTS);
	object_delete_all(maker, churner->old, OLD_SLOTS);
	object_check_balance(maker->balance);
	return NULL;
}

int main(int argc, char **argv)
{
	size_t threads;

	workload_expect_arguments(argc, 2, "THREADS REPLACEMENTS-EACH");
	threads = workload_number(argv[1], 1, WORKLOAD_MAX_THREADS);
	for (size_t i = 0; i < threads; i++) {
		churners[i].maker.random = i + 1;
		churners[i].replacements = workload_number(argv[2], 1, SIZE_MAX);
	}
	object_choose_sizes();

	/* glibc takes no locks in a program that has never started a thread. */
	if (threads == 1)
		churn(churners);
	else
		workload_run_threads(churn, churners, sizeof(*churners), threads);
	return 0;
}
