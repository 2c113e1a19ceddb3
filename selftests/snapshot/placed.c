/* SPDX-License-Identifier: MIT */
/* Snapshots that are saved for an address, and the kinds of word that came with them. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "selftests/harness/filter.h"
#include "selftests/snapshot/support/files.h"
#include "selftests/snapshot/support/sample.h"

#ifdef __SANITIZE_THREAD__
#define ADDRESS UINT64_C(0x4000000000) /* most others are its shadow */
#else
#define ADDRESS FALLOW_SNAPSHOT_ADDRESS
#endif

static void take_the_address(void)
{
	ASSERT_EQ(ADDRESS, mmap((void *)ADDRESS, CHUNK, PROT_NONE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
}

/* @displaced is a pattern for the reason, or NULL if it must be in place. */
static void expect_sample(size_t first_id, const char *displaced)
{
	for (int flags = 0; flags < 4; flags++) {
		struct sample sample;

		sample_first_id = first_id;
		sample_begin(&sample);
		sample.options.eager = flags & 1;
		sample.options.verify = flags & 2;
		snapshot = fallow_snapshot_open(sample.thread, PATH, &sample.options, &error);
		if (!snapshot)
			FAIL("%s", error.message);
		EXPECT_MATCH(displaced ?: "none", files_info().displaced_reason ?: "none");
		ASSERT_EQ(0, fallow_collect(sample.thread, FALLOW_COLLECT_FULL));
		fallow_verify(sample.thread);
		EXPECT_STREQ("", sample_fault(&sample, snapshot));
		sample_end(&sample);
	}
}

static void save_sample(void)
{
	struct sample sample;

	sample_first_id = 1;
	sample_begin(&sample);
	sample.options.address = ADDRESS;
	if (sample_save(&sample, PATH, &error))
		FAIL("%s", error.message);
	sample_end(&sample);
}

TEST(one_of_everything_comes_back_in_place_or_elsewhere)
{
	save_sample();
	expect_sample(1, NULL);
	expect_sample(2, "a class has another id*");
	expect_sample(0, "a class has another id*");
	take_the_address();
	expect_sample(1, "its addresses are taken*");
}

extern const char version_2[], version_2_end[];
__asm__(".pushsection .rodata\n"
	".globl version_2, version_2_end\n"
	"version_2: .incbin \"selftests/snapshot/version-2.snapshot\"\n"
	"version_2_end: .popsection");

TEST(file_of_version_2_opens)
{
	files_write(PATH, span_between((char *)version_2, version_2_end));
	if (ADDRESS == FALLOW_SNAPSHOT_ADDRESS)
		expect_sample(1, NULL);
	expect_sample(0, "a class has another id*");
}

/* The world's classes are replaced by ones with ids. */
static void open_world(struct fallow_heap_options options)
{
	world_open(options);
	world.node = WORLD_CLASS(.name = "node", .id = 1, .fixed_size = sizeof(struct node),
				 .fixed.strong = FALLOW_SLOT(struct node, next) |
						 FALLOW_SLOT(struct node, other));
	world.bytes = WORLD_CLASS(.name = "bytes", .id = 2, .fixed_size = sizeof(struct bytes),
				  .element_size = 1, .alignment = 16);
	world.vector =
		WORLD_CLASS(.name = "vector", .id = 3, .fixed_size = sizeof(struct vector),
			    .element_size = sizeof(uintptr_t), .element_pointers.interior = 1);
}

static void save_list(void)
{
	open_world((struct fallow_heap_options){ 0 });
	ASSERT_EQ(NODES, list_grow(0, NODES, FALLOW_SPACE_OLD));
	ASSERT_EQ(0, TRY_SAVE(PATH, .address = ADDRESS));
	world_close();
}

static void restore_list(void)
{
	open_world((struct fallow_heap_options){ 0 });
	files_restore();
}

TEST(in_place_needs_no_thread_or_userfaultfd_and_suits_system_calls)
{
	const int file = open("copy", O_WRONLY | O_CREAT, 0600);

	save_list();
	filter_userfaultfd(FILTER_KILL);
	filter_call(SYS_clone3, FILTER_KILL, 0);
	restore_list();
	EXPECT_EQ(ADDRESS, files_info().address);
	EXPECT_EQ(4 * MIB, write(file, (char *)ADDRESS, 4 * MIB));
	EXPECT_EQ(NODES, list_check(0, 1));
}

/* The bytes of the image that are this process's own copies. */
static size_t copied_bytes(void)
{
	const int map = open("/proc/self/pagemap", O_RDONLY);
	const size_t page = process_page_size();
	size_t copied = 0;

	for (uintptr_t at = ADDRESS; at < ADDRESS + NODES * sizeof(struct node); at += page) {
		uint64_t entry;

		ASSERT_EQ(sizeof(entry),
			  pread(map, &entry, sizeof(entry), (off_t)(at / page * sizeof(entry))));
		copied += entry >> 63 && !(entry >> 61 & 1) ? page : 0;
	}
	close(map);
	return copied;
}

static void walk_collect_and_write(void)
{
	struct node *first, *young;

	restore_list();
	EXPECT_EQ(NODES, list_check(0, 1));
	world_collect_each();
	EXPECT_EQ(0, copied_bytes());
	first = world_root(0);
	EXPECT_EQ(0, first->other);
	young = world_node(42, FALLOW_SPACE_YOUNG);
	fallow_store(world.thread, first, &first->other, (fallow_value)young);
	world_collect_each();
	EXPECT_EQ(42, ((struct node *)first->other)->number);
	EXPECT_EQ(process_page_size(), copied_bytes());
}

TEST(process_copies_only_the_pages_that_it_writes)
{
	save_list();
	for (size_t i = 0; i < 2; i++)
		EXPECT_EQ(0, spawn_fork(walk_collect_and_write));
}

TEST(damage_anywhere_is_found_by_verifying)
{
	struct span file;

	save_list();
	file = files_read(PATH);
	open_world((struct fallow_heap_options){ 0 });
	for (size_t at = CHUNK; at < file.size; at += (file.size - at) / 3 + 1) {
		file.start[at] ^= 4;
		files_write("damaged", file);
		file.start[at] ^= 4;
		EXPECT_NULL(TRY_OPEN("damaged", .verify = true));
		EXPECT_EQ(EBADMSG, error.code);
	}
}

TEST(what_cannot_be_placed_is_refused_with_its_cause)
{
	WORLD_OPEN();
	world_keep(0, world_node(0, FALLOW_SPACE_OLD));
	EXPECT_EQ(-EINVAL, TRY_SAVE(PATH, .address = ADDRESS));
	EXPECT_MATCH("*node*id*", error.message);
	EXPECT_EQ(-EINVAL, TRY_SAVE(PATH, .address = ADDRESS + 4096));
	EXPECT_MATCH("*2 MiB*", error.message);
	EXPECT_EQ(0, files_count());
}

static const char constant[] = "constant";

static void expect_slices(void)
{
	const struct vector *slices = world_root(0);

	EXPECT_EQ(constant, slices->slots[0]);
	for (size_t i = 1; i < slices->array.length; i++) {
		const char *data = (const char *)slices->slots[i] - (i - 1);

		ASSERT_EQ(0, (uintptr_t)data % 16);
		ASSERT_TRUE(pattern_holds(data, i, i));
	}
}

TEST(constants_interior_pointers_and_alignment_come_back_in_both_formats)
{
	const struct fallow_snapshot_native native = { "constant", (uintptr_t)constant };

	for (size_t way = 0; way < 3; way++) {
		open_world((struct fallow_heap_options){ 0 });
		((struct vector *)world_keep(0, world_new(world.vector, 500, FALLOW_SPACE_OLD)))
			->slots[0] = native.address;
		for (size_t i = 1; i < 500; i++) {
			struct bytes *bytes = world_new(world.bytes, i, FALLOW_SPACE_YOUNG);
			struct vector *slices = world_root(0);

			pattern_fill(bytes->data, i, i);
			fallow_store(world.thread, slices, &slices->slots[i],
				     (uintptr_t)&bytes->data[i - 1]);
		}
		EXPECT_EQ(-EINVAL, TRY_SAVE(PATH));
		ASSERT_EQ(0, TRY_SAVE(PATH, .natives = &native, .native_count = 1,
				      .address = way ? ADDRESS : 0));
		world_close();
		if (way == 2)
			take_the_address();
		open_world((struct fallow_heap_options){ 0 });
		ASSERT_NE(NULL, TRY_OPEN(PATH, .natives = &native, .native_count = 1));
		world_collect_each();
		expect_slices();
		world_close();
	}
}

TEST(root_may_be_a_constant_and_then_needs_a_heap_that_refers_outside)
{
	const struct fallow_snapshot_native native = { "constant", (uintptr_t)constant };

	for (size_t is_placed = 0; is_placed < 2; is_placed++) {
		open_world((struct fallow_heap_options){ .refers_outside = true });
		world.roots[0] = native.address;
		EXPECT_EQ(-EINVAL, TRY_SAVE(PATH));
		EXPECT_MATCH("*the root root is 0x*, which is not among the native addresses",
			     error.message);
		ASSERT_EQ(0, TRY_SAVE(PATH, .natives = &native, .native_count = 1,
				      .address = is_placed * ADDRESS));
		world.roots[0] = 0;
		ASSERT_NE(NULL, TRY_OPEN(PATH, .natives = &native, .native_count = 1));
		EXPECT_EQ(native.address, world.roots[0]);
		world_close();
		open_world((struct fallow_heap_options){ 0 });
		EXPECT_EQ(NULL, TRY_OPEN(PATH, .natives = &native, .native_count = 1));
		EXPECT_MATCH("*needs a heap with refers_outside", error.message);
		world_close();
	}
}

TEST(empty_one_opens)
{
	const struct fallow_snapshot_options options = { .size = sizeof(options),
							 .address = ADDRESS };

	WORLD_OPEN();
	ASSERT_EQ(0, fallow_snapshot_save(world.thread, PATH, NULL, 0, &options, &error));
	EXPECT_NE(NULL, fallow_snapshot_open(world.thread, PATH, &options, &error));
}

TEST(verifying_finds_a_damaged_list_of_native_words)
{
	struct span file;

	save_sample();
	file = files_read(PATH);
	/* The sites end where the tables begin. */
	file.start[((const uint64_t *)(void *)file.start)[3] - 1] ^= 1;
	files_write(PATH, file);
	EXPECT_EQ(-EBADMSG, fallow_snapshot_verify(PATH, &error));
}

TEST_HARNESS_MAIN
