// SPDX-License-Identifier: MIT
/* The rest of the exported family: other names for the same heap, and calls that describe it. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "selftests/malloc/either.h"

#define HEAP (24 * MIB)

/* By name, since glibc's headers declare some of these in no release, or only in recent ones. */
static void *exported(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	Dl_info place;

	if (!function || !dladdr(function, &place) || !strstr(place.dli_fname, "libfallow"))
		FAIL("Fallow does not export %s", name);
	return function;
}

#define ALIAS(name) ((typeof(name) *)exported("__libc_" #name))

TEST(whole_family_is_exported)
{
	static const char *const names[] = {
		"malloc",
		"calloc",
		"realloc",
		"reallocarray",
		"free",
		"posix_memalign",
		"aligned_alloc",
		"memalign",
		"valloc",
		"pvalloc",
		"malloc_usable_size",
		"malloc_trim",
		"mallinfo",
		"mallinfo2",
		"malloc_stats",
		"malloc_info",
		"mallopt",
		"__libc_mallinfo",
		"__libc_mallopt",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_NE(NULL, exported(names[i]));
}

TEST_WITH(sized_frees_and_cfree_free, WITHOUT_A_PAGER)
{
	void (*with_size)(void *, size_t) = exported("free_sized");
	void (*with_alignment)(void *, size_t, size_t) = exported("free_aligned_sized");
	void (*obsolete)(void *) = exported("cfree");
	uint64_t before = fallow_live_bytes();

	with_size(NULL, 0);
	with_alignment(NULL, 64, 0);
	obsolete(NULL);
	for (size_t size = 1; size <= 16 * MIB; size *= 3) {
		with_size(malloc(size), size);
		with_size(realloc(malloc(size + size / 8), size), size);
		with_alignment(aligned_alloc(4 * KIB, size), 4 * KIB, size);
		obsolete(malloc(size));
		EXPECT_EQ(before, fallow_live_bytes());
	}
	fallow_malloc_check();
}

TEST(libc_aliases_share_the_heap)
{
	size_t page = process_page_size();
	uint64_t before = fallow_live_bytes();
	void *blocks[] = {
		ALIAS(malloc)(100),	    ALIAS(calloc)(10, 10), ALIAS(realloc)(malloc(1), 100),
		ALIAS(memalign)(page, 100), ALIAS(valloc)(100),	   ALIAS(pvalloc)(100),
	};

	EXPECT_TRUE(pattern_is_zero(blocks[1], 100));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		EXPECT_LE(100, fallow_usable_size(blocks[i]));
		EXPECT_EQ(0, misalignment(blocks[i], i < 3 ? 16 : page));
		free(blocks[i]);
	}
	ALIAS(free)(malloc(100));
	EXPECT_EQ(before, fallow_live_bytes());
}

TEST(malloc_and_fallow_malloc_share_the_heap)
{
	uint64_t before = fallow_live_bytes();

	free(fallow_malloc(100));
	fallow_free(malloc(100));
	free(fallow_realloc(strdup("from inside the C library"), MIB));
	EXPECT_EQ(before, fallow_live_bytes());
}

TEST(success_leaves_errno_alone)
{
	errno = EDOM;
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_exercise();
	EXPECT_EQ(EDOM, errno);
}

TEST_WITH(malloc_trim_returns_free_pages_and_says_so,
	  .env = { "FALLOW_RETURN_AFTER=never", "FALLOW_PAGER=off" })
{
	size_t before = process_resident();

	heap_release(heap_grow(HEAP, 0));
	EXPECT_EQ(1, malloc_trim(0));
	EXPECT_GE(before + 2 * MIB, process_resident());
	EXPECT_EQ(0, malloc_trim(0));
}

static size_t in_use(struct mallinfo2 info)
{
	return info.uordblks + info.hblkhd;
}

FIXTURE(describing){};
FIXTURE_EITHER_MALLOC(describing);

TEST_F(describing, mallinfo2_follows_the_blocks_in_use)
{
	size_t before = in_use(mallinfo2());
	struct chain *small = heap_grow(HEAP, KIB);
	struct chain *large = heap_grow(HEAP, HEAP);
	struct mallinfo2 info = mallinfo2();

	EXPECT_LE(before + 2 * HEAP, in_use(info));
	EXPECT_GE(before + 2 * HEAP + HEAP / 8, in_use(info));
	EXPECT_EQ(info.arena, info.uordblks + info.fordblks);
	heap_release(small);
	heap_release(large);
	EXPECT_GE(before + 64 * KIB, in_use(mallinfo2()));
}

TEST_F_WITH(describing, mallinfo_agrees_with_mallinfo2, WITHOUT_A_PAGER)
{
	struct mallinfo (*narrow_mallinfo)(void) = dlsym(RTLD_DEFAULT, "mallinfo");
	struct chain *chain = heap_grow(MIB, 0);
	struct mallinfo2 wide = mallinfo2();
	struct mallinfo narrow = narrow_mallinfo();

	EXPECT_EQ(wide.arena, narrow.arena);
	EXPECT_EQ(wide.uordblks, narrow.uordblks);
	EXPECT_EQ(wide.fordblks, narrow.fordblks);
	EXPECT_EQ(wide.hblkhd, narrow.hblkhd);
	heap_release(chain);
}

/* Whether @text holds a number that could be the size of a heap with HEAP bytes in use. */
static bool mentions_the_heap(const char *text)
{
	while (*(text += strcspn(text, "0123456789"))) {
		char *end;
		unsigned long number = strtoul(text, &end, 10);

		if (number >= HEAP && number <= HEAP + HEAP / 4)
			return true;
		text = end;
	}
	return false;
}

SUBPROGRAM(print_stats)
{
	heap_grow(HEAP, KIB);
	malloc_stats();
}

TEST_F(describing, malloc_stats_prints_the_heap_on_stderr)
{
	struct spawn host = { .subprogram = "print_stats" };

	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("", host.out);
	EXPECT_MATCH("*system bytes*=*in use bytes*=*", host.err);
	EXPECT_TRUE(mentions_the_heap(host.err));
}

TEST_F(describing, malloc_info_writes_the_heap_as_xml)
{
	char *text = NULL;
	size_t length = 0;
	/* This stream allocates as it is written. */
	FILE *stream = open_memstream(&text, &length);

	heap_grow(HEAP, KIB);
	EXPECT_NE(0, malloc_info(1, stream));
	EXPECT_EQ(0, ftell(stream));
	EXPECT_EQ(0, malloc_info(0, stream));
	ASSERT_EQ(0, fclose(stream));
	EXPECT_MATCH("<malloc version=\"*\">\n*<system type=\"current\" size=*</malloc>\n", text);
	EXPECT_TRUE(mentions_the_heap(text));
}

TEST_F(describing, mallopt_accepts_glibcs_options)
{
	EXPECT_EQ(1, mallopt(M_ARENA_MAX, 2));
	EXPECT_EQ(1, mallopt(M_TRIM_THRESHOLD, 1 << 20));
	EXPECT_EQ(1, mallopt(M_MMAP_THRESHOLD, 1 << 20));
	EXPECT_EQ(1, mallopt(M_TOP_PAD, 0));
	EXPECT_EQ(1, mallopt(M_MXFAST, 0));
	heap_release(heap_grow(MIB, 0));
}

TEST_HARNESS_MAIN
