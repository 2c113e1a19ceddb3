// SPDX-License-Identifier: MIT
/* Settings are read as people type them, and a bad one costs a line and nothing else. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "uffd/mode.h"

static bool can_allocate(size_t size)
{
	void *block = malloc(size);

	free(block);
	return block;
}

/* Shows what the settings came to; the limit is rounded up to 64, 128 or 256 MiB, and 0 if higher. */
SUBPROGRAM(describe)
{
	size_t refused = 256;

	while (refused >= 64 && !can_allocate(refused * MIB / 2 + MIB))
		refused /= 2;
	printf("%s huge:%d limit:%zu", fallow_pager_mode_name(fallow_pager_probe().mode),
	       fallow_pager_probe().huge_page_size != 0, can_allocate(257 * MIB) ? 0 : refused);
}

static const struct spawn *describe(const char *setting)
{
	static struct spawn host;

	host = (struct spawn){ .subprogram = "describe", .env = { setting } };
	ASSERT_EQ(0, spawn_run(&host));
	return &host;
}

static void expect_accepted(const char *setting, const char *description)
{
	const struct spawn *host = describe(setting);

	if (!EXPECT_STREQ("", host->err) || !EXPECT_MATCH(description, host->out))
		TH_LOG("with %s", setting);
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

TEST(values_are_read_as_people_type_them)
{
	expect_accepted("FALLOW_PAGER=OFF", "off *");
	expect_accepted("FALLOW_PAGER=Thread", "thread *");
	expect_accepted("FALLOW_PAGER=auto", modes_moves_permitted() ? "uffd *" : "thread *");
	expect_accepted("FALLOW_HUGE_PAGES=Off", "* huge:0 *");
	expect_accepted("FALLOW_LIMIT=128M", "* limit:128");
	expect_accepted("FALLOW_LIMIT=128MiB", "* limit:128");
	expect_accepted("FALLOW_LIMIT=64mb", "* limit:64");
	expect_accepted("FALLOW_LIMIT=0.25g", "* limit:256");
	expect_accepted("FALLOW_LIMIT=65536k", "* limit:64");
	expect_accepted("FALLOW_LIMIT=134217728", "* limit:128");
	expect_accepted("FALLOW_LIMIT=1g", "* limit:0");
	expect_accepted("FALLOW_RETURN_AFTER=2.5s", "*");
	expect_accepted("FALLOW_RETURN_AFTER=100MS", "*");
	expect_accepted("FALLOWS=not ours", "*");
}

TEST(bad_value_or_unknown_name_gets_one_line_and_the_default)
{
	static const char *const settings[] = {
		"FALLOW_PAGER=fast",
		"FALLOW_PAGER=of",
		"FALLOW_PAGER=off\nand more",
		"FALLOW_LIMIT=lots",
		"FALLOW_LIMIT=-64M",
		"FALLOW_LIMIT=64Q",
		"FALLOW_LIMIT=M",
		"FALLOW_LIMIT=64M64",
		"FALLOW_LIMIT=1.2.3G",
		"FALLOW_LIMIT=18446744073776660480",
		"FALLOW_RETURN_AFTER=soon",
		"FALLOW_RETURN_AFTER=-1s",
		"FALLOW_RETURN_AFTER=5MiB",
		"FALLOW_HUGE_PAGES=maybe",
		"FALLOW_LIMITS=64M",
		"FALLOW_PAGE=off",
		"FALLOW_=1",
		"FALLOW_%s%n=1",
	};
	char defaults[sizeof(((struct spawn *)NULL)->out)], pattern[64];

	snprintf(defaults, sizeof(defaults), "%s", describe(NULL)->out);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const struct spawn *host = describe(settings[i]);

		snprintf(pattern, sizeof(pattern), "fallow: *%.*s*\n",
			 (int)strcspn(settings[i], "="), settings[i]);
		EXPECT_MATCH(pattern, host->err);
		EXPECT_EQ(1, count_lines(host->err));
		EXPECT_STREQ(defaults, host->out);
	}
}

TEST(very_long_value_still_gets_one_line)
{
	static char setting[20000];

	snprintf(setting, sizeof(setting), "FALLOW_LIMIT=%0*dx", 19000, 9);
	EXPECT_EQ(1, count_lines(describe(setting)->err));
}

SUBPROGRAM(start_pager)
{
	heap_start_pager();
	heap_exercise();
}

FIXTURE(mode){};
FIXTURE_MODES(mode);

TEST_F(mode, only_a_mode_that_cannot_be_had_gets_a_line)
{
	struct spawn host = { .subprogram = "start_pager" };

	ASSERT_EQ(0, spawn_run(&host));
	if (variant->asked == modes_expected()) {
		EXPECT_STREQ("", host.err);
	} else {
		EXPECT_MATCH("fallow: *thread*", host.err);
		EXPECT_EQ(1, count_lines(host.err));
	}
}

TEST_WITH(auto_picks_silently_for_an_ordinary_user, .user = USER_ORDINARY,
	  .before_exec = modes_before_exec)
{
	struct spawn host = { .subprogram = "start_pager" };

	ASSERT_EQ(0, spawn_run(&host));
	EXPECT_STREQ("", host.err);
}

/* Return: the bytes in huge pages of a heap that is dense enough to deserve them. */
static size_t grow_densely(void)
{
	size_t before = process_resident_huge();

	heap_start_pager();
	heap_grow(16 * MIB, KIB);
	heap_grow(32 * MIB, 32 * MIB);
	return size_excess(process_resident_huge(), before);
}

TEST_F(mode, dense_heap_gets_huge_pages)
{
	unsigned long long failures = process_huge_page_failures();
	size_t huge;

	if (!process_may_have_huge_pages())
		SKIP("the kernel offers no huge pages of a size that Fallow uses");
	huge = grow_densely();
	if (!huge && process_huge_page_failures() != failures)
		SKIP("the kernel has no huge page free");
	EXPECT_LT(0, huge);
}

TEST_F_WITH(mode, huge_pages_can_be_turned_off, .env = { "FALLOW_HUGE_PAGES=off" })
{
	EXPECT_EQ(0, grow_densely());
}

static void disable_huge_pages(void)
{
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
}

TEST_F(mode, pr_set_thp_disable_is_honoured)
{
	disable_huge_pages();
	EXPECT_EQ(0, fallow_pager_probe().huge_page_size);
	EXPECT_EQ(0, grow_densely());
}

TEST_HARNESS_MAIN
