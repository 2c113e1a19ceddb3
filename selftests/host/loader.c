// SPDX-License-Identifier: MIT
/* The host allocates before and inside the dynamic loader, and loads Fallow in other ways. */
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/loader/exports.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

FIXTURE(loader){};
FIXTURE_MODES(loader);

static void *open_library(const char *name, int flags)
{
	void *library = dlopen(harness_helper_path(name), RTLD_NOW | flags);

	if (!library)
		FAIL("%s", dlerror());
	return library;
}

static void expect_helper_succeeds(const char *name, const char *argument, const char *env)
{
	struct spawn host = { .path = harness_helper_path(name),
			      .argument = argument,
			      .env = { env } };

	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_STREQ(fallow_pager_mode_name(modes_expected()), host.out);
}

TEST_F(loader, blocks_from_before_the_constructors_stay_good)
{
	expect_helper_succeeds("early_host", NULL, NULL);
}

TEST_F(loader, library_works_when_opened_late_and_outlives_dlclose)
{
	expect_helper_succeeds("dlopen_host", harness_build_path("libfallow.so"), "LD_PRELOAD");
}

TEST_F(loader, static_library_leaves_malloc_alone)
{
	expect_helper_succeeds("static_host", NULL, "LD_PRELOAD");
}

TEST_F(loader, pager_can_start_inside_dlopen)
{
	void *library = open_library("libgreedy.so", 0);

	EXPECT_LE(HEAP_PAGER_GROWTH, heap_stats().live_bytes);
	heap_await_mode(modes_expected());
	EXPECT_EQ(0, dlclose(library));
	EXPECT_GT(MIB, heap_stats().live_bytes);
	heap_exercise();
}

static pthread_t opener;
static _Atomic pid_t opener_id;

static void *open_a_library(void *unused HARNESS_UNUSED)
{
	atomic_store(&opener_id, gettid());
	return open_library("libdeep.so", 0);
}

static bool opener_is_blocked(void)
{
	char path[64], status[256];

	if (!atomic_load(&opener_id))
		return false;
	snprintf(path, sizeof(path), "/proc/self/task/%d/status", atomic_load(&opener_id));
	process_read_file(path, status, sizeof(status));
	return strstr(status, "State:\tS");
}

/* dlopen() waits for the lock held here, and holds one that pthread_create() needs. */
static int grow_under_the_lock(struct dl_phdr_info *object HARNESS_UNUSED,
			       size_t size HARNESS_UNUSED, void *chain)
{
	opener = process_start_thread(open_a_library, NULL);
	ASSERT_TRUE(EVENTUALLY(opener_is_blocked()));
	*(struct chain **)chain = heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_exercise();
	return 1;
}

TEST_F_TIMEOUT(loader, heap_can_grow_inside_dl_iterate_phdr_while_another_thread_loads, 10)
{
	struct chain *chain = NULL;

	EXPECT_EQ(1, dl_iterate_phdr(grow_under_the_lock, &chain));
	EXPECT_NE(NULL, process_join_thread(opener));
	heap_grow(2 * HEAP_PAGER_GROWTH, 0);
	heap_await_mode(modes_expected());
	heap_release(chain);
}

static size_t glibc_in_use(void)
{
	const struct mallinfo2 info =
		((typeof(mallinfo2) *)exports_address(exports_libc(), "mallinfo2"))();

	return info.uordblks + info.hblkhd;
}

TEST_F(loader, block_from_glibcs_malloc_is_passed_on_to_glibc)
{
	typeof(malloc) *glibc_malloc = exports_address(exports_libc(), "malloc");
	struct chain *ballast = heap_start_pager();

	/* glibc's first call allocates its own cache. It counts cached blocks as in use. */
	free(glibc_malloc(1));
	for (size_t size = 2 * KIB; size <= 8 * MIB; size *= 8) {
		size_t before = glibc_in_use();
		char *block = glibc_malloc(size);

		ASSERT_LE(before + size, glibc_in_use());
		EXPECT_LE(size, malloc_usable_size(block));
		pattern_fill(block, size, size);
		block = realloc(block, 2 * size);
		ASSERT_NE(NULL, block);
		EXPECT_TRUE(pattern_holds(block, size, size));
		free(block);
		EXPECT_EQ(before, glibc_in_use());
	}
	heap_release(ballast);
}

TEST_F(loader, block_from_another_namespace_can_be_resized_and_freed)
{
	void *library = dlmopen(LM_ID_NEWLM, harness_helper_path("libdeep.so"), RTLD_NOW);
	char *block;

	ASSERT_NE(NULL, library);
	block = ((typeof(malloc) *)dlsym(library, "deep_malloc"))(MIB);
	pattern_fill(block, MIB, 1);
	block = realloc(block, 2 * MIB);
	EXPECT_TRUE(pattern_holds(block, MIB, 1));
	free(block);
}

TEST_HARNESS_MAIN
