// SPDX-License-Identifier: MIT
/* Uses libfallow.a beside glibc's malloc, and prints the mode. */
#include <stdio.h>
#include <stdlib.h>

#include "selftests/harness/heap.h"

int main(void)
{
	struct chain *chain = heap_start_pager();
	uint64_t before = heap_stats().live_bytes;
	void *from_glibc = malloc(MIB);

	ASSERT_NE(NULL, from_glibc);
	ASSERT_EQ(before, heap_stats().live_bytes);
	free(from_glibc);
	heap_exercise();
	heap_release(chain);
	fputs(fallow_pager_mode_name(heap_stats().pager_mode), stdout);
	return 0;
}
