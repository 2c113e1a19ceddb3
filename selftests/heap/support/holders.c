/* SPDX-License-Identifier: MIT */
/* Nothing here calls a barrier. A table outside the heap says what each slot must lead to. */
#include "selftests/heap/support/holders.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FEATURE_WP_ASYNC (1U << 15)
#define NODES (10000 / SCALE)
#define HUGE_SLOTS (22001 + 48000 / SCALE)
#define ROUNDS 3

_Atomic size_t holders_scanned;

static const size_t lengths[HOLDERS_SORTS] = { NODES, NODES, NODES, NODES, HUGE_SLOTS };
static uint32_t numbers[HOLDERS_SORTS][HUGE_SLOTS], last_number;

bool holders_kernel_tracks(void)
{
	const int uffd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	struct uffdio_api api = { .api = UFFD_API, .features = FEATURE_WP_ASYNC };
	bool tracks;

	if (uffd < 0)
		return false;
	tracks = !ioctl(uffd, UFFDIO_API, &api);
	close(uffd);
	return tracks;
}

bool holders_should_be_tracked(void)
{
	return prctl(PR_GET_SECCOMP) <= 0 && holders_kernel_tracks();
}

static void holders_trace(void *object, struct fallow_visitor *visitor)
{
	holders_scanned++;
	fallow_visit(visitor, &((struct node *)object)->other);
}

static void holders_add_nodes(size_t sort, const struct fallow_class *type, enum fallow_space space)
{
	for (size_t i = 0; i < NODES; i++) {
		const void *node = world_new(type, 0, space);

		((struct vector *)world_root(sort))->slots[i] = (fallow_value)node;
	}
}

void holders_open(void)
{
	WORLD_OPEN(.barrier_free = true, .mark_threads = 1);
	for (size_t sort = 0; sort < HOLDERS_SORTS; sort++)
		world_keep(sort, world_new(world.vector, lengths[sort], FALLOW_SPACE_YOUNG));
	holders_add_nodes(HOLDERS_SMALL, world.node, FALLOW_SPACE_YOUNG);
	holders_add_nodes(HOLDERS_NON_MOVABLE, world.node, FALLOW_SPACE_NON_MOVABLE);
	holders_add_nodes(HOLDERS_TRACED,
			  WORLD_CLASS(.name = "traced", .fixed_size = sizeof(struct node),
				      .trace = holders_trace),
			  FALLOW_SPACE_OLD);
	world_collect(FALLOW_COLLECT_FULL);
	ASSERT_EQ(FALLOW_SPACE_OLD, fallow_space_of(world_root(HOLDERS_ARRAY)));
	ASSERT_EQ(FALLOW_SPACE_HUGE, fallow_space_of(world_root(HOLDERS_HUGE)));
}

static fallow_value *holders_slot(size_t sort, size_t index)
{
	fallow_value *slot = &((struct vector *)world_root(sort))->slots[index];

	return sort < HOLDERS_ARRAY ? &((struct node *)*slot)->other : slot;
}

void holders_write_sort(size_t sort, size_t count)
{
	while (count--) {
		const uint32_t number = ++last_number;
		const struct node *young = world_node(number, FALLOW_SPACE_YOUNG);
		const size_t index = (number * UINT64_C(0x9e3779b97f4a7c15) >> 32) % lengths[sort];

		*holders_slot(sort, index) = (fallow_value)young;
		numbers[sort][index] = number;
	}
}

void holders_write(void)
{
	for (size_t sort = 0; sort < HOLDERS_SORTS; sort++)
		holders_write_sort(sort, 20);
}

static void holders_check(size_t sort)
{
	for (size_t i = 0; i < lengths[sort]; i++) {
		const struct node *node = (const struct node *)*holders_slot(sort, i);

		if ((node ? node->number : 0) != numbers[sort][i])
			FAIL("holder %zu of sort %zu has lost node %u", i, sort, numbers[sort][i]);
	}
}

static bool holders_collect_unchecked(void)
{
	const struct fallow_heap_stats before = world_stats();
	struct fallow_heap_stats after;

	world_collect(FALLOW_COLLECT_YOUNG);
	after = world_stats();
	EXPECT_EQ(before.young_collections + before.old_collections + 1,
		  after.young_collections + after.old_collections);
	return after.young_collections > before.young_collections;
}

bool holders_collect(void)
{
	const bool young = holders_collect_unchecked();

	/* A node that was missed may still look right, but is no longer an object. */
	fallow_verify(world.thread);
	for (size_t sort = 0; sort < HOLDERS_SORTS; sort++)
		holders_check(sort);
	return young;
}

void holders_exercise(bool young)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		holders_write();
		EXPECT_EQ(young, holders_collect());
	}
}

bool holders_are_tracked(void)
{
	holders_collect_unchecked();
	holders_scanned = 0;
	return holders_collect_unchecked() && !holders_scanned;
}
