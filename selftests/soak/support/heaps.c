// SPDX-License-Identifier: MIT
/* Workers change tables in their own heaps and one in the shared heap. */
#include <stdlib.h>

#include "selftests/soak/support/table.h"

#define LISTS 2000

static struct {
	struct fallow_heap *heap;
	struct fallow_ref table;
} shared;

static struct fallow_ref heaps_open_full(struct fallow_heap_options options,
					 struct fallow_heap **heap)
{
	struct fallow_thread *thread = table_open_heap(options, heap);
	struct fallow_ref table;
	uint64_t random = 0;

	ASSERT_NE(NULL, thread);
	table = table_create(thread, LISTS);
	for (size_t i = 0; i < 4 * LISTS; i++)
		ASSERT_TRUE(table_renew(thread, thread, table, &random));
	fallow_detach(thread);
	return table;
}

void heaps_open(void)
{
	table_make_classes();
	shared.table =
		heaps_open_full((struct fallow_heap_options){ .is_shared = true }, &shared.heap);
}

/* A barrier-free local heap would keep the shared one from marking concurrently. */
void heaps_open_local(struct worker *worker)
{
	const struct fallow_heap_options options = { .shared_heap = shared.heap,
						     .barrier_free = worker->random % 2 &&
								     !getenv("FALLOW_PAUSE") };

	worker->table = heaps_open_full(options, &worker->heap);
}

static bool heaps_step(struct worker *worker, struct fallow_thread *local,
		       struct fallow_thread *common)
{
	uint64_t *const random = &worker->random;
	struct fallow_thread *const thread = soak_pick(random, 3) ? local : common;
	const struct fallow_ref table = thread == local ? worker->table : shared.table;

	switch (soak_pick(random, 5000)) {
	case 0:
		fallow_collect(thread, soak_pick(random, FALLOW_COLLECT_FULL + 1));
		break;
	case 1:
		fallow_report_idle(thread, 5000000);
		break;
	case 2:
		ASSERT_LT(LISTS / 2, table_check(fallow_decode(thread, table)));
		break;
	default:
		table_check_one(fallow_decode(thread, table), random);
	}
	fallow_safepoint(local);
	return table_renew(thread, common, table, random);
}

/* Half of the time it leaves that to the thread's exit. */
void heaps_work(struct worker *worker)
{
	struct fallow_thread *const local = fallow_attach(worker->heap, NULL);
	struct fallow_thread *const common = local ? fallow_attach(shared.heap, NULL) : NULL;

	while (soak_step(worker, common && heaps_step(worker, local, common)) && common)
		continue;
	if (common && soak_pick(&worker->random, 2)) {
		fallow_detach(common);
		fallow_detach(local);
	}
}

void heaps_check_shared(void)
{
	struct fallow_thread *thread = fallow_attach(shared.heap, NULL);

	ASSERT_NE(NULL, thread);
	ASSERT_EQ(0, fallow_collect(thread, FALLOW_COLLECT_FULL));
	fallow_verify(thread);
	ASSERT_LT(LISTS / 2, table_check(fallow_decode(thread, shared.table)));
	fallow_detach(thread);
}

uint64_t heaps_count_concurrent(void)
{
	struct fallow_thread *thread = fallow_attach(shared.heap, NULL);
	struct fallow_heap_stats stats = { .size = sizeof(stats) };

	ASSERT_NE(NULL, thread);
	ASSERT_EQ(0, fallow_heap_stats_read(thread, &stats));
	fallow_detach(thread);
	return stats.concurrent_collections;
}
