// SPDX-License-Identifier: MIT
/* Opens the libfallow.so that it is given, uses it from an older thread, and prints the mode. */
#include <dlfcn.h>
#include <stdio.h>

#include "selftests/harness/heap.h"

#define BLOCK_SIZE (16 * KIB)
#define LOOK_UP(name) ((typeof(name) *)dlsym(library, #name))

static pthread_barrier_t turn;
static void *library;
static char *blocks[HEAP_PAGER_GROWTH / BLOCK_SIZE];

static void *allocate_once_opened(void *unused)
{
	pthread_barrier_wait(&turn);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		blocks[i] = LOOK_UP(fallow_malloc)(BLOCK_SIZE);
		ASSERT_NE(NULL, blocks[i]);
		pattern_fill(blocks[i], BLOCK_SIZE, i);
	}
	pthread_barrier_wait(&turn);
	/* Exits, and so runs Fallow's destructor, only after dlclose(). */
	pthread_barrier_wait(&turn);
	return unused;
}

int main(int argc, char **argv)
{
	struct fallow_stats stats = { .size = sizeof(stats) };
	pthread_t thread;

	ASSERT_EQ(2, argc);
	ASSERT_NULL(dlsym(RTLD_DEFAULT, "fallow_malloc"));
	ASSERT_EQ(0, pthread_barrier_init(&turn, NULL, 2));
	thread = process_start_thread(allocate_once_opened, NULL);
	library = dlopen(argv[1], RTLD_NOW);
	if (!library)
		FAIL("%s", dlerror());
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);

	(void)EVENTUALLY(LOOK_UP(fallow_stats_read)(&stats) == 0 &&
			 stats.pager_mode == modes_expected());
	fputs(LOOK_UP(fallow_pager_mode_name)(stats.pager_mode), stdout);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		ASSERT_TRUE(pattern_holds(blocks[i], BLOCK_SIZE, i));
		LOOK_UP(fallow_free)(blocks[i]);
	}
	LOOK_UP(fallow_malloc_check)();

	ASSERT_EQ(0, dlclose(library));
	pthread_barrier_wait(&turn);
	process_join_thread(thread);
	return 0;
}
