// SPDX-License-Identifier: MIT
/* Whatever a host sets on a block that glibc would unmap is gone once the host has given that part up. */
#include <errno.h>
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/heap.h"
#include "uffd/pager.h"

#define GUARD_INSTALL 102
#define MSEAL 462

/* More than it takes for the threshold to follow glibc's. */
#define CHURN 300

FIXTURE(marks){};
FIXTURE_MODES(marks);

static const size_t sizes[] = { 128 * KIB, 200 * KIB, MIB, 9 * MIB, 40 * MIB };

/* Each returns 0, or -1 if this machine or user cannot make such a mark. */
typedef int mark_maker(char *start, size_t size);

static int mark_unreadable(char *start, size_t size)
{
	return mprotect(start, size, PROT_NONE);
}

static int mark_read_only(char *start, size_t size)
{
	return mprotect(start, size, PROT_READ);
}

static int mark_key(char *start, size_t size)
{
	static int key;

	key = key ? key : pkey_alloc(0, 0);
	return key < 0 ? -1 : pkey_mprotect(start, size, PROT_READ | PROT_WRITE, key);
}

static int mark_lock(char *start, size_t size)
{
	return mlock(start, size_min(size, 64 * KIB));
}

static int mark_file(char *start, size_t size)
{
	const int file = memfd_create("mark", 0);

	ASSERT_EQ(0, ftruncate(file, (off_t)size));
	ASSERT_EQ(size, pwrite(file, start, size, 0));
	ASSERT_EQ(start, (char *)mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
				      file, 0));
	return close(file);
}

static int mark_guard(char *start, size_t size)
{
	return madvise(start, size, GUARD_INSTALL);
}

static int mark_hole(char *start, size_t size)
{
	return munmap(start, size);
}

static int mark_dontfork(char *start, size_t size)
{
	return madvise(start, size, MADV_DONTFORK);
}

static int mark_wipeonfork(char *start, size_t size)
{
	return madvise(start, size, MADV_WIPEONFORK);
}

static int mark_dontdump(char *start, size_t size)
{
	return madvise(start, size, MADV_DONTDUMP);
}

static int mark_policy(char *start, size_t size)
{
	const unsigned long first_node = 1;

	return (int)syscall(SYS_mbind, start, size, MPOL_INTERLEAVE, &first_node, 2, 0);
}

static int mark_userfaultfd(char *start, size_t size)
{
	static int uffd;

	if (!uffd)
		uffd = process_open_userfaultfd(UFFD_USER_MODE_ONLY, 0);
	if (uffd < 0)
		return -1;
	/* Fallow's pager may have the range for a moment. */
	ASSERT_TRUE(EVENTUALLY(!process_register_missing(uffd, start, size)));
	return 0;
}

static void read_smaps(char *text, size_t capacity)
{
	const int file = open("/proc/self/smaps", O_RDONLY);
	size_t length = 0;

	for (ssize_t got; (got = read(file, text + length, capacity - length)); length += got)
		ASSERT_LT(0, got);
	ASSERT_LT(length, capacity);
	text[length] = '\0';
	close(file);
}

/* Counts the mappings under @start that the kernel describes as other than plain. Never allocates. */
static size_t count_marked_mappings(uintptr_t start, size_t size)
{
	static const char *const flags[] = { " dc", " lo", " wf", " dd", " sh", " ms" };
	/* Under `make test-cold`, Fallow itself keeps cold pages from children. */
	const size_t first_flag = getenv("FALLOW_COLD") ? 1 : 0;
	static char text[2 * MIB];
	bool is_under = false;
	size_t count = 0;
	char *rest = text;

	read_smaps(text, sizeof(text));
	for (char *line; (line = strsep(&rest, "\n"));) {
		char *end;
		const uintptr_t from = strtoul(line, &end, 16);

		if (*end == '-') {
			is_under = from < start + size && strtoul(end + 1, &end, 16) > start;
			count += is_under && strncmp(end, " rw-p 00000000 00:00 0", 22) != 0;
		} else if (is_under && !strncmp(line, "ProtectionKey:", 14)) {
			count += strtoul(line + 14, NULL, 10) != 0;
		} else if (is_under && !strncmp(line, "VmFlags:", 8)) {
			for (size_t i = first_flag; i < ARRAY_SIZE(flags); i++)
				count += strstr(line, flags[i]) != NULL;
		}
	}
	return count;
}

/* A guard, or a missing page under the host's userfaultfd, would stop the kernel writing there. */
static bool page_is_plain(uintptr_t page)
{
	int mode = MPOL_DEFAULT;

	if (msync((void *)page, 1, MS_ASYNC))
		return errno == ENOMEM;
	syscall(SYS_get_mempolicy, &mode, NULL, 0, page, MPOL_F_ADDR);
	return mode != MPOL_INTERLEAVE && !madvise((void *)page, 1, MADV_DONTNEED) &&
	       !madvise((void *)page, 1, MADV_POPULATE_WRITE);
}

static void expect_no_mark(uintptr_t start, size_t size)
{
	EXPECT_EQ(0, count_marked_mappings(start, size));
	EXPECT_TRUE(page_is_plain(start));
}

static void expect_successor_to_work(size_t size)
{
	char *block = valloc(size);

	ASSERT_NE(NULL, block);
	memset(block, 1, size);
	EXPECT_EQ(0, count_marked_mappings((uintptr_t)block, size));
	free(block);
	fallow_malloc_check();
}

static char *marked_block(mark_maker *mark, size_t size, size_t offset, size_t length)
{
	char *block = valloc(size);

	ASSERT_NE(NULL, block);
	pattern_fill(block, geometry_page(), size);
	if (mark(block + offset, length))
		SKIP("the kernel refuses this mark: %s", strerror(errno));
	return block;
}

static void free_marked(mark_maker *mark, size_t size, size_t offset, size_t length)
{
	char *block = marked_block(mark, size, offset, length);
	const uintptr_t marked = (uintptr_t)block + offset;

	free(block);
	expect_no_mark(marked, length);
	expect_successor_to_work(size);
}

static void shrink_marked(mark_maker *mark, size_t size, size_t smaller)
{
	const size_t offset = align_up(smaller, geometry_page());
	char *block = marked_block(mark, size, offset, size - offset);
	const uintptr_t marked = (uintptr_t)block + offset;

	block = realloc(block, smaller);
	ASSERT_NE(NULL, block);
	EXPECT_TRUE(pattern_holds(block, size_min(smaller, geometry_page()), size));
	expect_no_mark(marked, size - offset);
	expect_successor_to_work(size / 2);
	block = realloc(block, size);
	ASSERT_NE(NULL, block);
	memset(block, 1, size);
	free(block);
}

static void expect_mark_to_end(mark_maker *mark)
{
	const size_t page = geometry_page();

	heap_start_pager();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const size_t size = align_up(sizes[i], page);

		free_marked(mark, size, 0, page);
		free_marked(mark, size, size - page, page);
		free_marked(mark, size, 0, size);
		shrink_marked(mark, size, size - page);
		shrink_marked(mark, size, 96);
	}
}

#define TEST_MARK(name)                           \
	TEST_F(marks, name##_ends_with_its_block) \
	{                                         \
		expect_mark_to_end(mark_##name);  \
	}

TEST_MARK(unreadable)
TEST_MARK(read_only)
TEST_MARK(key)
TEST_MARK(lock)
TEST_MARK(file)
TEST_MARK(guard)
TEST_MARK(hole)
TEST_MARK(dontfork)
TEST_MARK(wipeonfork)
TEST_MARK(dontdump)
TEST_MARK(policy)
TEST_MARK(userfaultfd)

/* Grows until it has moved. Everything but the first page is marked. */
static void move_marked(mark_maker *mark, size_t size)
{
	const size_t page = geometry_page();
	char *block = marked_block(mark, size, page, size - page);
	const uintptr_t old = (uintptr_t)block;

	for (size_t larger = 2 * size; (uintptr_t)block == old; larger *= 2) {
		/* Stands in the way of growth in place. */
		ASSERT_NE(NULL, malloc(larger));
		block = realloc(block, larger);
		ASSERT_NE(NULL, block);
	}
	EXPECT_TRUE(pattern_holds(block, geometry_page(), size));
	expect_no_mark(old + page, size - page);
	expect_no_mark((uintptr_t)block + size / 2, size / 2);
	memset(block, 1, size);
	free(block);
}

TEST_F(marks, moved_block_neither_leaves_nor_takes_a_mark)
{
	heap_start_pager();
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const size_t size = align_up(sizes[i], 2 * geometry_page());

		move_marked(mark_read_only, size);
		move_marked(mark_file, size);
		move_marked(mark_dontfork, size);
	}
}

TEST_F(marks, block_with_guard_markers_can_be_moved)
{
	move_marked(mark_guard, MIB);
	move_marked(mark_guard, 40 * MIB);
}

TEST_F(marks, block_shrinks_without_reading_what_it_keeps)
{
	char *block = marked_block(mark_unreadable, MIB, 0, geometry_page());
	const uintptr_t old = (uintptr_t)block;

	block = realloc(block, 2 * geometry_page());
	EXPECT_EQ(old, (uintptr_t)block);
	EXPECT_EQ(1, count_marked_mappings(old, 1));
	free(block);
	expect_no_mark(old, geometry_page());
}

TEST_F(marks, neighbours_with_the_same_mark_each_lose_it)
{
	uintptr_t blocks[8];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = (uintptr_t)marked_block(mark_dontfork, MIB, 0, MIB);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		free((void *)blocks[i]);
		expect_no_mark(blocks[i], MIB);
	}
}

static void expect_plain_block_to_lose_its_mark(char *block, size_t size)
{
	const uintptr_t page = align_up((uintptr_t)block + size / 2, geometry_page());

	ASSERT_NE(NULL, block);
	ASSERT_EQ(0, mark_unreadable((char *)page, geometry_page()));
	free(block);
	expect_no_mark(page, geometry_page());
}

TEST_F(marks, every_way_to_a_block_is_covered)
{
	expect_plain_block_to_lose_its_mark(malloc(200 * KIB), 200 * KIB);
	expect_plain_block_to_lose_its_mark(calloc(200, KIB), 200 * KIB);
	expect_plain_block_to_lose_its_mark(realloc(malloc(64), MIB), MIB);
	expect_plain_block_to_lose_its_mark(realloc(malloc(64 * KIB), 2 * MIB), 2 * MIB);
	expect_plain_block_to_lose_its_mark(memalign(256 * KIB, 2 * geometry_page()), 0);
}

static void churn(size_t size)
{
	for (int i = 0; i < CHURN; i++)
		free(valloc(size));
}

TEST_F(marks, blocks_above_a_risen_threshold_are_covered)
{
	churn(200 * KIB);
	free_marked(mark_unreadable, align_up(200 * KIB, geometry_page()), 0, geometry_page());
	churn(MIB);
	free_marked(mark_unreadable, MIB, 0, geometry_page());
	expect_plain_block_to_lose_its_mark(malloc(2 * MIB), 2 * MIB);
	churn(40 * MIB);
	expect_plain_block_to_lose_its_mark(malloc(33 * MIB), 33 * MIB);
}

TEST_F(marks, lowered_threshold_covers_blocks_that_were_cached)
{
	void *earlier = malloc(96 * KIB);

	free(malloc(96 * KIB));
	ASSERT_EQ(1, mallopt(M_MMAP_THRESHOLD, 64 * KIB));
	free(earlier);
	expect_plain_block_to_lose_its_mark(malloc(96 * KIB), 0);
}

TEST_F_WITH(marks, threshold_comes_from_glibcs_tunables,
	    .env = { "GLIBC_TUNABLES=glibc.malloc.check=0:glibc.malloc.mmap_threshold=0x10000" })
{
	expect_plain_block_to_lose_its_mark(malloc(96 * KIB), 0);
}

TEST_F(marks, pages_in_a_pipe_are_not_the_next_owners)
{
	char *block = malloc(MIB);
	int ends[2];
	char seen;

	ASSERT_NE(NULL, block);
	memset(block, 'A', MIB);
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(1, vmsplice(ends[1], &(struct iovec){ block + MIB / 2, 1 }, 1, 0));
	free(block);
	heap_release(heap_grow(2 * MIB, MIB));
	ASSERT_EQ(1, read(ends[0], &seen, 1));
	EXPECT_EQ('A', seen);
}

static void fill_the_half_before_a_file(void)
{
	const size_t half = 48 * MIB;
	const int file = memfd_create("half", 0);
	char *const contents = ftruncate(file, (off_t)half) ?
				       MAP_FAILED :
				       mmap(NULL, half, PROT_WRITE, MAP_SHARED, file, 0);
	char *const block = valloc(2 * half);

	ASSERT_TRUE(block && contents != MAP_FAILED);
	pattern_fill(contents, half, 1);
	ASSERT_NE(MAP_FAILED, mmap(block + half, half, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_FIXED, file, 0));
	fallow_pager_never_yield();
	heap_start_pager();
	for (size_t at = 0; at < half; at += MIB) {
		memset(block + at, 1, MIB);
		heap_settle_pager();
	}
	EXPECT_TRUE(pattern_holds(block + half, half, 1));
	free(block);
}

TEST_F(marks, pager_hides_no_file_that_it_runs_into)
{
	fill_the_half_before_a_file();
}

TEST_F_WITH(marks, pager_hides_no_file_with_small_pages_either, .env = { "FALLOW_HUGE_PAGES=off" })
{
	fill_the_half_before_a_file();
}

TEST_F(marks, sealed_block_is_never_reused)
{
	char *block = marked_block(mark_read_only, MIB, 0, MIB);

	if (syscall(MSEAL, block, MIB, 0))
		SKIP("the kernel cannot seal mappings");
	free(block);
	expect_successor_to_work(MIB);
	heap_exercise();
}

TEST_F(marks, mlockall_still_binds_the_next_owner)
{
	char *block;

	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) || !(block = valloc(MIB)))
		SKIP("RLIMIT_MEMLOCK is too low");
	ASSERT_EQ(0, munlock(block, MIB));
	free(block);
	block = valloc(MIB);
	ASSERT_NE(NULL, block);
	/* This advice is refused if any page is locked. */
	for_each_page(page, ((struct span){ block, MIB }))
		ASSERT_EQ(-1, madvise(page, 1, MADV_DONTNEED));
}

TEST_F(marks, mark_ends_under_a_filter_that_forbids_asking)
{
	char *block = marked_block(mark_unreadable, MIB, 0, geometry_page());
	const uintptr_t marked = (uintptr_t)block;

	filter_call(SYS_mremap, FILTER_KILL, 0);
	filter_call(SYS_prlimit64, FILTER_KILL, 0);
	free(block);
	expect_no_mark(marked, geometry_page());
	expect_successor_to_work(40 * MIB);
}

static void expect_pages_to_be_kept(size_t alignment)
{
	char *block = memalign(alignment, MIB);
	const uintptr_t old = (uintptr_t)block;

	if (getenv("FALLOW_COLD"))
		SKIP("cold pages do not stay resident");
	ASSERT_NE(NULL, block);
	memset(block, 1, MIB);
	free(block);
	block = memalign(alignment, MIB);
	EXPECT_EQ(old, (uintptr_t)block);
	EXPECT_EQ(MIB, process_resident_in(block, MIB));
}

TEST_F_WITH(marks, block_with_no_mark_keeps_its_pages, .env = { "FALLOW_RETURN_AFTER=1000s" })
{
	expect_pages_to_be_kept(geometry_page());
}

TEST_F_WITH(marks, threshold_rises_under_a_filter_too, .env = { "FALLOW_RETURN_AFTER=1000s" })
{
	filter_call(SYS_mremap, FILTER_KILL, 0);
	churn(2 * MIB);
	/* With no thread, what is freed is kept only in proportion to what is in use. */
	heap_grow(32 * MIB, KIB);
	expect_pages_to_be_kept(1);
}

TEST_HARNESS_MAIN
