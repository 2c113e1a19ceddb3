/* SPDX-License-Identifier: MIT */
/* Registering classes, and classes that are managed objects. */
#include <string.h>

#include "selftests/heap/support/world.h"

#define BIT_AT(word) (UINT64_C(1) << (word))

TEST(faulty_description_is_refused_with_its_cause)
{
	static const struct {
		const char *cause;
		struct fallow_class_options options;
	} cases[] = {
		{ "*struct fallow_object", { .fixed_size = 4 } },
		{ "*struct fallow_array", { .fixed_size = 8, .element_size = 8 } },
		{ "*2 GiB*", { .fixed_size = 2048 * MIB } },
		{ "*2 GiB*", { .fixed_size = 16, .element_size = 2048 * MIB } },
		{ "*over the header*", { .fixed_size = 16, .fixed.strong = BIT_AT(0) } },
		{ "*the length", { .fixed_size = 16, .element_size = 1, .fixed.weak = BIT_AT(1) } },
		{ "*past the end", { .fixed_size = 20, .fixed.strong = BIT_AT(2) } },
		{ "*past the end", { .fixed_size = 16, .fixed.ephemerons = BIT_AT(1) } },
		{ "*past the end", { .fixed_size = KIB, .fixed.ephemerons = BIT_AT(63) } },
		{ "*past the end", { .fixed_size = 16, .element_size = 8, .element.strong = 2 } },
		{ "*two kinds", { .fixed_size = 32, .fixed = { .strong = 2, .weak = 2 } } },
		{ "*two kinds", { .fixed_size = 32, .fixed = { .strong = 4, .ephemerons = 2 } } },
		{ "*two kinds", { .fixed_size = 32, .fixed.ephemerons = 6 } },
		{ "*aligned*", { .fixed_size = 20, .element_size = 8, .element.strong = 1 } },
		{ "*aligned*", { .fixed_size = 16, .element_size = 12, .element.strong = 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fallow_class_options options = cases[i].options;
		struct fallow_error error = { 0 };

		options.size = sizeof(options);
		options.name = "faulty";
		EXPECT_NULL(fallow_class_create(&options, &error));
		EXPECT_EQ(EINVAL, error.code);
		EXPECT_MATCH("class faulty: *", error.message);
		EXPECT_MATCH(cases[i].cause, error.message);
		EXPECT_NULL(fallow_class_create(&options, NULL));
	}
}

TEST(missing_description_is_refused)
{
	struct fallow_error error = { 0 };

	EXPECT_NULL(fallow_class_create(NULL, &error));
	EXPECT_EQ(EINVAL, error.code);
}

TEST(name_is_copied)
{
	char name[] = "first";
	const struct fallow_class *type = WORLD_CLASS(.name = name, .fixed_size = 8);

	memset(name, 'x', strlen(name));
	EXPECT_STREQ("first", fallow_class_name(type));
}

TEST(sizes_are_rounded_up_to_a_word)
{
	WORLD_OPEN(0);
	EXPECT_EQ(16, fallow_object_size(world_new(WORLD_CLASS(.fixed_size = 9), 0, 0)));
	EXPECT_EQ(16, fallow_object_size(fallow_allocate_array(world.thread, world.bytes, 0)));
	EXPECT_EQ(32, fallow_object_size(fallow_allocate_array(world.thread, world.bytes, 9)));
	EXPECT_EQ(0, (uintptr_t)world_node(0, FALLOW_SPACE_YOUNG) % 8);
}

TEST(instances_of_a_bare_header_survive_with_their_hashes)
{
	const struct fallow_class *bare = WORLD_CLASS(.fixed_size = 8);
	uint64_t hashes[WORLD_ROOTS];

	WORLD_OPEN(0);
	for (size_t i = 0; i < WORLD_ROOTS; i++)
		hashes[i] = fallow_object_hash(world_keep(i, fallow_allocate(world.thread, bare)));
	world_collect_each();
	EXPECT_EQ(WORLD_ROOTS, world_count(bare));
	for (size_t i = 0; i < WORLD_ROOTS; i++)
		EXPECT_EQ(hashes[i], fallow_object_hash(world_root(i)));
}

FIXTURE(managed)
{
	struct fallow_class *type;
	struct node *object;
	struct fallow_ref watch;
};

FIXTURE_SETUP(managed)
{
	WORLD_OPEN(0);
	self->type = WORLD_CLASS(.name = "managed", .fixed_size = sizeof(struct node),
				 .fixed.strong = FALLOW_SLOT(struct node, next));
	self->object = world_node(1, FALLOW_SPACE_NON_MOVABLE);
	self->watch = fallow_ref_add(world.thread, FALLOW_REF_WEAK, (fallow_value)self->object);
	ASSERT_EQ(0, fallow_class_set_object(world.thread, self->type, self->object, NULL));
}

TEST_F(managed, instance_in_any_space_keeps_the_class_and_its_slots_alive)
{
	for (enum fallow_space space = 0; space <= FALLOW_SPACE_NON_MOVABLE; space++) {
		world_keep(0, world_new(self->type, 0, space));
		fallow_store(world.thread, self->object, &self->object->next,
			     (fallow_value)world_node(7, FALLOW_SPACE_YOUNG));
		world_collect(FALLOW_COLLECT_OLD);
		world_collect_each();
		ASSERT_EQ(self->object, fallow_decode(world.thread, self->watch));
		EXPECT_EQ(self->object, fallow_class_of(world_root(0))->object);
		EXPECT_EQ(7, ((struct node *)self->object->next)->number);
	}
}

/* Either the instance is refused, or it keeps its class as any other does. */
TEST_F(managed, read_only_instance_never_outlives_the_class)
{
	if (!fallow_allocate_in(world.thread, self->type, 0, FALLOW_SPACE_READ_ONLY, 0)) {
		EXPECT_EQ(EINVAL, fallow_last_error(world.thread)->code);
		return;
	}
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(self->object, fallow_decode(world.thread, self->watch));
}

TEST_F_WITH(managed, class_survives_the_allocation_of_its_first_instance,
	    .env = { "FALLOW_STRESS=1" })
{
	fallow_request_collection(world.heap, FALLOW_COLLECT_FULL);
	EXPECT_NE(NULL, fallow_allocate(world.thread, self->type));
	EXPECT_EQ(self->object, fallow_decode(world.thread, self->watch));
}

static size_t deleted;

static void delete_instance(void *type)
{
	EXPECT_STREQ("managed", fallow_class_name(type));
	deleted++;
}

TEST_F(managed, class_dies_after_its_last_instance)
{
	void *instance = world_keep(0, world_new(self->type, 0, FALLOW_SPACE_YOUNG));

	ASSERT_NE(NULL, fallow_native_add(world.thread, instance, self->type, delete_instance, 0));
	world_collect_each();
	world_keep(0, NULL);
	world_collect_each();
	EXPECT_EQ(1, deleted);
	EXPECT_EQ(0, fallow_decode(world.thread, self->watch));
	EXPECT_EQ(0, world_stats().used_bytes);
}

TEST_F(managed, root_class_describes_itself)
{
	struct fallow_class *root = WORLD_CLASS(.name = "root", .fixed_size = 16);
	struct fallow_class *child = WORLD_CLASS(.name = "child", .fixed_size = 16);
	void *object = world_keep(0, world_new(root, 0, FALLOW_SPACE_NON_MOVABLE));

	ASSERT_EQ(0, fallow_class_set_object(world.thread, root, object, NULL));
	ASSERT_EQ(0, fallow_class_set_object(world.thread, child,
					     world_new(root, 0, FALLOW_SPACE_NON_MOVABLE), NULL));
	world_keep(0, world_new(child, 0, FALLOW_SPACE_YOUNG));
	world_collect_each();
	EXPECT_EQ(object, fallow_class_of(object)->object);
	EXPECT_EQ(2, world_count(root));
	world_keep(0, NULL);
	world_collect_each();
	EXPECT_EQ(0, world_stats().used_bytes);
}

TEST_F(managed, movable_or_second_object_is_refused)
{
	struct fallow_error error;

	EXPECT_EQ(-EINVAL, fallow_class_set_object(world.thread, self->type, self->object, &error));
	EXPECT_MATCH("*managed has an object already", error.message);
	EXPECT_EQ(-EINVAL, fallow_class_set_object(world.thread, WORLD_CLASS(.fixed_size = 8),
						   world_node(0, FALLOW_SPACE_OLD), &error));
	EXPECT_MATCH("*must be non-movable or read-only", error.message);
}

TEST_F_ABORT(managed, destroying_it_by_hand_is_reported, "managed is a managed object")
{
	fallow_class_destroy(self->type);
}

TEST_HARNESS_MAIN
