/* SPDX-License-Identifier: MIT */
/* What is saved comes back, the same heap gives the same bytes, and what cannot be saved is named. */
#include <stdlib.h>
#include <string.h>

#include "selftests/snapshot/support/files.h"
#include "selftests/snapshot/support/sample.h"

FIXTURE(saved){};
FIXTURE_MODES(saved);

static void expect_sample(const char *path, bool eager)
{
	struct sample sample;

	sample_begin(&sample);
	sample.options.eager = eager;
	snapshot = fallow_snapshot_open(sample.thread, path, &sample.options, &error);
	if (!snapshot)
		FAIL("%s", error.message);
	EXPECT_STREQ("", sample_fault(&sample, snapshot));
	EXPECT_EQ(-ENOENT, fallow_snapshot_find(snapshot, "absent", &(fallow_value){ 0 }));
	ASSERT_EQ(0, fallow_collect(sample.thread, FALLOW_COLLECT_FULL));
	fallow_verify(sample.thread);
	EXPECT_STREQ("", sample_fault(&sample, snapshot));
	sample_end(&sample);
}

TEST_F(saved, one_of_everything_comes_back)
{
	for (int uncompressed = 0; uncompressed <= 1; uncompressed++) {
		struct sample sample;

		sample_begin(&sample);
		sample.options.uncompressed = uncompressed;
		ASSERT_EQ(0, sample_save(&sample, PATH, &error));
		sample_end(&sample);
		EXPECT_EQ(uncompressed, files_read(PATH).size > 2 * CHUNK);
		expect_sample(PATH, false);
		expect_sample(PATH, true);
	}
}

extern const char version_1[], version_1_end[];
__asm__(".pushsection .rodata\n"
	".globl version_1, version_1_end\n"
	"version_1: .incbin \"selftests/snapshot/version-1.snapshot\"\n"
	"version_1_end: .popsection");

TEST(file_of_version_1_opens)
{
	files_write(PATH, span_between((char *)version_1, version_1_end));
	expect_sample(PATH, false);
	expect_sample(PATH, true);
}

static void expect_same_bytes(struct span expected)
{
	struct span seen;

	ASSERT_EQ(0, TRY_SAVE("again"));
	seen = files_read("again");
	ASSERT_EQ(expected.size, seen.size);
	EXPECT_EQ(0, memcmp(expected.start, seen.start, seen.size));
}

TEST(same_graph_gives_the_same_bytes_wherever_its_objects_lie)
{
	struct span first;

	WORLD_OPEN();
	list_grow(0, 100000, FALLOW_SPACE_YOUNG);
	list_thin(0, 3);
	fallow_object_hash(world_root(0));
	ASSERT_EQ(0, TRY_SAVE(PATH));
	first = files_read(PATH);
	world_collect_each();
	expect_same_bytes(first);
	world_close();
	WORLD_OPEN();
	files_restore();
	expect_same_bytes(first);
}

TEST(objects_of_every_size_cross_chunks_whole)
{
	static const size_t sizes[] = { 0, 1, 4080, 4081, 60000, CHUNK - 16, CHUNK, 3 * MIB + 1 };
	struct vector *all;

	WORLD_OPEN();
	world_keep(0, world_new(world.vector, 100, FALLOW_SPACE_OLD));
	for (size_t i = 0; i < 100; i++) {
		struct bytes *bytes =
			world_new(world.bytes, sizes[i * i % 23 % 8], FALLOW_SPACE_YOUNG);

		pattern_fill(bytes->data, bytes->array.length, i);
		all = world_root(0);
		fallow_store(world.thread, all, &all->slots[i], (fallow_value)bytes);
	}
	ASSERT_EQ(0, TRY_SAVE(PATH));
	world_close();
	WORLD_OPEN();
	files_restore();
	all = world_root(0);
	for (size_t i = 100; i--;) {
		const struct bytes *bytes = (const struct bytes *)all->slots[i];

		ASSERT_EQ(sizes[i * i % 23 % 8], bytes->array.length);
		EXPECT_TRUE(pattern_holds(bytes->data, bytes->array.length, i));
		EXPECT_EQ(FALLOW_SPACE_SNAPSHOT, fallow_space_of(bytes));
	}
	EXPECT_EQ(100, world_count(world.bytes));
	EXPECT_EQ(101, files_info().objects);
}

TEST(sealed_object_keeps_its_hash)
{
	uint64_t hash;

	WORLD_OPEN();
	world_keep(0, world_node(1, FALLOW_SPACE_READ_ONLY));
	ASSERT_EQ(0, fallow_seal_read_only(world.thread, NULL));
	hash = fallow_object_hash(world_root(0));
	ASSERT_EQ(0, TRY_SAVE(PATH));
	files_restore();
	EXPECT_EQ(hash, fallow_object_hash(world_root(0)));
}

TEST(class_that_has_no_instance_gets_its_object_back)
{
	struct fallow_class *type;

	WORLD_OPEN();
	world_keep(0, world_node(1, FALLOW_SPACE_NON_MOVABLE));
	type = WORLD_CLASS(.name = "lonely", .fixed_size = 8);
	ASSERT_EQ(0, fallow_class_set_object(world.thread, type, world_root(0), NULL));
	ASSERT_EQ(0, TRY_SAVE(PATH));
	type = WORLD_CLASS(.name = "lonely", .fixed_size = 8);
	ASSERT_NE(NULL, TRY_OPEN(PATH, .classes = (struct fallow_class *[]){ type, world.node },
				 .class_count = 2));
	EXPECT_EQ(world_root(0), type->object);
}

TEST(snapshot_may_have_no_object)
{
	WORLD_OPEN(.tag_mask = 1);
	world.roots[0] = 7;
	ASSERT_EQ(0, TRY_SAVE(PATH));
	world.roots[0] = 0;
	files_restore();
	EXPECT_EQ(7, world.roots[0]);
	world_collect_each();
	world_close();
}

TEST(chain_of_ephemerons_is_followed_to_its_end)
{
	enum {
		LINKS = 20000
	};
	struct fallow_class *type;
	struct vector *table;
	struct node *key;

	WORLD_OPEN();
	type = WORLD_CLASS(.name = "table", .fixed_size = sizeof(struct vector), .element_size = 16,
			   .element.ephemerons = 1);
	fallow_forbid_collection(world.thread);
	table = world_new(type, LINKS, FALLOW_SPACE_OLD);
	key = world_node(0, FALLOW_SPACE_OLD);
	for (size_t i = 0; i < LINKS; i++) {
		table->slots[2 * i + 1] = (fallow_value)key;
		table->slots[2 * i] = (fallow_value)(key = world_node(i + 1, FALLOW_SPACE_OLD));
	}
	key = world_keep(0, world_node(0, FALLOW_SPACE_OLD));
	key->next = (fallow_value)table;
	key->other = table->slots[2 * LINKS - 2];
	fallow_allow_collection(world.thread);
	ASSERT_EQ(0, TRY_SAVE(PATH));
	ASSERT_NE(NULL, TRY_OPEN(PATH, .classes = (struct fallow_class *[]){ type, world.node },
				 .class_count = 2));
	EXPECT_EQ(LINKS + 3, files_info().objects);
}

static fallow_value outside;

static void trace_number(void *object, struct fallow_visitor *visitor)
{
	fallow_visit(visitor, &((struct node *)object)->number);
	fallow_visit(visitor, &outside);
}

static void expect_refusal(const char *message)
{
	EXPECT_EQ(-EINVAL, TRY_SAVE(PATH));
	EXPECT_MATCH(message, error.message);
	EXPECT_EQ(0, files_count());
}

TEST(callbacks_slots_are_saved_if_they_lie_in_the_object)
{
	struct fallow_class *type;
	struct node *holder;

	WORLD_OPEN();
	type = WORLD_CLASS(.name = "traced", .fixed_size = sizeof(struct node),
			   .trace = trace_number);
	world_keep(1, world_node(5, FALLOW_SPACE_NON_MOVABLE));
	holder = world_keep(0, world_new(type, 0, FALLOW_SPACE_OLD));
	outside = holder->number = world.roots[1];
	expect_refusal("cannot save " PATH ": the traced at * not in one of its own words");
	outside = 0;
	ASSERT_EQ(0, TRY_SAVE(PATH));
	ASSERT_NE(NULL, TRY_OPEN(PATH, .classes = (struct fallow_class *[]){ type, world.node },
				 .class_count = 2));
	holder = (struct node *)((struct node *)world_root(0))->number;
	EXPECT_EQ(FALLOW_SPACE_SNAPSHOT, fallow_space_of(holder));
	EXPECT_EQ(5, holder->number);
}

TEST(what_cannot_be_saved_is_named)
{
	struct fallow_heap *shared;
	struct node *node;
	void *foreign;

	WORLD_OPEN(.is_shared = true);
	shared = world.heap;
	foreign = world_keep(0, world_node(1, FALLOW_SPACE_NON_MOVABLE));
	ASSERT_EQ(0, fallow_remove_roots(world.thread, world.roots));
	WORLD_OPEN(.shared_heap = shared);
	node = world_keep(0, world_node(2, FALLOW_SPACE_NON_MOVABLE));
	node->next = (fallow_value)foreign;
	expect_refusal("*the node at * refers to something outside its heap");

	node->next = (fallow_value)fallow_backtrace_preallocate(world.thread, 1);
	expect_refusal("*the fallow_backtrace at * means nothing in another process");

	node->next = (fallow_value)world_new(WORLD_CLASS(.name = "node", .fixed_size = 8), 0,
					     FALLOW_SPACE_OLD);
	expect_refusal("*two classes are called node");

	node = world_keep(0,
			  world_new(WORLD_CLASS(.name = "file", .fixed_size = sizeof(*node),
						.fixed.natives = FALLOW_SLOT(struct node, number)),
				    0, FALLOW_SPACE_OLD));
	node->number = 0x1234;
	expect_refusal("*the file at * has 0x1234 at offset 24, which is not among the native*");
}

TEST(bad_tables_are_refused_before_they_are_read)
{
	const struct fallow_snapshot_native twins[] = { { "a", 1 }, { "a", 2 }, { "", 3 } };

	WORLD_OPEN();
	EXPECT_EQ(-E2BIG, TRY_SAVE(PATH, .natives = twins, .native_count = SIZE_MAX));
	EXPECT_MATCH("*more than a snapshot's limit of 1048576", error.message);
	EXPECT_EQ(-EINVAL, TRY_SAVE(PATH, .natives = twins, .native_count = 2));
	EXPECT_MATCH("*two native addresses are called a", error.message);
	EXPECT_EQ(-EINVAL, TRY_SAVE(PATH, .natives = twins + 1, .native_count = 2));
	EXPECT_MATCH("*entry 1 of the native addresses needs a name*", error.message);
	EXPECT_EQ(-EINVAL, TRY_SAVE(NULL));
	EXPECT_EQ(0, files_count());
}

#ifndef __SANITIZE_THREAD__
TEST(image_past_32_gib_is_refused_before_anything_is_written)
{
	struct vector *all;

	WORLD_OPEN();
	all = world_keep(0, world_new(world.vector, 33, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < 33; i++) {
		void *bytes =
			fallow_allocate_in(world.thread, world.bytes, GIB, FALLOW_SPACE_OLD, 0);

		if (!bytes)
			SKIP("the kernel will not overcommit 33 GiB");
		fallow_store(world.thread, all, &all->slots[i], (fallow_value)bytes);
	}
	EXPECT_EQ(-EFBIG, TRY_SAVE(PATH));
	EXPECT_MATCH("*limit of 32 GiB", error.message);
}
#endif

TEST_HARNESS_MAIN
