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
	char path[PATH_MAX + NAME_MAX];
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

void cgroup_find(struct cgroup *cgroup)
{
	char membership[4 * KIB];

	if (sys_read_text("/proc/self/cgroup", membership, sizeof(membership)))
		membership[0] = '\0';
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
