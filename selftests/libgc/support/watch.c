/* SPDX-License-Identifier: MIT */
/* The links are in malloc's memory, which the collector does not scan. */
#include "selftests/libgc/support/watch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct watched {
	void *link;
	size_t patterned;
	struct watched *next;
};

static struct watched *_Atomic all;

static void *watch_with_pattern(void *object, size_t size)
{
	struct watched *watched = malloc(sizeof(*watched));

	ASSERT_NE(NULL, object);
	ASSERT_NE(NULL, watched);
	pattern_fill(object, size, (uintptr_t)watched);
	*watched = (struct watched){ object, size, all };
	ASSERT_EQ(GC_SUCCESS, GC_general_register_disappearing_link(&watched->link, object));
	while (!atomic_compare_exchange_weak(&all, &watched->next, watched))
		continue;
	return object;
}

void *watch(void *object)
{
	return watch_with_pattern(object, 0);
}

void *watch_new(size_t size)
{
	return watch_with_pattern(GC_malloc_atomic(size), size);
}

NOINLINE void watch_fill(void **slots, size_t count)
{
	for (size_t i = 0; i < count; i++)
		slots[i] = watch_new(24 + i % 5 * 40);
}

NOINLINE size_t watch_count(void)
{
	size_t count = 0;

	for (const struct watched *watched = all; watched; watched = watched->next) {
		if (watched->link)
			ASSERT_TRUE(pattern_holds(watched->link, watched->patterned,
						  (uintptr_t)watched));
		count += watched->link != NULL;
	}
	return count;
}

NOINLINE void watch_wipe_stack(void)
{
	char dead[16 * KIB];

	explicit_bzero(dead, sizeof(dead));
}

NOINLINE void watch_churn(size_t bytes)
{
	for (size_t done = 0, round = 0; done < bytes; round++) {
		const size_t size = 24 + round % 5 * 40;
		void *object = round % 2 ? GC_malloc(size) : GC_malloc_atomic(size);

		ASSERT_NE(NULL, object);
		memset(object, 0xa5, size);
		done += size;
	}
}

size_t watch_survivors(void)
{
	watch_wipe_stack();
	GC_gcollect();
	watch_churn(MIB / 2);
	return watch_count();
}
