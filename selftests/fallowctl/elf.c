// SPDX-License-Identifier: MIT
/* The ELF reader stays inside a file, however damaged the file is. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "tools/fallowctl/launch/elf.h"

#define DAMAGE_ROUNDS 20000
/* The headers and the dynamic tables of a small program lie this close to one end or the other. */
#define TABLES_SIZE 2560

FIXTURE(image)
{
	struct elf_file whole;
	/* The first byte of an inaccessible page, which copies end at. */
	unsigned char *fence;
};

FIXTURE_SETUP(image)
{
	size_t page_size = (size_t)getpagesize();
	unsigned char *room;
	size_t size;

	ASSERT_EQ(0, elf_open(&self->whole, harness_helper_path("malloc_server")));
	size = (self->whole.size / page_size + 1) * page_size;
	room = mmap(NULL, size + 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, room);
	ASSERT_EQ(0, mprotect(room + page_size, size, PROT_READ | PROT_WRITE));
	self->fence = room + page_size + size;
}

static struct elf_file copy_start(const FIXTURE_DATA(image) * self, size_t size)
{
	struct elf_file copy = self->whole;

	copy.size = size;
	copy.bytes = memcpy(self->fence - size, self->whole.bytes, size);
	return copy;
}

static void expect_inside(const struct elf_file *image, const char *string)
{
	if (!string)
		return;
	ASSERT_GE(string, (const char *)image->bytes);
	ASSERT_LT(string + strlen(string), (const char *)image->bytes + image->size);
}

static void ask_everything(const struct elf_file *image)
{
	expect_inside(image, elf_loader(image));
	expect_inside(image, elf_find_needed(image, "libc."));
	ASSERT_EQ(ELF_SYMBOL_ABSENT, elf_find_symbol(image, "no_such_symbol"));
	/* Either answer will do for a damaged file. */
	(void)elf_versions_are_met(image, "libc.so.6", image);
}

TEST_F(image, whole_program_is_understood)
{
	EXPECT_FALSE(elf_is_static(&self->whole));
	EXPECT_MATCH("/*/ld*.so*", elf_loader(&self->whole));
	EXPECT_STREQ("libc.so.6", elf_find_needed(&self->whole, "libc."));
	EXPECT_NULL(elf_find_needed(&self->whole, "libjemalloc"));
	EXPECT_EQ(ELF_SYMBOL_IMPORTED, elf_find_symbol(&self->whole, "dladdr"));
	EXPECT_FALSE(elf_versions_are_met(&self->whole, "libc.so.6", &self->whole));
	EXPECT_TRUE(elf_versions_are_met(&self->whole, "libm.so.6", &self->whole));
}

TEST_F(image, truncated_program_is_not_overrun_or_called_static)
{
	for (size_t size = sizeof(self->whole.header); size < self->whole.size;
	     size += size < TABLES_SIZE ? 1 : 1 + (self->whole.size - size) / 64) {
		struct elf_file copy = copy_start(self, size);

		ask_everything(&copy);
		ASSERT_FALSE(elf_is_static(&copy));
	}
}

TEST_F(image, damaged_program_is_not_overrun)
{
	struct elf_file copy = copy_start(self, self->whole.size);
	unsigned int seed = 1;

	for (int round = 0; round < DAMAGE_ROUNDS; round++) {
		size_t from_end = (size_t)rand_r(&seed) % TABLES_SIZE;
		size_t length = 1 + (size_t)rand_r(&seed) % 16;
		size_t offset = round % 2 ? from_end : copy.size - length - from_end;

		memset(copy.bytes + offset, round % 3 ? rand_r(&seed) : 0xff, length);
		memcpy(&copy.header, copy.bytes, sizeof(copy.header));
		ask_everything(&copy);
		memcpy(copy.bytes + offset, self->whole.bytes + offset, length);
	}
}

TEST(other_files_are_refused)
{
	FILE *file = fopen("file", "w");
	struct elf_file image;

	ASSERT_NE(NULL, file);
	EXPECT_EQ(-ENOEXEC, elf_open(&image, "file"));
	fprintf(file, "%200s", "text");
	ASSERT_EQ(0, fclose(file));
	EXPECT_EQ(-ENOEXEC, elf_open(&image, "file"));
	EXPECT_EQ(-ENOEXEC, elf_open(&image, "."));
	EXPECT_EQ(-ENOENT, elf_open(&image, "missing"));
}

TEST_HARNESS_MAIN
