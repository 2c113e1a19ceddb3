/* SPDX-License-Identifier: MIT */
/* The host's own mappings go cold, and every call on them keeps its meaning. */
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fallow/fallow.h>

#include "base/kernel/sys.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/model.h"
#include "selftests/harness/spawn.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

/* It lies between wide gaps, so that it is no neighbour's part. */
static char *map_as(size_t size, int protection, int flags)
{
	char *const room =
		mmap(NULL, size + 2 * CHILL_SIZE, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0);
	char *const mapping = mmap(room + CHILL_SIZE + process_page_size(), size, protection,
				   flags | MAP_FIXED, -1, 0);

	ASSERT_NE(MAP_FAILED, room);
	ASSERT_NE(MAP_FAILED, mapping);
	pattern_fill(mapping, size, 1);
	return mapping;
}

static char *map(size_t size)
{
	return map_as(size, READ_WRITE, PRIVATE);
}

/* A piece of under three pages, as at the end of a unit, stays. */
static void expect_cold(char *start, size_t size)
{
	(void)EVENTUALLY(
		(chill_trim(), process_resident_in(start, size) <= 16 * process_page_size()));
	EXPECT_GE(16 * process_page_size(), process_resident_in(start, size));
}

static void expect_resident(char *start, size_t size)
{
	chill_trim();
	EXPECT_EQ(size, process_resident_in(start, size));
}

FIXTURE(mapping){};
FIXTURE_STORES(mapping);

TEST_F(mapping, goes_cold_again_and_again_beside_a_small_heap)
{
	char *const mapping = map(CHILL_SIZE);

	for (uint64_t seed = 1; seed < 4; seed++) {
		expect_cold(mapping, CHILL_SIZE);
		EXPECT_TRUE(pattern_holds(mapping, CHILL_SIZE, seed));
		pattern_fill(mapping, CHILL_SIZE, seed + 1);
	}
}

TEST_F(mapping, program_break_goes_cold_and_may_move)
{
	char *const start = address_up(sbrk(CHILL_SIZE + MIB), MIB);

	pattern_fill(start, CHILL_SIZE, 1);
	expect_cold(start, CHILL_SIZE);
	ASSERT_EQ(0, brk(start + CHILL_SIZE / 2));
	ASSERT_EQ(0, brk(start + CHILL_SIZE));
	EXPECT_TRUE(pattern_holds(start, CHILL_SIZE / 2, 1));
	EXPECT_TRUE(pattern_is_zero(start + CHILL_SIZE / 2, CHILL_SIZE / 2));
}

TEST_F(mapping, collected_heap_goes_cold)
{
	const struct fallow_class_options options = { .size = sizeof(options),
						      .name = "bytes",
						      .fixed_size = sizeof(struct fallow_array),
						      .element_size = 1 };
	struct fallow_thread *thread = fallow_attach(fallow_heap_create(NULL, NULL), NULL);
	char *const array = fallow_allocate_in(thread, fallow_class_create(&options, NULL),
					       CHILL_SIZE + MIB, FALLOW_SPACE_NON_MOVABLE, 0);
	char *const bytes = address_up(array + 1, MIB);

	fallow_handle(thread, (fallow_value)array);
	pattern_fill(bytes, CHILL_SIZE, 1);
	expect_cold(bytes, CHILL_SIZE);
	fallow_collect(thread, FALLOW_COLLECT_FULL);
	EXPECT_TRUE(pattern_holds(bytes, CHILL_SIZE, 1));
}

TEST_WITH(scope_may_be_narrowed_to_malloc, CHILL_OPTIONS(ON_DEMAND, "FALLOW_COLD_SCOPE= Malloc"))
{
	char *const mapping = map(CHILL_SIZE);

	chill_block(1);
	expect_resident(mapping, CHILL_SIZE);
}

static void *fill_stack(void *unused)
{
	char frame[MIB + 64 * KIB], *const pages = address_up(frame, process_page_size());

	pattern_fill(pages, MIB, 1);
	expect_resident(pages, MIB);
	return unused;
}

TEST_WITH(stacks_and_code_and_shared_memory_stay, CHILL_OPTIONS(ON_DEMAND))
{
	expect_resident(map_as(MIB, READ_WRITE | PROT_EXEC, PRIVATE), MIB);
	expect_resident(map_as(MIB, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS), MIB);
	fill_stack(NULL);
	process_join_thread(process_start_thread(fill_stack, NULL));
}

TEST_WITH(host_may_register_with_its_own_userfaultfd, CHILL_OPTIONS(ON_DEMAND))
{
	char *const mapping = map(CHILL_SIZE);
	const int uffd = process_open_userfaultfd(0, 0);

	expect_cold(mapping, CHILL_SIZE);
	ASSERT_EQ(0, process_register_missing(uffd, mapping, CHILL_SIZE));
	chill_start();
	expect_resident(mapping, CHILL_SIZE);
	EXPECT_TRUE(pattern_holds(mapping, CHILL_SIZE, 1));
}

TEST_F(mapping, mremap_grows_a_mapping_that_is_partly_cold)
{
	char *mapping = map(CHILL_SIZE);

	ASSERT_EQ(0, madvise(mapping + CHILL_SIZE / 2, CHILL_SIZE / 2, MADV_DONTNEED));
	expect_cold(mapping, CHILL_SIZE);
	mapping = mremap(mapping, CHILL_SIZE, 4 * CHILL_SIZE, MREMAP_MAYMOVE);
	ASSERT_NE(MAP_FAILED, mapping);
	EXPECT_TRUE(pattern_holds(mapping, CHILL_SIZE / 2, 1));
	EXPECT_TRUE(pattern_is_zero(mapping + CHILL_SIZE / 2, 3 * CHILL_SIZE));
}

static char *moved;

static void verify_moved(void)
{
	EXPECT_TRUE(pattern_holds(moved, MIB, 2));
	EXPECT_TRUE(pattern_is_zero(moved + MIB, MIB));
}

TEST_F(mapping, inline_mremap_takes_cold_pages_along)
{
	char *const from = address_up(map(CHILL_SIZE), 2 * MIB), *const room = map(CHILL_SIZE);

	pattern_fill(from, MIB, 2);
	expect_cold(from, MIB);
	moved = (char *)sys_call(SYS_mremap, from, MIB, MIB, (long)(MREMAP_MAYMOVE | MREMAP_FIXED),
				 room + 3 * process_page_size());
	ASSERT_EQ(room + 3 * process_page_size(), moved);
	moved = (char *)sys_call(SYS_mremap, moved, MIB, 2 * MIB, (long)MREMAP_MAYMOVE);
	EXPECT_EQ(0, process_resident_in(moved, MIB));
	EXPECT_EQ(0, spawn_fork(verify_moved));
	verify_moved();
}

static char *kept;

static void expect_kept_absent(void)
{
	unsigned char is_resident;

	EXPECT_EQ(-1, mincore(kept + MIB, 1, &is_resident));
	EXPECT_GT(CHILL_SIZE / 2, heap_stats().cold_bytes);
}

/* V8 advises so. */
TEST_F(mapping, that_is_kept_from_children_goes_cold_and_stays_so)
{
	kept = map(CHILL_SIZE);
	ASSERT_EQ(0, madvise(kept, CHILL_SIZE, MADV_DONTFORK));
	expect_cold(kept, CHILL_SIZE);
	EXPECT_EQ(0, spawn_fork(expect_kept_absent));
	EXPECT_GE(16 * process_page_size(), process_resident_in(kept, CHILL_SIZE));
	EXPECT_TRUE(pattern_holds(kept, CHILL_SIZE, 1));
}

#define SLOTS 12

static struct slot {
	char *start;
	size_t pages;
	uint64_t seed; /* 0 for zeros */
} slots[SLOTS];

static void verify_slot(const struct slot *slot)
{
	const size_t size = slot->pages * process_page_size();

	ASSERT_TRUE(!size || (slot->seed ? pattern_holds(slot->start, size, slot->seed) :
					   pattern_is_zero(slot->start, size)));
}

static void verify_slots(void)
{
	for (size_t i = 0; i < SLOTS; i++)
		verify_slot(&slots[i]);
}

static void change_slot(struct slot *slot)
{
	const size_t page = process_page_size(), size = slot->pages * page,
		     pages = 1 + model_choose(700);

	switch (slot->pages ? model_choose(7) : 0) {
	case 0:
		ASSERT_TRUE(!size || !munmap(slot->start, size));
		*slot = (struct slot){ mmap(NULL, pages * page, READ_WRITE, PRIVATE, -1, 0), pages,
				       0 };
		break;
	case 1:
		ASSERT_EQ(slot->start,
			  mmap(slot->start, size, READ_WRITE, PRIVATE | MAP_FIXED, -1, 0));
		slot->seed = 0;
		break;
	case 2:
		ASSERT_EQ(0, madvise(slot->start, size, MADV_DONTNEED));
		slot->seed = 0;
		break;
	case 3:
		slot->start = mremap(slot->start, size, pages * page, MREMAP_MAYMOVE);
		ASSERT_NE(MAP_FAILED, slot->start);
		slot->pages = size_min(pages, slot->pages);
		verify_slot(slot);
		*slot = (struct slot){ slot->start, pages, 1 + model_choose(1000) };
		pattern_fill(slot->start, pages * page, slot->seed);
		break;
	case 4:
		ASSERT_EQ(0, mprotect(slot->start, size, PROT_NONE));
		usleep(200);
		ASSERT_EQ(0, mprotect(slot->start, size, READ_WRITE));
		break;
	default:
		verify_slot(slot);
		pattern_fill(slot->start, size, slot->seed = 1 + model_choose(1000));
	}
}

TEST_F_TIMEOUT(mapping, random_calls_race_with_eviction, 120)
{
	const pthread_t trimmer = chill_start_trimming();

	for (size_t steps = model_begin(harness_in_guest() ? 100 : 600); steps--;) {
		change_slot(&slots[model_choose(SLOTS)]);
		if (!model_choose(60))
			ASSERT_EQ(0, spawn_fork(verify_slots));
	}
	chill_stop_trimming(trimmer);
	verify_slots();
	EXPECT_LT(0, heap_stats().cold_restored_bytes);
}

static void *die_holding(void *mutex)
{
	ASSERT_EQ(0, pthread_mutex_lock(mutex));
	chill_trim();
	return NULL;
}

TEST_WITH(robust_mutex_stays_until_it_is_destroyed, CHILL_OPTIONS(ON_DEMAND))
{
	char *const page = address_up(map(CHILL_SIZE), 2 * MIB) + MIB;
	pthread_mutex_t *const mutex = (pthread_mutex_t *)page;
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	ASSERT_EQ(0, pthread_mutex_init(mutex, &attributes));
	process_join_thread(process_start_thread(die_holding, mutex));
	ASSERT_EQ(EOWNERDEAD, pthread_mutex_trylock(mutex));
	ASSERT_EQ(0, pthread_mutex_unlock(mutex));
	ASSERT_EQ(0, pthread_mutex_destroy(mutex));
	chill_all_but(0, page, 64 * KIB);
}

TEST_WITH(futex_calls_that_wait_for_no_page_succeed, CHILL_OPTIONS(ON_DEMAND))
{
	char *const block = chill_warm_block(1);
	uint32_t *const first = (uint32_t *)block, *const second = (uint32_t *)(block + MIB);
	uint32_t unused = 0;

	*first = *second = 0;
	chill(block);
	EXPECT_EQ(0, syscall(SYS_futex, first, FUTEX_LOCK_PI_PRIVATE, 0, NULL));
	EXPECT_EQ(gettid(), *first);
	EXPECT_EQ(0, syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 1, 1, second,
			     FUTEX_OP(FUTEX_OP_SET, 7, FUTEX_OP_CMP_EQ, 0)));
	EXPECT_EQ(7, *second);
}

static void *trim_and_exit_at_once(void *unused)
{
	chill_trim();
	return unused;
}

TEST_WITH(record_of_a_thread_on_a_stack_from_malloc_stays, CHILL_OPTIONS(ON_DEMAND))
{
	char *const stack = chill_warm_block(1);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, CHILL_SIZE);
	ASSERT_EQ(0, pthread_create(&thread, &attributes, trim_and_exit_at_once, NULL));
	process_join_thread(thread);
	expect_resident(address_down((char *)thread, process_page_size()), process_page_size());
}

TEST_HARNESS_MAIN
