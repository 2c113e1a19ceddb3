// SPDX-License-Identifier: MIT
/* Fallow's system calls fail, by injection and by filter: it degrades and loses nothing. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "uffd/pager.h"

#define QUICK_PURGE .env = { "FALLOW_RETURN_AFTER=1ms" }

FIXTURE(failing){};
FIXTURE_MODES(failing);

/* Trimming in between makes the second round start from memory that should have been returned. */
static void exercise_twice(void)
{
	heap_exercise();
	malloc_trim(0);
	heap_exercise();
}

/*
 * Uses up what is mapped. @kept must survive that, and be of use once it is freed. Its blocks are
 * small, since a large one may be unmapped as it is freed.
 */
static void allocate_until_refused(struct chain *kept)
{
	struct chain *small = NULL;
	void *block;

	for (size_t count = 0; malloc(8 * MIB); count++)
		ASSERT_GT(100000, count);
	EXPECT_EQ(ENOMEM, errno);
	while (heap_extend(&small, 4 * KIB))
		continue;
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_NULL(calloc(1, 64 * MIB));
	block = realloc(kept, 64 * MIB);
	EXPECT_NULL(block);
	fallow_malloc_check();
	heap_release(small);
	if (!block)
		heap_release(kept);
	heap_release(heap_grow(4 * MIB, 4 * KIB));
}

TEST_F(failing, injected_mmap_failure_gives_enomem_and_passes)
{
	struct chain *ballast = heap_start_pager();
	struct chain *kept = heap_grow(6 * MIB, 4 * KIB);

	fallow_inject(INJECT_MMAP, 1, ENOMEM);
	allocate_until_refused(kept);
	EXPECT_LT(0, fallow_injected(INJECT_MMAP));
	fallow_inject(INJECT_MMAP, 0, 0);
	heap_exercise();
	heap_release(ballast);
}

TEST_F(failing, refused_mmap_gives_enomem)
{
	struct chain *ballast = heap_start_pager();
	struct chain *kept = heap_grow(6 * MIB, 4 * KIB);

	filter_enter_kernel = sys_call;
	filter_call(SYS_mmap, FILTER_REFUSE(EPERM), SECCOMP_FILTER_FLAG_TSYNC);
	allocate_until_refused(kept);
	heap_release(ballast);
}

TEST_F(failing, realloc_copies_when_mremap_fails)
{
	struct chain *ballast = heap_start_pager();
	char *block = malloc(8 * MIB);

	pattern_fill(block, 8 * MIB, 1);
	fallow_inject(INJECT_MREMAP, 1, ENOMEM);
	for (size_t size = 16 * MIB; !fallow_injected(INJECT_MREMAP); size *= 2) {
		/* Stands in the way of growth in place. */
		ASSERT_NE(NULL, malloc(size / 2));
		block = realloc(block, size);
		ASSERT_NE(NULL, block);
		ASSERT_TRUE(pattern_holds(block, 8 * MIB, 1));
	}
	heap_exercise();
	heap_release(ballast);
}

TEST_F_WITH(failing, calloc_still_clears_when_madvise_fails, QUICK_PURGE)
{
	struct chain *ballast = heap_start_pager();

	fallow_inject(INJECT_MADVISE, 1, EAGAIN);
	fallow_inject(INJECT_MUNMAP, 1, ENOMEM);
	exercise_twice();
	EXPECT_LT(0, fallow_injected(INJECT_MADVISE));
	heap_release(ballast);
}

TEST_F_WITH(failing, refused_memory_calls_lose_nothing, QUICK_PURGE)
{
	static const uint32_t calls[] = { SYS_madvise, SYS_mremap, SYS_munmap, SYS_membarrier,
					  SYS_mincore };
	struct chain *ballast = heap_start_pager();

	heap_start_churning();
	filter_enter_kernel = sys_call;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		filter_call(calls[i], FILTER_REFUSE(EPERM), SECCOMP_FILTER_FLAG_TSYNC);
	exercise_twice();
	heap_stop_churning();
	heap_release(ballast);
}

/* The pager can then neither fill a registered range, nor unregister it, nor wake a thread. No cold page could return. */
TEST_F_WITH(failing, refused_ioctl_leaves_no_thread_waiting, .env = { "FALLOW_COLD=off" })
{
	struct chain *ballast = heap_start_pager();
	const size_t half = 24 * MIB;
	char *block = malloc(2 * half);

	pattern_fill(block, half, 1);
	filter_enter_kernel = sys_call;
	filter_call(SYS_ioctl, FILTER_REFUSE(EPERM), SECCOMP_FILTER_FLAG_TSYNC);
	pattern_fill(block + half, half, 2);
	exercise_twice();
	EXPECT_TRUE(pattern_holds(block, half, 1));
	EXPECT_TRUE(pattern_holds(block + half, half, 2));
	heap_release(ballast);
}

static void refuse_close_range(void)
{
	filter_call(SYS_close_range, FILTER_REFUSE(ENOSYS), 0);
}

/* Without a descriptor table of its own, the pager must open nothing. */
TEST_F_WITH(failing, refused_close_range_rules_out_userfaultfd, .before_exec = refuse_close_range)
{
	heap_grow(HEAP_PAGER_GROWTH, 0);
	exercise_twice();
	EXPECT_LT(heap_stats().pager_mode, FALLOW_PAGER_UFFD);
}

TEST_F(failing, failure_to_start_a_thread_leaves_mode_off)
{
	fallow_inject(INJECT_THREAD, 1, EAGAIN);
	heap_grow(HEAP_PAGER_GROWTH, 0);
	exercise_twice();
	EXPECT_EQ(variant->asked != FALLOW_PAGER_OFF, fallow_injected(INJECT_THREAD) > 0);
	heap_await_mode(FALLOW_PAGER_OFF);
}

/* The calls of the two modes that use a userfaultfd. */
FIXTURE(uffd){};

FIXTURE_VARIANT(uffd)
{
	unsigned int calls;
	unsigned int period;
	int error;
};

#define CALL(name) (1U << INJECT_UFFD_##name)
#define FAILURE_IN(mode, who, name, ...)                                                \
	FIXTURE_VARIANT_ADD_WITH(uffd, mode##_##name, .env = { "FALLOW_PAGER=" #mode }, \
				 .user = (who), .before_exec = modes_before_exec)       \
	{                                                                               \
		__VA_ARGS__                                                             \
	}
#define FAILURE(...)                                \
	FAILURE_IN(uffd, USER_CALLER, __VA_ARGS__); \
	FAILURE_IN(faults, USER_ROOT, __VA_ARGS__)

FAILURE(open, CALL(OPEN), 1, EMFILE);
FAILURE(register, CALL(REGISTER), 1, ENOMEM);
FAILURE(register_at_times, CALL(REGISTER), 2, EBUSY);
FAILURE(unregister, CALL(UNREGISTER), 1, ENOMEM);
FAILURE(unregister_at_times, CALL(UNREGISTER), 2, ENOMEM);
FAILURE(move, CALL(MOVE), 1, EINVAL);
FAILURE(move_and_copy, CALL(MOVE) | CALL(COPY), 1, ENOMEM);
FAILURE(move_and_copy_at_times, CALL(MOVE) | CALL(COPY), 2, EAGAIN);
FAILURE(move_copy_and_wake, CALL(MOVE) | CALL(COPY) | CALL(WAKE), 1, ENOMEM);

static unsigned int count_failures(void)
{
	unsigned int count = 0;

	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++)
		count += fallow_injected(call);
	return count;
}

/* The program may get everywhere first, so it can take several rounds to reach a call. */
static bool exercise_until_failure(void)
{
	heap_release(heap_grow(24 * MIB, 24 * MIB));
	heap_exercise();
	malloc_trim(0);
	return count_failures() > 0;
}

TEST_F(uffd, failure_loses_nothing)
{
	struct chain *ballast;

	if (!modes_moves_permitted())
		SKIP("the kernel cannot move pages");
	fallow_pager_never_yield();
	for (enum inject_call call = 0; call < INJECT_CALL_COUNT; call++) {
		if (variant->calls & 1U << call)
			fallow_inject(call, variant->period, variant->error);
	}
	ballast = heap_grow(HEAP_PAGER_GROWTH, 0);
	ASSERT_TRUE(EVENTUALLY(heap_stats().pager_mode != FALLOW_PAGER_OFF));
	ASSERT_TRUE(EVENTUALLY(exercise_until_failure()));
	exercise_until_failure();
	heap_release(ballast);
}

static bool outrun_pager(void)
{
	heap_release(heap_grow(HEAP_PAGER_GROWTH, 0));
	malloc_trim(0);
	return fallow_injected(INJECT_UFFD_READ) > 0;
}

TEST_WITH(passing_failure_leaves_faults_mode_on, .env = { "FALLOW_PAGER=faults" },
	  .user = USER_ROOT, .before_exec = modes_before_exec)
{
	fallow_pager_never_yield();
	fallow_inject(INJECT_UFFD_READ, 2, ENOMEM);
	ASSERT_TRUE(EVENTUALLY(outrun_pager()));
	heap_exercise();
	heap_await_mode(FALLOW_PAGER_FAULTS);
}

TEST_HARNESS_MAIN
