// SPDX-License-Identifier: MIT
/* Saves a table from one new heap, and goes on with it in another. */
#include "selftests/soak/support/table.h"

#define PATH "table.snapshot"
#define LISTS 500

/* In the file. A failed save must leave it as it was. */
static size_t saved_lists;

static bool snapshots_save(struct fallow_thread *thread, uint64_t *random)
{
	const struct fallow_snapshot_options options = { .size = sizeof(options),
							 .uncompressed =
								 soak_pick(random, 4) == 0 };
	const struct fallow_snapshot_root root = { "table", table_create(thread, LISTS) };
	size_t lists = 0;

	while (root.ref.word && lists < LISTS / 2) {
		for (size_t i = 0; i < LISTS; i++) {
			if (!table_renew(thread, thread, root.ref, random))
				return false;
		}
		lists = table_check(fallow_decode(thread, root.ref));
	}
	if (!lists || fallow_snapshot_save(thread, PATH, &root, 1, &options, NULL))
		return false;
	saved_lists = LISTS / 2;
	return true;
}

static bool snapshots_restore(struct fallow_thread *thread, uint64_t *random)
{
	const struct fallow_snapshot_options options = { .size = sizeof(options),
							 .classes = table_classes,
							 .class_count = TABLE_CLASS_COUNT,
							 .eager = soak_pick(random, 4) == 0 };
	const struct fallow_snapshot *snapshot = fallow_snapshot_open(thread, PATH, &options, NULL);
	struct fallow_ref table;
	fallow_value found;

	if (!snapshot)
		return false;
	ASSERT_EQ(0, fallow_snapshot_find(snapshot, "table", &found));
	table = fallow_handle(thread, found);
	for (size_t i = 0; table.word && i < LISTS / 10; i++)
		table_renew(thread, thread, table, random);
	fallow_collect(thread, soak_pick(random, FALLOW_COLLECT_FULL + 1));
	ASSERT_LE(saved_lists, table_check(found));
	return true;
}

static bool snapshots_step(uint64_t *random)
{
	struct fallow_heap *heap;
	struct fallow_thread *thread = table_open_heap((struct fallow_heap_options){ 0 }, &heap);
	bool succeeded;

	if (!thread)
		return false;
	succeeded = saved_lists && soak_pick(random, 3) ? snapshots_restore(thread, random) :
							  snapshots_save(thread, random);
	table_close_heap(thread, heap);
	return succeeded;
}

void snapshots_work(struct worker *worker)
{
	while (soak_step(worker, snapshots_step(&worker->random)))
		continue;
}

void snapshots_check_file(uint64_t *random)
{
	struct fallow_heap *heap;
	struct fallow_thread *thread = table_open_heap((struct fallow_heap_options){ 0 }, &heap);

	ASSERT_NE(NULL, thread);
	ASSERT_TRUE(!saved_lists || snapshots_restore(thread, random));
	table_close_heap(thread, heap);
}
