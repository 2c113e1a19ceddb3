/* SPDX-License-Identifier: MIT */
/* A store to a large old object costs the next young collection only what it has dirtied. */
#include <stdlib.h>
#include <sys/mman.h>

#include "selftests/heap/support/world.h"

#define SLOTS (64 * KIB)
#define NUMBER 77

static size_t traced;
static fallow_value *native;

static fallow_value *slots_of(void *object)
{
	return native ? native : ((struct vector *)object)->slots;
}

static void trace_range(void *object, struct fallow_visitor *visitor, const fallow_value *first,
			size_t count)
{
	fallow_value *slots = slots_of(object);

	for (size_t i = 0; i < count; i++) {
		const size_t index = ((uintptr_t)(first + i) - (uintptr_t)slots) / sizeof(*slots);

		if (index < SLOTS) {
			fallow_visit(visitor, &slots[index]);
			traced++;
		}
	}
}

static void trace(void *object, struct fallow_visitor *visitor)
{
	trace_range(object, visitor, slots_of(object), SLOTS);
}

FIXTURE(table)
{
	struct vector *table;
	fallow_value *middle;
};

FIXTURE_VARIANT(table)
{
	struct fallow_class_options layout;
	bool is_weak;
	bool is_shared;
	bool is_native;
};

FIXTURE_VARIANT_ADD(table, strong){ .layout = { .element_size = 8, .element.strong = 1 } };
FIXTURE_VARIANT_ADD(table, weak){ .layout = { .element_size = 8, .element.weak = 1 },
				  .is_weak = true };
FIXTURE_VARIANT_ADD(table, ephemerons){ .layout = { .element_size = 16, .element.ephemerons = 1 },
					.is_weak = true };
FIXTURE_VARIANT_ADD(table,
		    shared_ephemerons){ .layout = { .element_size = 16, .element.ephemerons = 1 },
					.is_weak = true,
					.is_shared = true };
FIXTURE_VARIANT_ADD(table, ranges){
	.layout = { .element_size = 8, .trace = trace, .trace_range = trace_range }
};
FIXTURE_VARIANT_ADD(table, native_ranges){
	.layout = { .element_size = 8, .trace = trace, .trace_range = trace_range },
	.is_native = true
};

FIXTURE_SETUP(table)
{
	struct fallow_class_options layout = variant->layout;

	WORLD_OPEN(.is_shared = variant->is_shared, .mark_threads = 1);
	layout.fixed_size = sizeof(struct vector);
	native = variant->is_native ? calloc(SLOTS, sizeof(*native)) : NULL;
	self->table = world_keep(0, world_new(world_class(layout), SLOTS * 8 / layout.element_size,
					      FALLOW_SPACE_YOUNG));
	self->middle = slots_of(self->table) + SLOTS / 2;
	world_collect(FALLOW_COLLECT_YOUNG);
}

static void store_node(const FIXTURE_DATA(table) * self, fallow_value *slot, size_t root)
{
	fallow_store(world.thread, self->table, slot,
		     (fallow_value)world_keep(root, world_node(NUMBER, FALLOW_SPACE_YOUNG)));
}

static void expect_promoted(fallow_value value)
{
	ASSERT_NE(0, value);
	EXPECT_EQ(FALLOW_SPACE_OLD, fallow_space_of((void *)value));
	EXPECT_EQ(NUMBER, ((struct node *)value)->number);
}

/* Reading a page that no store has touched would be fatal. */
TEST_F(table, young_collection_reads_only_the_slots_stored_to)
{
	void *const untouched =
		(void *)((uintptr_t)(self->middle - SLOTS / 4) & -process_page_size());

	store_node(self, self->middle, 1);
	store_node(self, self->middle + 2, 2);
	world_keep(2, NULL);
	traced = 0;
	ASSERT_EQ(0, mprotect(untouched, process_page_size(), PROT_NONE));
	world_collect(FALLOW_COLLECT_YOUNG);
	ASSERT_EQ(0, mprotect(untouched, process_page_size(), PROT_READ | PROT_WRITE));
	EXPECT_EQ(variant->layout.trace ? 2 : 0, traced);
	EXPECT_EQ(world.roots[1], self->middle[0]);
	if (variant->is_weak)
		EXPECT_EQ(0, self->middle[2]);
	else
		expect_promoted(self->middle[2]);
	fallow_verify(world.thread);
}

/* In a table of ephemerons, this is the value of a key that is old. */
TEST_F(table, store_beside_an_old_object_is_found)
{
	store_node(self, self->middle, 1);
	world_collect(FALLOW_COLLECT_YOUNG);
	store_node(self, self->middle + 1, 2);
	if (!variant->layout.element.weak)
		world_keep(2, NULL);
	world_collect(FALLOW_COLLECT_YOUNG);
	expect_promoted(self->middle[1]);
}

TEST_F(table, repeated_stores_come_to_skip_the_slow_path_until_the_next_collection)
{
	for (size_t i = 0; i < SLOTS; i++)
		fallow_store(world.thread, self->table, self->middle, 0);
	EXPECT_FALSE(self->table->array.object.header & FALLOW_HEADER_WATCHED);
	store_node(self, self->middle, 1);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_TRUE(self->table->array.object.header & FALLOW_HEADER_WATCHED);
	EXPECT_EQ(world.roots[1], self->middle[0]);
	expect_promoted(self->middle[0]);
}

struct cursors {
	struct fallow_object object;
	fallow_value bases[2];
	uintptr_t derived[2];
};

static void trace_cursors_in(void *object, struct fallow_visitor *visitor,
			     const fallow_value *first, size_t count)
{
	struct cursors *cursors = object;

	for (size_t i = 0; i < 2; i++) {
		if (&cursors->bases[i] >= first && &cursors->bases[i] < first + count)
			fallow_visit_derived(visitor, cursors->bases[i], &cursors->derived[i]);
	}
}

static void trace_cursors(void *object, struct fallow_visitor *visitor)
{
	trace_cursors_in(object, visitor, ((struct cursors *)object)->bases, 2);
}

TEST(range_callback_finds_every_base_as_it_was)
{
	struct cursors *cursors;

	WORLD_OPEN(0);
	cursors = world_keep(
		0, world_new(WORLD_CLASS(.fixed_size = sizeof(*cursors), .fixed.strong = 6,
					 .trace = trace_cursors, .trace_range = trace_cursors_in),
			     0, FALLOW_SPACE_NON_MOVABLE));
	world_collect(FALLOW_COLLECT_YOUNG);
	for (size_t i = 0; i < 2; i++) {
		fallow_store(world.thread, cursors, &cursors->bases[i],
			     (fallow_value)world_node(i, FALLOW_SPACE_YOUNG));
		cursors->derived[i] = cursors->bases[i] + 8;
	}
	world_collect(FALLOW_COLLECT_YOUNG);
	for (size_t i = 0; i < 2; i++)
		EXPECT_EQ(cursors->bases[i] + 8, cursors->derived[i]);
}

TEST(range_callback_alone_is_refused)
{
	const struct fallow_class_options options = { .size = sizeof(options),
						      .fixed_size = 8,
						      .trace_range = trace_range };
	struct fallow_error error;

	EXPECT_NULL(fallow_class_create(&options, &error));
	EXPECT_MATCH("*trace_range needs trace*", error.message);
}

TEST_HARNESS_MAIN
