// SPDX-License-Identifier: MIT
/* Starts a workload's threads, and waits for them without holding up collections. */
#include "tools/bench/shared/workers.h"

#include <pthread.h>
#include <string.h>

#include "tools/bench/heap/collector/run.h"
#include "tools/bench/support/workload.h"

struct worker {
	pthread_t thread;
	size_t (*work)(size_t index, size_t threads);
	size_t index;
	size_t threads;
	size_t result;
};

static void *workers_work(void *data)
{
	struct worker *worker = data;

	collector_enter(worker->index);
	worker->result = worker->work(worker->index, worker->threads);
	collector_leave(worker->index);
	return NULL;
}

static void workers_join(void *data)
{
	const struct worker *worker = data;

	pthread_join(worker->thread, NULL);
}

size_t workers_run(size_t (*work)(size_t index, size_t threads), size_t threads)
{
	struct worker workers[WORKLOAD_MAX_THREADS];
	size_t sum;

	for (size_t i = threads - 1; i; i--) {
		int error;

		workers[i] = (struct worker){ .work = work, .index = i, .threads = threads };
		error = pthread_create(&workers[i].thread, NULL, workers_work, &workers[i]);
		if (error)
			workload_fail("cannot start a thread: %s", strerror(error));
	}
	sum = work(0, threads);
	for (size_t i = threads - 1; i; i--) {
		collector_wait(workers_join, &workers[i]);
		sum += workers[i].result;
	}
	return sum;
}
