// SPDX-License-Identifier: MIT
/* Nothing that the host or a debugger does to fresh memory waits for the pager, or is refused. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"
#include "uffd/pager.h"

#define BLOCK_SIZE size_max(64 * MIB, 8 * geometry_unit())

FIXTURE(fresh){};
FIXTURE_VARIANT(fresh){};
FIXTURE_VARIANT_ADD_WITH(fresh, root, .user = USER_ROOT, .before_exec = modes_before_exec){};
FIXTURE_VARIANT_ADD_WITH(fresh, user, .user = USER_ORDINARY, .before_exec = modes_before_exec){};

FIXTURE_SETUP(fresh)
{
	fallow_pager_never_yield();
	heap_start_pager();
}

static int progress[2];

static void *read_into_fresh_blocks(void *unused)
{
	const int zeros = open("/dev/zero", O_RDONLY);
	static char *blocks[1024];

	for (;;) {
		ASSERT_EQ(1, write(progress[1], "", 1));
		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
			ASSERT_LT(0, read(zeros, blocks[i] = malloc(32000), 32000));
		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
			free(blocks[i]);
		fallow_trim();
	}
	return unused;
}

/* The main thread takes the signal, so the pager may stop before the reader does. */
TEST_F(fresh, every_stop_completes)
{
	pid_t child;
	int status;
	char byte;

	ASSERT_EQ(0, pipe(progress));
	child = fork();
	if (!child)
		process_join_thread(process_start_thread(read_into_fresh_blocks, NULL));
	for (int stop = 0; stop < 100; stop++) {
		ASSERT_EQ(1, read(progress[0], &byte, 1));
		usleep(100 * (unsigned int)stop);
		ASSERT_EQ(0, kill(child, SIGSTOP));
		ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
		ASSERT_TRUE(WIFSTOPPED(status));
		ASSERT_EQ(0, kill(child, SIGCONT));
	}
	kill(child, SIGKILL);
}

/* Writes a large block in order, and calls @meddle on the unit ahead, which the pager is filling. */
static void write_block(void (*meddle)(struct span ahead, int descriptor), int descriptor)
{
	char *block = malloc(BLOCK_SIZE);
	const struct span units = span_inside((struct span){ block, BLOCK_SIZE }, geometry_unit());
	const size_t step = geometry_unit() / 32;

	for (char *at = units.start; at < span_end(units) - geometry_unit(); at += step) {
		memset(at, 1, step);
		meddle(span_between(address_up(at + step, geometry_unit()), span_end(units)),
		       descriptor);
	}
	free(block);
	fallow_trim();
}

static void peek(struct span ahead, int memory)
{
	char byte;

	ASSERT_EQ(1, pread(memory, &byte, 1, (off_t)ahead.start));
}

TEST_F(fresh, debugger_can_read_any_page)
{
	const int memory = open("/proc/self/mem", O_RDONLY);

	ASSERT_LE(0, memory);
	for (int round = 0; round < 10; round++)
		write_block(peek, memory);
}

static void register_briefly(struct span ahead, int uffd)
{
	struct uffdio_range range = { (uintptr_t)ahead.start, ahead.size };

	ASSERT_EQ(0, process_register_missing(uffd, ahead.start, ahead.size));
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_UNREGISTER, &range));
}

TEST_F(fresh, hosts_own_userfaultfd_can_register_any_range)
{
	const int uffd = process_open_userfaultfd(UFFD_USER_MODE_ONLY, 0);

	if (uffd < 0)
		SKIP("the kernel refuses userfaultfd to this user");
	for (int round = 0; round < 10; round++)
		write_block(register_briefly, uffd);
}

TEST_HARNESS_MAIN
