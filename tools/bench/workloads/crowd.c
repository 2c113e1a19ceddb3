// SPDX-License-Identifier: MIT
/* Each of many threads makes and frees two objects of every size, then waits for all the rest. */
#include <pthread.h>
#include <unistd.h>

#include "tools/bench/support/object.h"

#define MAX_THREADS 4096
#define SMALLEST 16
#define LARGEST (256 * KIB)
#define STACK_BYTES (64 * KIB)

static pthread_barrier_t everyone_done;

static void *visit_sizes(void *seed)
{
	struct object_maker maker = { .random = (uintptr_t)seed };

	for (uint32_t size = SMALLEST; size <= LARGEST; size += SMALLEST + size / 8) {
		struct object *first = object_new_sized(&maker, size);
		struct object *second = object_new_sized(&maker, size);

		object_delete(&maker, first);
		object_delete(&maker, second);
	}
	object_check_balance(maker.balance);
	pthread_barrier_wait(&everyone_done);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	size_t least_stack = (size_t)sysconf(_SC_THREAD_STACK_MIN);
	pthread_attr_t attributes;
	size_t count;

	workload_expect_arguments(argc, 1, "THREADS");
	count = workload_number(argv[1], 1, MAX_THREADS);
	pthread_barrier_init(&everyone_done, NULL, (unsigned int)count);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes,
				  least_stack > STACK_BYTES ? least_stack : STACK_BYTES);

	for (size_t i = 0; i < count; i++) {
		int error = pthread_create(&threads[i], &attributes, visit_sizes, (void *)i);

		if (error)
			workload_fail("cannot start thread %zu: %s", i, strerror(error));
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
