// SPDX-License-Identifier: MIT
/*
 * A virtual machine's host takes back the guest's free pages within seconds, and the next touch
 * of one costs many times a plain fault. Touching them just before a run keeps that cost out of
 * it. Small and huge pages come from different free lists, so both are needed.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "child.h"
#include "command.h"
#include "util.h"
#include "warm.h"

/* Covers pages populated ahead of use, and the run that peaks higher than the first. */
#define MARGIN_BYTES (8 * MIB)
#define MARGIN_DIVISOR 4

size_t warm_size_for(size_t peak_bytes)
{
	size_t free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * (size_t)getpagesize();
	size_t size = peak_bytes + peak_bytes / MARGIN_DIVISOR + MARGIN_BYTES;

	/* Beyond free memory the margin would only push the command's files out of the cache. */
	return size <= free_bytes ? size : peak_bytes;
}

static void warm_pages(size_t size, int advice)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t page_size = (size_t)getpagesize();

	if (pages == MAP_FAILED)
		command_fail(EXIT_FAILURE, "cannot map %zu MiB: %m", size / MIB);
	/* Fails only on a kernel without huge pages, where there are none to warm. */
	madvise(pages, size, advice);
	for (size_t offset = 0; offset < size; offset += page_size)
		((volatile char *)pages)[offset] = 1;
	munmap(pages, size);
}

/* In a child, so that the kernel's OOM killer ends only that if @size is too much. */
void warm_memory(size_t size)
{
	pid_t child;
	int status;

	if (!size)
		return;
	child = child_start();
	if (!child) {
		warm_pages(size, MADV_NOHUGEPAGE);
		warm_pages(size, MADV_HUGEPAGE);
		_exit(EXIT_SUCCESS);
	}
	status = child_wait(child, NULL);
	if (status)
		command_fail(EXIT_FAILURE, "the warm-up %s; try a smaller --warm-up",
			     child_describe(status));
}
