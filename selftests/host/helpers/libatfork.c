// SPDX-License-Identifier: MIT
/* A library that allocates under a lock of its own, and holds that lock across fork. */
#include <pthread.h>
#include <stdlib.h>

void atfork_work(void);

int atfork_forks_seen;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void allocate(void)
{
	for (size_t size = 16; size <= (size_t)16 << 20; size *= 4) {
		char *block = malloc(size);

		if (!block)
			abort();
		block[0] = 1;
		free(block);
	}
}

void atfork_work(void)
{
	pthread_mutex_lock(&lock);
	allocate();
	pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
	pthread_mutex_lock(&lock);
	allocate();
}

static void after_fork(void)
{
	allocate();
	atfork_forks_seen++;
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void register_handlers(void)
{
	pthread_atfork(before_fork, after_fork, after_fork);
}
