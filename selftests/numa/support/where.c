/* SPDX-License-Identifier: MIT */
/* Where threads run and where pages are. */
#include "selftests/numa/support/where.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEP (512 * KIB)

static bool where_node_has(int node, const char *kind, int number)
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/%s%d", node, kind, number);
	return access(path, F_OK) == 0;
}

void where_require_nodes(int count)
{
	char online[64], memory[64];
	char *end;

	process_read_file("/sys/devices/system/node/online", online, sizeof(online));
	process_read_file("/sys/devices/system/node/has_memory", memory, sizeof(memory));
	if (online[1] != '-' || strtol(online + 2, &end, 10) + 1 < count || memory[1] != '-')
		SKIP("it needs %d nodes, which 'make test-vm' provides", count);
	if (!getenv("SELFTEST_GUEST"))
		SKIP("it is written for the nodes of the guests that 'make test-vm' runs");
}

void where_run_on(int node, pid_t thread)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (int cpu = 0; cpu < 16; cpu++) {
		if (where_node_has(node, "cpu", cpu))
			CPU_SET(cpu, &cpus);
	}
	ASSERT_EQ(0, sched_setaffinity(thread, sizeof(cpus), &cpus));
}

void where_add_block(struct spread *spread, const void *block, size_t size)
{
	const size_t page = process_page_size();
	const void *pages[256];
	int nodes[ARRAY_SIZE(pages)];

	for (size_t at = 0; at < size;) {
		size_t count = 0;

		for (; count < ARRAY_SIZE(pages) && at < size; at += page)
			pages[count++] = (const char *)block + at;
		ASSERT_EQ(0, syscall(SYS_move_pages, 0, count, pages, NULL, nodes, 0));
		spread->total += count;
		while (count--) {
			ASSERT_TRUE(nodes[count] >= 0 && nodes[count] < WHERE_NODES);
			spread->on[nodes[count]]++;
		}
	}
}

struct spread where_chain(const struct chain *chain)
{
	struct spread spread = { 0 };

	for (; chain; chain = chain->next)
		where_add_block(&spread, chain, chain->size);
	return spread;
}

struct chain *where_grow(size_t bytes, size_t size)
{
	struct chain *chain = NULL;
	uint64_t state = bytes;

	for (size_t total = 0, paced = 0; total < bytes; total += chain->size) {
		ASSERT_TRUE(heap_extend(&chain, size ? size : 16 + pattern_random(&state) % 8192));
		if (total >= paced + STEP) {
			heap_settle_pager();
			paced = total;
		}
	}
	return chain;
}
