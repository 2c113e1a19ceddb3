/* SPDX-License-Identifier: MIT */
/* The plainest W^X: each function gets a fresh page, between two calls to mprotect(). */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/bench/code/subject.h"
#include "tools/bench/support/workload.h"

#define RANGE (512 * MIB)

static char *next_page;
static size_t page_size;

void subject_open(const char *variant)
{
	(void)variant;
	page_size = (size_t)getpagesize();
	next_page = mmap(NULL, RANGE, PROT_READ | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (next_page == MAP_FAILED)
		workload_fail("cannot map the pages");
	madvise(next_page, RANGE, MADV_NOHUGEPAGE);
}

void subject_install(struct function *functions, size_t count)
{
	for (size_t i = 0; i < count; i++, next_page += page_size) {
		if (mprotect(next_page, page_size, PROT_READ | PROT_WRITE))
			workload_fail("cannot make a page writable");
		memcpy(next_page, functions[i].bytes, FUNCTION_SIZE);
		if (mprotect(next_page, page_size, PROT_READ | PROT_EXEC))
			workload_fail("cannot make a page executable");
		__builtin___clear_cache(next_page, next_page + FUNCTION_SIZE);
		functions[i].start = next_page;
	}
	subject_synchronise_cores();
}

/* The benchmark frees the newest functions, so their pages can simply be used again. */
void subject_free(const struct function *function)
{
	if (madvise((void *)function->start, page_size, MADV_DONTNEED))
		workload_fail("cannot give back a page");
	next_page -= page_size;
}
