/* SPDX-License-Identifier: MIT */
/* Every probe fires. The kernel counts this process's hits at the places that the notes give. */
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/stat.h>

#include "base/kernel/geometry.h"
#include "base/kernel/proc.h"
#include "base/kernel/sys.h"
#include "selftests/heap/support/world.h"
#include "uffd/pager.h"

#define PLACES_MAX 64

struct place {
	const char *name;
	int counter;
};

static struct place places[PLACES_MAX];
static size_t place_count;

static int count_hits(const ElfW(Ehdr) * file, uintptr_t address)
{
	const ElfW(Phdr) *segments = (const void *)((const char *)file + file->e_phoff);
	struct perf_event_attr event = { .size = sizeof(event),
					 .inherit = true,
					 .uprobe_path = (uintptr_t) "/proc/self/exe" };
	uint64_t type;
	int counter;

	if (!proc_read_number("/sys/bus/event_source/devices/uprobe/type", "", &type))
		SKIP("the kernel has no uprobes");
	event.type = (uint32_t)type;
	for (size_t i = 0; i < file->e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD &&
		    address - segments[i].p_vaddr < segments[i].p_filesz)
			event.probe_offset = address - segments[i].p_vaddr + segments[i].p_offset;
	}
	counter = (int)sys_call(SYS_perf_event_open, &event, 0, -1, -1, 0);
	if (counter == -EACCES || counter == -EPERM)
		SKIP("root may not set uprobes here");
	ASSERT_GE(counter, 0);
	return counter;
}

/* After its owner's name, a note has three addresses, the provider and the probe. */
static void attach_to_notes(const ElfW(Ehdr) * file, const ElfW(Shdr) * section)
{
	const char *at = (const char *)file + section->sh_offset, *end = at + section->sh_size;

	while (at < end) {
		const ElfW(Nhdr) *note = (const void *)at;
		const char *body = at + sizeof(*note) + align_up(note->n_namesz, 4);
		const char *provider = body + 3 * sizeof(uintptr_t);
		uintptr_t address;

		memcpy(&address, body, sizeof(address));
		ASSERT_STREQ("fallow", provider);
		ASSERT_LT(place_count, PLACES_MAX);
		places[place_count++] =
			(struct place){ provider + sizeof("fallow"), count_hits(file, address) };
		at = body + align_up(note->n_descsz, 4);
	}
}

FIXTURE(traced){};
FIXTURE_VARIANT(traced){};
FIXTURE_VARIANT_ADD_WITH(traced, root, .user = USER_ROOT){};

FIXTURE_SETUP(traced)
{
	const int descriptor = open("/proc/self/exe", O_RDONLY);
	const ElfW(Shdr) * sections;
	struct stat status;
	const char *names;
	const ElfW(Ehdr) * file;

	ASSERT_EQ(0, fstat(descriptor, &status));
	file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	ASSERT_NE(MAP_FAILED, file);
	sections = (const void *)((const char *)file + file->e_shoff);
	names = (const char *)file + sections[file->e_shstrndx].sh_offset;
	for (size_t i = 0; i < file->e_shnum; i++) {
		if (strcmp(names + sections[i].sh_name, ".note.stapsdt") == 0)
			attach_to_notes(file, &sections[i]);
	}
}

static uint64_t hits(const char *name)
{
	uint64_t total = 0, count;

	for (size_t i = 0; i < place_count; i++) {
		ASSERT_EQ(sizeof(count), read(places[i].counter, &count, sizeof(count)));
		total += strcmp(places[i].name, name) == 0 ? count : 0;
	}
	return total;
}

TEST_F(traced, regions_are_seen_to_be_populated_and_returned)
{
	void *block = fallow_malloc(MIB);

	EXPECT_GE(hits("region_populate"), 1);
	EXPECT_EQ(0, hits("region_return"));
	fallow_free(block);
	fallow_trim();
	EXPECT_GE(hits("region_return"), 1);
}

static uint64_t fills_after_growing(void)
{
	heap_release(heap_grow(HEAP_PAGER_GROWTH + 2 * geometry_unit(), 0));
	ASSERT_TRUE(EVENTUALLY(heap_stats().pager_mode != FALLOW_PAGER_OFF));
	heap_settle_pager();
	fallow_trim();
	return hits("pager_fill");
}

TEST_F(traced, pager_is_seen_to_fill)
{
	fallow_pager_never_yield();
	EXPECT_EQ(0, hits("pager_fill"));
	for (int tries = 1; !fills_after_growing(); tries++)
		ASSERT_LT(tries, 20);
}

TEST_F_WITH(traced, cold_pages_are_seen_to_go_and_return, .env = { "FALLOW_COLD=1h" })
{
	struct chain *chain = heap_grow(HEAP_PAGER_GROWTH, 0);

	if (!modes_faults_permitted() || !modes_moves_permitted())
		SKIP("the kernel gives this user no cold pages");
	ASSERT_TRUE(EVENTUALLY(fallow_cold_trim(0, NULL) == 0));
	EXPECT_GE(hits("cold_probe"), 1);
	heap_release(chain);
	EXPECT_GE(hits("cold_fault"), 1);
}

TEST_F(traced, fault_on_a_snapshot_is_seen)
{
	struct fallow_snapshot_options options = { .size = sizeof(options), .class_count = 1 };
	struct fallow_snapshot_info info = { .size = sizeof(info) };
	struct fallow_snapshot *snapshot;

	WORLD_OPEN();
	list_grow(0, 8 * MIB / sizeof(struct node), FALLOW_SPACE_OLD);
	ASSERT_EQ(0, fallow_snapshot_save(
			     world.thread, "file",
			     &(struct fallow_snapshot_root){
				     "list", fallow_handle(world.thread, world.roots[0]) },
			     1, NULL, NULL));
	options.classes = &world.node;
	snapshot = fallow_snapshot_open(world.thread, "file", &options, NULL);
	ASSERT_NE(NULL, snapshot);
	ASSERT_EQ(0, fallow_snapshot_info_read(snapshot, &info));
	if (!modes_userfaultfd_permitted())
		SKIP("the kernel refuses userfaultfd to this user");
	ASSERT_EQ(NULL, info.eager_reason);
	ASSERT_EQ(0, fallow_snapshot_find(snapshot, "list", &world.roots[1]));
	EXPECT_NE(0, ((struct node *)world_root(1))->number);
	EXPECT_TRUE(EVENTUALLY(hits("pager_fault") > 0));
}

TEST_F(traced, each_collection_is_seen_to_begin_and_end)
{
	WORLD_OPEN();
	world_collect_each();
	EXPECT_EQ(3, hits("pause_begin"));
	EXPECT_EQ(3, hits("collection_begin"));
	EXPECT_EQ(3, hits("collection_end"));
}

TEST_F(traced, each_phase_of_a_concurrent_cycle_is_seen_to_begin)
{
	WORLD_OPEN(.pause_goal_ns = 100000);
	while (!world_stats().concurrent_collections)
		list_grow(0, 1000, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(2, hits("phase_begin"));
	EXPECT_EQ(hits("collection_begin"), hits("collection_end"));
}

TEST_F_WITH(traced, running_out_is_seen_in_malloc_and_in_a_heap, .env = { "FALLOW_LIMIT=64M" })
{
	EXPECT_EQ(NULL, fallow_malloc(GIB));
	EXPECT_EQ(1, hits("out_of_memory"));
	WORLD_OPEN();
	EXPECT_EQ(NULL, fallow_allocate_array(world.thread, world.bytes, GIB));
	EXPECT_GT(hits("out_of_memory"), 1);
}

TEST_HARNESS_MAIN
