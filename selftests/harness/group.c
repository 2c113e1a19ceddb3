/* SPDX-License-Identifier: MIT */
/* Gives a test a cgroup with a memory limit. */
#include "selftests/harness/group.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/harness/heap.h"

static char group[64];
const char *group_inner = "";

const char *group_file(const char *name)
{
	static char path[128];

	snprintf(path, sizeof(path), "%s/%s%s", group, group_inner, name);
	return path;
}

void group_write(const char *name, size_t value)
{
	int fd = open(group_file(name), O_WRONLY | O_CLOEXEC);

	ASSERT_LE(0, fd);
	ASSERT_LT(0, dprintf(fd, "%zu", value));
	close(fd);
}

const char *group_read(const char *name)
{
	static char text[256];

	process_read_file(group_file(name), text, sizeof(text));
	return text;
}

void group_join(void)
{
	group_write("cgroup.procs", (size_t)getpid());
}

void group_create(size_t limit)
{
	if (!harness_in_guest())
		SKIP("creates cgroups, so it runs only in a guest: make test-vm");
	snprintf(group, sizeof(group), "/sys/fs/cgroup/test-%d", getpid());
	ASSERT_EQ(0, mkdir(group, 0755));
	group_write("memory.max", limit);
}

void group_remove(void)
{
	EXPECT_TRUE(EVENTUALLY(rmdir(group) == 0));
}
