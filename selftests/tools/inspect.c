/* SPDX-License-Identifier: MIT */
/* fallow_inspect(), against what the process itself knows. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/filter.h"
#include "selftests/harness/spawn.h"
#include "selftests/heap/support/world.h"

struct search {
	enum fallow_usage_kind kind;
	const char *name; /* NULL to add up all of the kind */
	struct fallow_usage sum;
};

static void add_if_sought(const struct fallow_usage *usage, void *data)
{
	struct search *search = data;

	if (usage->kind != search->kind || (search->name && strcmp(usage->name, search->name) != 0))
		return;
	search->sum.live_bytes += usage->live_bytes;
	search->sum.resident_bytes += usage->resident_bytes;
	search->sum.reserved_bytes += usage->reserved_bytes;
}

static struct fallow_usage usage_of(enum fallow_usage_kind kind, const char *name)
{
	struct search search = { .kind = kind, .name = name };

	ASSERT_EQ(0, fallow_inspect(0, NULL, add_if_sought, &search, NULL));
	return search.sum;
}

static struct fallow_stats inspected(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_inspect(0, &stats, NULL, NULL, NULL));
	return stats;
}

FIXTURE(seen){};
FIXTURE_MODES(seen);

/* A process that has given up root may not read its own page map until it says so. */
FIXTURE_SETUP(seen)
{
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
}

/* The notes on such an extent are unmapped, from just past those on the block before it. */
TEST_F(seen, block_before_a_long_free_extent_is_counted)
{
	const size_t size = 4 * geometry_unit() - 8 * geometry_page();

	ASSERT_NE(NULL, fallow_aligned_alloc(geometry_unit(), size));
	fallow_free(fallow_malloc(GIB));
	EXPECT_EQ(size, usage_of(FALLOW_USAGE_SIZE_CLASS, "large").live_bytes);
	EXPECT_LE(GIB, usage_of(FALLOW_USAGE_TOTAL, "fallow").reserved_bytes);
}

TEST_F(seen, blocks_count_in_their_class_and_cached_ones_do_not)
{
	static void *blocks[10000];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = memset(fallow_malloc(200), 1, 200);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i += 2)
		fallow_free(blocks[i]);
	memset(fallow_calloc(1, 64 * MIB), 1, MIB);
	EXPECT_EQ(5000 * 208, usage_of(FALLOW_USAGE_SIZE_CLASS, "208").live_bytes);
	EXPECT_GE(usage_of(FALLOW_USAGE_SIZE_CLASS, "208").resident_bytes, 10000 * 200);
	EXPECT_EQ(64 * MIB, usage_of(FALLOW_USAGE_SIZE_CLASS, "large").reserved_bytes);
	EXPECT_GE(usage_of(FALLOW_USAGE_SIZE_CLASS, "large").resident_bytes, MIB);
	EXPECT_LT(usage_of(FALLOW_USAGE_SIZE_CLASS, "large").resident_bytes, 16 * MIB);
	EXPECT_EQ(heap_stats().live_bytes, inspected().live_bytes);
	EXPECT_EQ(heap_stats().used_bytes, inspected().used_bytes);
	EXPECT_EQ(usage_of(FALLOW_USAGE_TOTAL, "fallow").live_bytes,
		  usage_of(FALLOW_USAGE_NODE, NULL).live_bytes);
	EXPECT_EQ(usage_of(FALLOW_USAGE_TOTAL, "fallow").reserved_bytes,
		  usage_of(FALLOW_USAGE_SPACE, NULL).reserved_bytes);
}

static void expect_own_mode(void)
{
	const struct fallow_stats own = heap_stats();

	EXPECT_TRUE(EVENTUALLY(own.pager_mode == inspected().pager_mode));
	EXPECT_STREQ(own.pager_reason, inspected().pager_reason);
}

TEST_F(seen, mode_and_reason_are_the_processs_own)
{
	expect_own_mode();
	heap_start_pager();
	expect_own_mode();
	EXPECT_EQ(0, spawn_fork(expect_own_mode));
}

TEST_F(seen, managed_spaces_code_and_collections_are_counted)
{
	struct fallow_code_space *code = fallow_code_space_create(NULL, NULL);
	const char bytes[256] = { 0 };

	WORLD_OPEN();
	list_grow(0, 100000, FALLOW_SPACE_NON_MOVABLE);
	world_keep(1, world_new(world.bytes, 8 * MIB - sizeof(struct bytes), FALLOW_SPACE_OLD));
	world_litter(32 * MIB);
	world_collect_each();
	ASSERT_NE(NULL, fallow_code_install(code, bytes, sizeof(bytes), NULL, NULL));
	EXPECT_EQ(100000 * sizeof(struct node),
		  usage_of(FALLOW_USAGE_SPACE, "non-movable").live_bytes);
	EXPECT_EQ(8 * MIB, usage_of(FALLOW_USAGE_SPACE, "huge").live_bytes);
	EXPECT_EQ(0, usage_of(FALLOW_USAGE_SPACE, "young").live_bytes);
	EXPECT_EQ(sizeof(bytes), usage_of(FALLOW_USAGE_SPACE, "code").live_bytes);
	EXPECT_EQ(world_stats().young_collections, inspected().young_collections);
	EXPECT_EQ(world_stats().full_collections, inspected().full_collections);
	EXPECT_EQ(world_stats().pause_ns, inspected().pause_ns);
	EXPECT_EQ(world_stats().longest_pause_ns, inspected().longest_pause_ns);
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++)
		EXPECT_EQ(world_stats().pause_counts[i], inspected().pause_counts[i]);
}

TEST_F(seen, snapshot_is_resident_as_far_as_it_is_loaded_and_its_faults_are_timed)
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
	ASSERT_EQ(0, fallow_snapshot_find(snapshot, "list", &world.roots[1]));
	EXPECT_NE(0, ((struct node *)world_root(1))->number);
	ASSERT_EQ(0, fallow_snapshot_info_read(snapshot, &info));
	EXPECT_EQ(8 * MIB, usage_of(FALLOW_USAGE_SPACE, "snapshot").live_bytes);
	EXPECT_TRUE(EVENTUALLY(info.loaded_bytes ==
			       usage_of(FALLOW_USAGE_SPACE, "snapshot").resident_bytes));
	EXPECT_TRUE(info.eager_reason || EVENTUALLY(inspected().pager_longest_fault_ns > 0));
	EXPECT_GE(inspected().pager_fault_ns, inspected().pager_longest_fault_ns / 2);
}

/* The pager is asked for nothing while no core is free, so this may take several tries. */
static uint64_t waste_after_growing(void)
{
	struct chain *chain = heap_grow(HEAP_PAGER_GROWTH + 2 * geometry_unit(), 0);

	fallow_trim();
	heap_release(chain);
	fallow_trim();
	return inspected().pager_wasted_bytes;
}

TEST_F(seen, pages_made_ready_for_a_heap_that_stops_growing_are_wasted)
{
	heap_start_pager();
	if (modes_expected() == FALLOW_PAGER_OFF)
		EXPECT_EQ(0, waste_after_growing());
	else
		EXPECT_TRUE(EVENTUALLY(waste_after_growing() > 0));
}

static _Atomic bool finished;

static void *churn(void *unused)
{
	void *blocks[64] = { 0 };

	for (size_t i = 0; !finished; i++) {
		fallow_free(blocks[i % 64]);
		blocks[i % 64] = fallow_malloc(i * 7919 % MIB);
	}
	return unused;
}

TEST_F(seen, heap_that_is_changing_gives_sane_figures)
{
	const pthread_t churner = process_start_thread(churn, NULL);

	for (size_t i = 0; i < 100; i++) {
		const struct fallow_usage total = usage_of(FALLOW_USAGE_TOTAL, "fallow");

		EXPECT_LE(total.live_bytes, total.reserved_bytes);
		EXPECT_LE(total.resident_bytes, total.reserved_bytes);
		EXPECT_LT(total.reserved_bytes, 4 * GIB);
	}
	finished = true;
	process_join_thread(churner);
}

TEST_F(seen, process_that_exits_while_it_is_read_has_gone)
{
	for (useconds_t life = 0; life < 3000; life += 10) {
		const pid_t child = fork();
		int result;

		if (!child)
			_exit(usleep(life));
		do
			result = fallow_inspect(child, NULL, NULL, NULL, NULL);
		while (!result);
		ASSERT_EQ(-ESRCH, result);
		ASSERT_EQ(0, spawn_wait(child));
	}
}

static unsigned long long kib_of(pid_t pid, const char *file, const char *key)
{
	char path[64], text[4096];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
	process_read_file(path, text, sizeof(text));
	ASSERT_NE(NULL, strstr(text, key));
	return strtoull(strstr(text, key) + strlen(key), NULL, 10);
}

/* A child has none of its files' pages yet, and most of a collected heap's tables are untouched. */
TEST_WITH(reading_faults_nothing_in, .env = { "FALLOW_PAGER=off", "FALLOW_HUGE_PAGES=off" })
{
	unsigned long long mapped, page_tables;
	pid_t child;

	WORLD_OPEN();
	list_grow(0, 1000, FALLOW_SPACE_OLD);
	child = fork();
	if (!child)
		_exit(raise(SIGSTOP));
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	mapped = kib_of(child, "smaps_rollup", "Rss:");
	page_tables = kib_of(child, "status", "VmPTE:");
	EXPECT_EQ(0, fallow_inspect(child, NULL, NULL, NULL, NULL));
	EXPECT_LE(kib_of(child, "smaps_rollup", "Rss:"), mapped);
	EXPECT_LE(kib_of(child, "status", "VmPTE:"), page_tables);
	kill(child, SIGKILL);
	EXPECT_EQ(-SIGKILL, spawn_wait(child));
}

static void expect_to_share_on(void)
{
	const unsigned long long before = kib_of(getpid(), "smaps_rollup", "Private_Dirty:");

	EXPECT_LE(256 * MIB, inspected().live_bytes);
	EXPECT_LT(kib_of(getpid(), "smaps_rollup", "Private_Dirty:"), before + 256);
}

/* The stats server reads in this way. */
TEST_WITH(child_that_reads_itself_keeps_sharing_its_tables,
	  .env = { "FALLOW_PAGER=off", "FALLOW_HUGE_PAGES=off" })
{
	for (size_t i = 0; i < 256 * MIB / KIB; i++)
		ASSERT_NE(NULL, fallow_malloc(KIB));
	EXPECT_EQ(0, spawn_fork(expect_to_share_on));
}

TEST(process_whose_files_are_refused_has_not_gone)
{
	filter_call(SYS_openat, SECCOMP_RET_ERRNO | EACCES, 0);
	EXPECT_EQ(-EPERM, fallow_inspect(0, NULL, NULL, NULL, NULL));
	EXPECT_EQ(-EPERM, fallow_inspect(getppid(), NULL, NULL, NULL, NULL));
}

TEST(bad_arguments_are_refused)
{
	struct fallow_stats stats = { 0 };
	struct fallow_error error;

	EXPECT_EQ(-EINVAL, fallow_inspect(0, &stats, NULL, NULL, &error));
	EXPECT_EQ(-ESRCH, fallow_inspect(-5, NULL, NULL, NULL, &error));
	EXPECT_EQ(-ENODATA, fallow_profile_write(0, "file", FALLOW_PROFILE_PPROF, &error));
	WORLD_OPEN();
	EXPECT_EQ(-EINVAL, fallow_heap_dump(world.thread, NULL, &error));
	fallow_forbid_collection(world.thread);
	EXPECT_EQ(-EBUSY, fallow_heap_dump(world.thread, "file", &error));
}

TEST_HARNESS_MAIN
