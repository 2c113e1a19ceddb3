// SPDX-License-Identifier: MIT
/* Gives a test cold pages. */
#include "selftests/cold/support/chill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fallow/privilege.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"

#define FEATURE_MOVE (1U << 16)

void chill_before_exec(void)
{
	struct uffdio_api api = { .api = UFFD_API };
	const int uffd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

	if (uffd < 0)
		SKIP("the kernel refuses userfaultfd");
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_API, &api));
	if (!(api.features & FEATURE_MOVE))
		SKIP("the kernel lacks UFFDIO_MOVE");
	/* A container's filter would otherwise rule it out. */
	setenv("FALLOW_PAGER", "uffd", 0);
}

void chill_start(void)
{
	heap_release(heap_grow(HEAP_PAGER_GROWTH, 0));
	ASSERT_TRUE(EVENTUALLY(fallow_cold_trim(0, NULL) == 0));
}

static long do_nothing(void *unused HARNESS_UNUSED)
{
	return 0;
}

void chill_restart(void)
{
	fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, do_nothing, NULL);
	heap_release(heap_grow(HEAP_PAGER_GROWTH, 0));
	(void)EVENTUALLY(fallow_cold_trim(0, NULL) != -EAGAIN);
}

void chill_trim(void)
{
	struct fallow_error error;

	if (fallow_cold_trim(0, &error))
		FAIL("%s", error.message);
}

static _Atomic bool is_over;

static void *trim_until_over(void *unused)
{
	while (!is_over)
		chill_trim();
	return unused;
}

pthread_t chill_start_trimming(void)
{
	is_over = false;
	return process_start_thread(trim_until_over, NULL);
}

void chill_stop_trimming(pthread_t trimmer)
{
	is_over = true;
	process_join_thread(trimmer);
}

char *chill_warm_block(uint64_t seed)
{
	char *block = fallow_aligned_alloc(CHILL_SIZE, CHILL_SIZE);

	ASSERT_NE(NULL, block);
	pattern_fill(block, CHILL_SIZE, seed);
	return block;
}

static bool collapse(char *block)
{
	/* Some of it may have gone cold. */
	geometry_touch((struct span){ block, CHILL_SIZE });
	return !madvise(block, CHILL_SIZE, MADV_HUGEPAGE) &&
	       !madvise(block, CHILL_SIZE, MADV_COLLAPSE);
}

static void skip_without_huge_pages(void)
{
	char *const mapping = mmap(NULL, 2 * CHILL_SIZE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *const block = address_up(mapping, CHILL_SIZE);
	bool has_collapsed;

	if (geometry_huge_page() > CHILL_SIZE)
		SKIP("a huge page is larger than the block");
	ASSERT_NE(MAP_FAILED, mapping);
	memset(block, 1, CHILL_SIZE);
	(void)EVENTUALLY((has_collapsed = collapse(block)) || (errno != EAGAIN && errno != EBUSY));
	if (!has_collapsed)
		SKIP("the kernel gives no huge pages: %m");
	ASSERT_EQ(0, munmap(mapping, 2 * CHILL_SIZE));
}

void chill_collapse(char *block)
{
	skip_without_huge_pages();
	ASSERT_TRUE(EVENTUALLY(collapse(block)));
}

void chill_all_but(size_t staying, char *start, size_t size)
{
	/* The kernel may have a hold on a page for a moment. */
	(void)EVENTUALLY((chill_trim(), process_resident_in(start, size) <= staying));
	ASSERT_EQ(staying, process_resident_in(start, size));
}

void chill(char *block)
{
	chill_all_but(0, block, CHILL_SIZE);
}

char *chill_block(uint64_t seed)
{
	char *block = chill_warm_block(seed);

	chill(block);
	return block;
}

const char *chill_spill_path(void)
{
	static char path[64];
	pid_t helpers[PROCESS_HELPERS_MAX];
	const size_t count = process_helpers(helpers);

	for (size_t i = 0; i < count * 64; i++) {
		char target[PATH_MAX] = "";

		snprintf(path, sizeof(path), "/proc/self/task/%d/fd/%zu", helpers[i / 64], i % 64);
		if (i % 64 > STDERR_FILENO && readlink(path, target, sizeof(target) - 1) > 0 &&
		    strstr(target, "(deleted)"))
			return path;
	}
	FAIL("the cold service has no file open");
}
