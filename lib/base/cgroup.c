/* SPDX-License-Identifier: MIT */
/* How close the process is to its cgroup's memory limit, under either version of cgroups. */
#include "base/cgroup.h"

#include <stdio.h>
#include <string.h>

#include "base/proc.h"
#include "base/sys.h"

/* Version 1 spells "no limit" as a number near 2^63. */
#define UNLIMITED (UINT64_C(1) << 62)

struct cgroup_files {
	const char *mount;
	const char *limit;
	const char *usage;
	const char *cache_keys[2];
};

static const struct cgroup_files version_1 = {
	.mount = "/memory",
	.limit = "memory.limit_in_bytes",
	.usage = "memory.usage_in_bytes",
	.cache_keys = { "total_inactive_file ", "total_active_file " },
};

static const struct cgroup_files version_2 = {
	.mount = "",
	.limit = "memory.max",
	.usage = "memory.current",
	.cache_keys = { "inactive_file ", "active_file " },
};

static uint64_t cgroup_read(const char *directory, const char *file, const char *key,
			    uint64_t otherwise)
{
	char path[CGROUP_PATH_MAX + sizeof("/memory.limit_in_bytes")];
	uint64_t number;

	(void)snprintf(path, sizeof(path), "%s/%s", directory, file);
	return proc_read_number(path, key, &number) ? number : otherwise;
}

void cgroup_find_in(struct cgroup *cgroup, const char *membership, const char *root)
{
	const char *own = strstr(membership, ":memory:");
	const struct cgroup_files *files = own ? &version_1 : &version_2;
	size_t mount_length = strlen(root) + strlen(files->mount);
	char directory[sizeof(cgroup->directory)];
	uint64_t lowest = UNLIMITED;

	cgroup->files = NULL;
	own = own ? own + strlen(":memory:") : proc_find_line(membership, "0::");
	if (!own)
		return;
	(void)snprintf(directory, sizeof(directory), "%s%s%.*s", root, files->mount,
		       (int)strcspn(own, "\n"), own);

	/* A container sees its own group at the mount point, whatever path it is told. */
	for (;;) {
		uint64_t limit = cgroup_read(directory, files->limit, "", UNLIMITED);
		char *slash = strrchr(directory + mount_length, '/');

		if (limit < lowest) {
			lowest = limit;
			cgroup->files = files;
			memcpy(cgroup->directory, directory, sizeof(directory));
		}
		if (!slash)
			return;
		*slash = '\0';
	}
}

/* Not inlined, so that its buffer is off the stack by the time that other files are read. */
static NOINLINE void cgroup_read_own_line(char line[CGROUP_PATH_MAX])
{
	char text[4 * KIB];
	const char *own = NULL;

	if (!sys_read_text("/proc/self/cgroup", text, sizeof(text)) &&
	    !(own = strstr(text, ":memory:")) && (own = proc_find_line(text, "0::")))
		own -= strlen("0::");
	*stpncpy(line, own ? own : "", CGROUP_PATH_MAX - 1) = '\0';
}

void cgroup_find(struct cgroup *cgroup)
{
	char membership[CGROUP_PATH_MAX];

	cgroup_read_own_line(membership);
	cgroup_find_in(cgroup, membership, "/sys/fs/cgroup");
}

bool cgroup_has_room(const struct cgroup *cgroup, size_t size)
{
	const struct cgroup_files *files = cgroup->files;
	uint64_t limit, needed;

	if (!files)
		return true;
	limit = cgroup_read(cgroup->directory, files->limit, "", UNLIMITED);
	needed = cgroup_read(cgroup->directory, files->usage, "", 0) + size;
	for (size_t i = 0; needed > limit && i < ARRAY_SIZE(files->cache_keys); i++)
		limit += cgroup_read(cgroup->directory, "memory.stat", files->cache_keys[i], 0);
	return needed <= limit;
}
