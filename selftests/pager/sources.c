/* SPDX-License-Identifier: MIT */
/* A page source other than zeros: its pages arrive through the handler as they are touched. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomic.h"
#include "base/inject.h"
#include "selftests/pager/support/pace.h"
#include "uffd/handler.h"
#include "uffd/pager.h"

#define CHUNK (64 * KIB)
#define CHUNKS 64
#define PENDING 1

static struct span range;
static _Atomic int attach_result = PENDING;
static _Atomic int read_error;
static _Atomic unsigned int reads;

static char *chunk_at(size_t index)
{
	return range.start + index * CHUNK;
}

static int numbered_read(const struct page_source *source, struct span chunk, char *staging)
{
	(void)source;
	reads++;
	pattern_fill(staging, chunk.size, (size_t)(chunk.start - range.start) / CHUNK);
	return read_error;
}

static void attach(struct pager_job *job, struct handler *handler)
{
	static const struct page_source numbered = { .chunk = CHUNK, .read = numbered_read };

	(void)job;
	attach_result =
		handler_attach(handler, &(struct attachment){ range, &numbered, TARGET_ANYWHERE });
}

FIXTURE(source){};
FIXTURE_VARIANT(source)
{
	enum fallow_pager_mode asked;
	enum harness_user user;
};
MODES_ADD(source, uffd_root, "uffd", FALLOW_PAGER_UFFD, USER_ROOT);

FIXTURE_SETUP(source)
{
	static struct pager_job job = { attach };
	char *mapping = mmap(NULL, (CHUNKS + 1) * CHUNK, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, mapping);
	range = (struct span){ address_up(mapping, CHUNK), CHUNKS * CHUNK };
	heap_start_pager();
	ASSERT_TRUE(EVENTUALLY(pager_submit(&job)));
	ASSERT_TRUE(EVENTUALLY(attach_result != PENDING));
	ASSERT_EQ(0, attach_result);
}

TEST_F(source, only_touched_chunks_are_read)
{
	EXPECT_TRUE(pattern_holds(chunk_at(40), CHUNK, 40));
	EXPECT_TRUE(pattern_holds(chunk_at(3), CHUNK, 3));
	EXPECT_EQ(2 * CHUNK, process_resident_in(range.start, range.size));
	EXPECT_GE(reads, 2);
	EXPECT_GE(heap_stats().pager_faults, 2);
}

TEST_F(source, system_call_waits_for_the_right_bytes)
{
	char copy[KIB];
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(sizeof(copy), write(ends[1], chunk_at(7), sizeof(copy)));
	ASSERT_EQ(sizeof(copy), read(ends[0], copy, sizeof(copy)));
	EXPECT_TRUE(pattern_holds(copy, sizeof(copy), 7));
}

TEST_F(source, discarded_page_comes_back_without_harm_to_its_neighbours)
{
	if (geometry_page() == CHUNK)
		SKIP("a chunk is a single page here");
	chunk_at(6)[-1] = 'x';
	ASSERT_EQ(0, madvise(chunk_at(5), geometry_page(), MADV_DONTNEED));
	EXPECT_TRUE(pattern_holds(chunk_at(5), CHUNK - 8, 5));
	EXPECT_EQ('x', chunk_at(6)[-1]);
}

TEST_F_ABORT(source, unreadable_source_stops_the_process, "Input/output error")
{
	read_error = -EIO;
	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
}

TEST_F_ABORT(source, pages_that_cannot_be_supplied_never_turn_into_zeros, "cannot supply")
{
	fallow_inject(INJECT_UFFD_COPY, 1, ENOMEM);
	EXPECT_TRUE(pattern_holds(chunk_at(0), CHUNK, 0));
}

TEST_HARNESS_MAIN
