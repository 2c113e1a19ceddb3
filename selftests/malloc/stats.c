// SPDX-License-Identifier: MIT
/* The figures are true, and FALLOW_STATS writes them as JSON at exit. */
#include <errno.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define GAP "[ \t\n]*"
#define NUMBER "0|[1-9][0-9]*"
#define STRING "\"[^\"\\\\\n]*\""
#define MEMBER(value) GAP STRING GAP ":" GAP "(" value ")" GAP
#define OBJECT(value) "[{](" MEMBER(value) ",)*" MEMBER(value) "[}]"
#define NUMBERS "[[]((" NUMBER "), )*(" NUMBER ")[]]"
#define FIGURES "^" OBJECT(NUMBER "|" NUMBERS "|" STRING "|" OBJECT(OBJECT(NUMBER))) "\n$"

static char json[4096];

/* It must be one object, of numbers, plain strings, and lists and tables of numbers. */
static void read_json(const char *path)
{
	regex_t object;

	process_read_file(path, json, sizeof(json));
	ASSERT_EQ(0, regcomp(&object, FIGURES, REG_EXTENDED | REG_NOSUB));
	if (regexec(&object, json, 0, NULL, 0) != 0)
		FAIL("this is not the JSON expected: %s", json);
	regfree(&object);
}

static const char *member(const char *name)
{
	const char *found;
	char key[64];

	snprintf(key, sizeof(key), "\"%s\"", name);
	found = strstr(json, key);
	if (!found)
		FAIL("%s is missing from %s", key, json);
	found += strlen(key);
	return found + strspn(found, ": \t\n");
}

static uint64_t number(const char *name)
{
	ASSERT_MATCH("[0-9]*", member(name));
	return strtoull(member(name), NULL, 10);
}

SUBPROGRAM(keep_a_heap)
{
	heap_start_pager();
	fallow_free(fallow_malloc(64 * MIB));
	printf("%ju", (uintmax_t)heap_stats().live_bytes);
	ASSERT_EQ(0, chdir("/"));
}

FIXTURE(stats){};
FIXTURE_MODES(stats);

TEST_F(stats, file_holds_every_figure_at_exit)
{
	static const char *const figures[] = {
		"idle_bytes",	     "returned_bytes",	    "remapped_bytes",
		"pager_moved_bytes", "pager_copied_bytes",  "pager_populated_bytes",
		"pager_faults",	     "pager_sparse_blocks", "pager_yields",
	};
	struct spawn host = { .subprogram = "keep_a_heap", .env = { "FALLOW_STATS=at-%p.json" } };
	char text[64];

	ASSERT_EQ(0, spawn_run(&host));
	snprintf(text, sizeof(text), "at-%d.json", host.pid);
	read_json(text);
	EXPECT_EQ(host.pid, number("pid"));
	EXPECT_MATCH("\"" FALLOW_VERSION "\"*", member("version"));
	snprintf(text, sizeof(text), "\"%s\"*", fallow_pager_mode_name(modes_expected()));
	EXPECT_MATCH(text, member("pager_mode"));
	EXPECT_MATCH("\"[!\"]*", member("pager_reason"));
	EXPECT_EQ(strtoull(host.out, NULL, 10), number("live_bytes"));
	EXPECT_LE(number("live_bytes"), number("used_bytes"));
	EXPECT_LE(number("used_bytes"), number("reserved_bytes"));
	EXPECT_LE(HEAP_PAGER_GROWTH + 64 * MIB, number("peak_used_bytes"));
	EXPECT_LE(HEAP_PAGER_GROWTH, number("fresh_bytes"));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		EXPECT_GE(GIB, number(figures[i]));
}

static void allocate_and_exit(void)
{
	heap_grow(MIB, MIB);
	printf("%d", getpid());
	exit(0);
}

SUBPROGRAM(fork_a_child)
{
	ASSERT_EQ(0, spawn_fork(allocate_and_exit));
}

TEST(each_process_writes_its_own_file)
{
	struct spawn host = { .subprogram = "fork_a_child", .env = { "FALLOW_STATS=%p" } };
	char parent[16];

	ASSERT_EQ(0, spawn_run(&host));
	read_json(host.out);
	EXPECT_EQ(strtol(host.out, NULL, 10), number("pid"));
	EXPECT_LE(MIB, number("live_bytes"));
	snprintf(parent, sizeof(parent), "%d", host.pid);
	read_json(parent);
	EXPECT_EQ(heap_live_at_start, number("live_bytes"));
}

SUBPROGRAM(do_nothing)
{
}

TEST(older_and_longer_file_is_replaced)
{
	struct spawn host = { .subprogram = "do_nothing", .env = { "FALLOW_STATS=stats" } };
	FILE *old = fopen("stats", "w");

	ASSERT_NE(NULL, old);
	fprintf(old, "%3000s", "old");
	ASSERT_EQ(0, fclose(old));
	ASSERT_EQ(0, spawn_run(&host));
	read_json("stats");
	EXPECT_EQ(host.pid, number("pid"));
}

TEST(file_that_cannot_be_written_gets_a_line_and_no_more)
{
	struct spawn host = { .subprogram = "do_nothing", .env = { "FALLOW_STATS=absent/stats" } };

	EXPECT_EQ(0, spawn_run(&host));
	EXPECT_MATCH("fallow: *absent/stats*\n", host.err);
	EXPECT_EQ(strchr(host.err, '\n'), strrchr(host.err, '\n'));
}

TEST_WITH(live_bytes_is_the_sum_of_usable_sizes, .env = { "FALLOW_RETURN_AFTER=never" })
{
	void *blocks[24];
	size_t total = heap_live_at_start;

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		blocks[i] = fallow_malloc(((size_t)1 << i) + 1);
		total += fallow_usable_size(blocks[i]);
		EXPECT_EQ(total, heap_stats().live_bytes);
	}
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		total -= fallow_usable_size(blocks[i]);
		fallow_free(blocks[i]);
		EXPECT_EQ(total, heap_stats().live_bytes);
	}
}

TEST(older_and_newer_callers_get_what_fits)
{
	struct {
		struct fallow_stats known;
		uint64_t later;
	} newer = { .known.size = sizeof(newer), .later = 1 };
	struct fallow_stats older = { .size = offsetof(struct fallow_stats, used_bytes),
				      .used_bytes = 1 };
	struct fallow_stats unsized = { .size = 0 };

	heap_grow(MIB, MIB);
	EXPECT_EQ(0, fallow_stats_read(&newer.known));
	EXPECT_EQ(0, newer.later);
	EXPECT_EQ(0, fallow_stats_read(&older));
	EXPECT_EQ(newer.known.live_bytes, older.live_bytes);
	EXPECT_EQ(1, older.used_bytes);
	EXPECT_EQ(-EINVAL, fallow_stats_read(&unsized));
	EXPECT_EQ(-EINVAL, fallow_stats_read(NULL));
}

TEST_HARNESS_MAIN
