/* SPDX-License-Identifier: MIT */
/* A managed heap with no limit of its own keeps within its cgroup's. */
#include <string.h>
#include <unistd.h>

#include "selftests/harness/group.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define LIMIT (192 * MIB)

struct link {
	struct fallow_array array;
	fallow_value next;
	char data[];
};

static size_t reports;

static void count_report(struct fallow_thread *thread, size_t size, enum fallow_space space,
			 void *type)
{
	(void)size;
	(void)space;
	reports++;
	EXPECT_NE(NULL, fallow_allocate_array(thread, type, KIB));
}

/* Return: the bytes that were written before there was no more room. */
static size_t fill(struct fallow_thread *thread, const struct fallow_class *type, size_t length)
{
	fallow_value head = 0;
	size_t total = 0;

	ASSERT_EQ(0, fallow_add_roots(thread, &head, 1));
	for (struct link *link; (link = fallow_allocate_array(thread, type, length));) {
		memset(link->data, 1, length);
		link->next = head;
		head = (fallow_value)link;
		total += length;
	}
	ASSERT_EQ(0, fallow_remove_roots(thread, &head));
	return total;
}

SUBPROGRAM(fill_with_small_then_huge_objects)
{
	const struct fallow_class_options description = {
		.size = sizeof(description),
		.fixed_size = sizeof(struct link),
		.fixed.strong = FALLOW_SLOT(struct link, next),
		.element_size = 1,
	};
	struct fallow_class *type = fallow_class_create(&description, NULL);
	const struct fallow_heap_options options = { .size = sizeof(options),
						     .data = type,
						     .out_of_memory = count_report };
	struct fallow_heap *heap = fallow_heap_create(&options, NULL);
	struct fallow_thread *thread;

	ASSERT_TRUE(type && heap);
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
	EXPECT_LE(LIMIT / 3 * 2, fill(thread, type, KIB));
	EXPECT_LE(1, reports);
	reports = 0;
	EXPECT_LE(LIMIT / 3 * 2, fill(thread, type, MIB));
	EXPECT_LE(1, reports);
}

FIXTURE(limit){};
FIXTURE_VARIANT(limit){};

#define LIMIT_MODE(name)                                                               \
	FIXTURE_VARIANT_ADD_WITH(limit, name##_root, .env = { "FALLOW_PAGER=" #name }, \
				 .user = USER_ROOT, .before_exec = modes_before_exec)  \
	{                                                                              \
	}

LIMIT_MODE(uffd);
LIMIT_MODE(thread);
LIMIT_MODE(off);

FIXTURE_SETUP(limit)
{
	group_create(LIMIT);
}

FIXTURE_TEARDOWN(limit)
{
	group_remove();
}

TEST_F(limit, callback_comes_in_place_of_the_oom_killer)
{
	struct spawn program = { .subprogram = "fill_with_small_then_huge_objects",
				 .before_exec = group_join };
	char events[256];

	EXPECT_EQ(0, spawn_run(&program));
	process_read_file(group_file("memory.events"), events, sizeof(events));
	EXPECT_MATCH("*\noom_kill 0\n*", events);
}

TEST_HARNESS_MAIN
