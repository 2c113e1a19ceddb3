/* SPDX-License-Identifier: MIT */
/* Random work on the conservative space, against a shadow of what must be alive. Its tables are checked throughout. */
#include <stdlib.h>

#include "libgc/space/cells.h"
#include "selftests/libgc/support/watch.h"

#define SLOTS 600
#define STEPS_PER_CHECK 64

/* Its pattern follows. */
struct item {
	struct item *child;
	size_t size;
	size_t serial;
};

static struct item *items[SLOTS];

/* These are hidden from the collector, in memory from malloc. */
static struct shadow {
	size_t serial;
	size_t child_serial;
	bool is_uncollectable;
	bool is_shared; /* another item may lead to it, so it cannot be freed */
	bool has_link;
	void *link;
} * shadows;

static size_t serials;

static void expect_intact(const struct item *item, size_t serial)
{
	ASSERT_EQ(serial, item->serial);
	ASSERT_TRUE(pattern_holds(item + 1, item->size, serial));
}

static void finalize(void *object, void *slot)
{
	const struct item *item = object;

	expect_intact(item, item->serial);
	ASSERT_NE(item, items[(uintptr_t)slot]);
}

static void drop(size_t slot, bool frees)
{
	struct shadow *shadow = &shadows[slot];

	GC_unregister_disappearing_link(&shadow->link);
	if (items[slot] && !shadow->is_shared && (frees || shadow->is_uncollectable)) {
		GC_register_finalizer(items[slot], NULL, NULL, NULL, NULL);
		GC_free(items[slot]);
	}
	items[slot] = NULL;
	*shadow = (struct shadow){ 0 };
}

static void replace(size_t slot, uint64_t roll)
{
	const size_t size =
		roll % 100 ? roll / 100 % (roll % 10 ? 200 : 12000) : roll / 100 % (400 * KIB);
	const bool is_uncollectable = roll % 13 == 0;
	struct item *item =
		(is_uncollectable ? GC_malloc_uncollectable : GC_malloc)(sizeof(*item) + size);

	ASSERT_NE(NULL, item);
	ASSERT_TRUE(pattern_is_zero(item, sizeof(*item) + size));
	*item = (struct item){ NULL, size, ++serials };
	pattern_fill(item + 1, size, serials);
	drop(slot, roll % 3 == 0);
	items[slot] = item;
	shadows[slot] = (struct shadow){ .serial = serials, .is_uncollectable = is_uncollectable };
}

/* The child may then leave its slot, and be kept only by a store into an old item. */
static void adopt(size_t parent, size_t child)
{
	if (!items[parent] || !items[child] || shadows[child].is_uncollectable)
		return;
	items[parent]->child = items[child];
	shadows[parent].child_serial = shadows[child].serial;
	shadows[child].is_shared = true;
}

static unsigned int stop_calls_left;

static int stop_soon(void)
{
	return !stop_calls_left--;
}

static void step(uint64_t *random)
{
	const size_t slot = pattern_random(random) % SLOTS;
	const uint64_t choice = pattern_random(random) % 1000, roll = pattern_random(random);

	if (choice < 600) {
		replace(slot, roll);
	} else if (choice < 800) {
		adopt(slot, roll % SLOTS);
	} else if (choice < 860) {
		drop(slot, roll % 2);
	} else if (choice < 930 && items[slot]) {
		GC_register_finalizer_no_order(items[slot], finalize, (void *)slot, NULL, NULL);
	} else if (choice < 994 && items[slot]) {
		shadows[slot].has_link = true;
		shadows[slot].link = items[slot];
		GC_general_register_disappearing_link(&shadows[slot].link, items[slot]);
	} else if (choice >= 997) {
		GC_gcollect();
	} else if (choice >= 994) {
		stop_calls_left = roll % 3;
		GC_try_to_collect(stop_soon);
	}
}

static void check(void)
{
	for (size_t slot = 0; slot < SLOTS; slot++) {
		if (!items[slot])
			continue;
		expect_intact(items[slot], shadows[slot].serial);
		if (shadows[slot].child_serial)
			expect_intact(items[slot]->child, shadows[slot].child_serial);
		ASSERT_EQ(shadows[slot].has_link ? items[slot] : NULL, shadows[slot].link);
	}
	fallow_cells_lock();
	fallow_cells_check();
	fallow_cells_unlock();
}

FIXTURE(model){};
FIXTURE_VARIANT(model){};
FIXTURE_VARIANT_ADD_WITH(model, plain, .env = { "FALLOW_VERIFY=1" }){};
FIXTURE_VARIANT_ADD_WITH(model, young, .env = { "FALLOW_VERIFY=1", "FALLOW_STRESS=100" }){};
FIXTURE_VARIANT_ADD_WITH(model, premarking,
			 .env = { "FALLOW_VERIFY=1", "FALLOW_STRESS=40", "FALLOW_PAUSE=0.1ms",
				  "GC_MARKERS=3" }){};

TEST_F(model, cells_match_their_shadows)
{
	uint64_t random = harness_setting("SELFTEST_SEED", 1);
	const size_t steps = harness_setting("SELFTEST_STEPS", 12000);

	shadows = calloc(SLOTS, sizeof(*shadows));
	ASSERT_NE(NULL, shadows);
	GC_init();
	for (size_t done = 1; done <= steps; done++) {
		step(&random);
		if (done % STEPS_PER_CHECK == 0)
			check();
	}
	EXPECT_LT(0, GC_get_gc_no());
}

TEST_HARNESS_MAIN
