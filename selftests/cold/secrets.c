// SPDX-License-Identifier: MIT
/* Memory that the host keeps from cores or children reaches neither by way of the cold service. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kernel/sys.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

/* Its bytes are all different, so that the codec keeps it as it is among the repeats that it finds. */
#define WORD_SIZE 16
#define WORD_BYTE(index) ((char)(0x83 + 7 * (index)))

/* A byte at a time, so that the word is in none of the test's registers. */
static void write_words(volatile char *to, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[i] = WORD_BYTE(i % WORD_SIZE);
}

static size_t count_words(const volatile char *bytes, size_t size)
{
	size_t count = 0, matched = 0;

	for (size_t i = 0; i < size; i++) {
		matched = bytes[i] == WORD_BYTE(matched) ? matched + 1 : bytes[i] == WORD_BYTE(0);
		count += matched == WORD_SIZE;
		matched %= WORD_SIZE;
	}
	return count;
}

static char *make_secret(void)
{
	char *secret;

	chill_start();
	secret = chill_warm_block(1);
	write_words(secret, CHILL_SIZE);
	return secret;
}

/* Leaves some of it in each of the cold service's buffers. */
static void chill_and_thaw(char *secret)
{
	chill(secret);
	/* This follows it, and pushes it out to any file. */
	chill_block(2);
	ASSERT_EQ(1, count_words(secret, WORD_SIZE));
	chill(secret);
}

/* No wrapper sees the advice, so the pages are still away in the end. */
SUBPROGRAM(crash)
{
	char *const secret = make_secret();

	if (strcmp(argument, "waiting") == 0)
		ASSERT_TRUE(EVENTUALLY(process_resident_in(secret, CHILL_SIZE) == 0));
	else
		chill_and_thaw(secret);
	if (strcmp(argument, "dumped") == 0)
		ASSERT_EQ(1, count_words(secret, WORD_SIZE));
	else
		ASSERT_EQ(0, sys_call(SYS_madvise, secret, CHILL_SIZE, MADV_DONTDUMP));
	abort();
}

static void allow_core(void)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
}

static size_t count_words_in_core(const char *how, const char *delay)
{
	struct spawn spawn = {
		.subprogram = "crash", .argument = how, .env = { delay }, .before_exec = allow_core
	};
	char pattern[256], name[32];
	struct rlimit limit;
	struct stat status;
	const char *core;
	int file;

	process_read_file("/proc/sys/kernel/core_pattern", pattern, sizeof(pattern));
	if (strcmp(pattern, "core\n") != 0)
		SKIP("cores do not go to the working directory");
	ASSERT_EQ(0, getrlimit(RLIMIT_CORE, &limit));
	if (limit.rlim_max != RLIM_INFINITY)
		SKIP("cores are limited");
	ASSERT_EQ(-SIGABRT, spawn_run(&spawn));
	snprintf(name, sizeof(name), "core.%d", (int)spawn.pid);
	file = open(access(name, F_OK) ? "core" : name, O_RDONLY);
	ASSERT_EQ(0, fstat(file, &status));
	core = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	ASSERT_NE(MAP_FAILED, core);
	return count_words(core, (size_t)status.st_size);
}

FIXTURE(secret){};
FIXTURE_STORES(secret);

TEST_F(secret, is_in_the_core_without_advice)
{
	EXPECT_LT(0, count_words_in_core("dumped", ON_DEMAND));
}

TEST_F(secret, is_in_no_core_once_compressed)
{
	EXPECT_EQ(0, count_words_in_core("frozen", ON_DEMAND));
}

TEST_F(secret, is_in_no_core_while_it_is_probed)
{
	EXPECT_EQ(0, count_words_in_core("waiting", "FALLOW_COLD=2s"));
}

/* So the cold service cannot be caught with it in its registers, and no file has it. No wrapper sees this call. */
TEST_F(secret, stays_if_it_is_kept_from_cores_beforehand)
{
	char *const secret = make_secret();
	const struct span part = { secret + 5 * process_page_size(), CHILL_SIZE / 2 };

	ASSERT_EQ(0, sys_call(SYS_madvise, part.start, part.size, MADV_DONTDUMP));
	chill_all_but(part.size, secret, CHILL_SIZE);
	EXPECT_EQ(part.size, process_resident_in(part.start, part.size));
}

/* Its neighbours come too, or the cold service would unpack it again along with them. */
TEST_F(secret, comes_back_for_good_if_it_is_kept_from_cores_afterwards)
{
	char *const secret = make_secret();
	const size_t page = process_page_size(), chunk = 16 * page;
	const struct span part = { secret + 5 * page, CHILL_SIZE / 2 };

	chill(secret);
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTDUMP));
	EXPECT_EQ(part.size + chunk, process_resident_in(secret, part.size + chunk));
	chill_all_but(part.size, secret, CHILL_SIZE);
	EXPECT_EQ(part.size, process_resident_in(part.start, part.size));
	EXPECT_EQ(CHILL_SIZE / WORD_SIZE, count_words(secret, CHILL_SIZE));
}

TEST_F(secret, comes_back_from_behind_a_page_that_cannot_be_read)
{
	char *const secret = make_secret();
	const size_t page = process_page_size();

	chill(secret);
	ASSERT_EQ(0, mprotect(secret, page, PROT_NONE));
	ASSERT_EQ(0, madvise(secret, CHILL_SIZE, MADV_DONTDUMP));
	EXPECT_EQ(CHILL_SIZE - page, process_resident_in(secret + page, CHILL_SIZE - page));
}

static void expect_no_word_in_memory(void)
{
	FILE *const maps = fopen("/proc/self/maps", "r");
	char line[512];

	ASSERT_NE(NULL, maps);
	while (fgets(line, sizeof(line), maps)) {
		char *next;
		const uintptr_t start = strtoul(line, &next, 16),
				end = strtoul(next + 1, &next, 16);

		if (strncmp(next, " rw-p", 5) == 0)
			EXPECT_EQ(0, count_words((const char *)start, end - start));
	}
	fclose(maps);
}

TEST_F(secret, is_nowhere_in_a_child)
{
	char *const secret = make_secret();

	chill_and_thaw(secret);
	ASSERT_EQ(0, madvise(secret, CHILL_SIZE / 2, MADV_DONTFORK));
	ASSERT_EQ(0, madvise(secret + CHILL_SIZE / 2, CHILL_SIZE / 2, MADV_WIPEONFORK));
	EXPECT_EQ(0, spawn_fork(expect_no_word_in_memory));
}

TEST_HARNESS_MAIN
