/* SPDX-License-Identifier: MIT */
/* How close the process is to its cgroups' memory limits, under either version of cgroups. */
#include "base/kernel/cgroup.h"

#include <string.h>

#include "base/files/io.h"
#include "base/kernel/proc.h"

/* Version 1 spells "no limit" as a number near 2^63. */
#define UNLIMITED (UINT64_C(1) << 62)

struct cgroup_files {
	const char *mount;
	const char *limits[2];
	const char *usage;
	const char *cache_keys[2];
};

static const struct cgroup_files version_1 = {
	.mount = "/memory",
	.limits = { "memory.limit_in_bytes" },
	.usage = "memory.usage_in_bytes",
	.cache_keys = { "total_inactive_file ", "total_active_file " },
};

static const struct cgroup_files version_2 = {
	.mount = "",
	.limits = { "memory.max", "memory.high" },
	.usage = "memory.current",
	.cache_keys = { "inactive_file ", "active_file " },
};

/* The group is the first @length bytes of @cgroup->directory, here and below. */
static uint64_t cgroup_read(const struct cgroup *cgroup, size_t length, const char *file,
			    const char *key, uint64_t otherwise)
{
	char path[CGROUP_PATH_MAX + sizeof("/memory.limit_in_bytes")];
	uint64_t number;

	memcpy(path, cgroup->directory, length);
	path[length] = '/';
	memcpy(path + length + 1, file, strlen(file) + 1);
	return proc_read_number(path, key, &number) ? number : otherwise;
}

static uint64_t cgroup_limit(const struct cgroup *cgroup, size_t length)
{
	const char *const *limits = cgroup->files->limits;
	uint64_t least = UNLIMITED;

	for (size_t i = 0; i < ARRAY_SIZE(cgroup->files->limits) && limits[i]; i++)
		least = size_min(least, cgroup_read(cgroup, length, limits[i], "", UNLIMITED));
	return least;
}

/* Appends as much of @path, which a newline may end, as fits in whole names. */
static void cgroup_descend(struct cgroup *cgroup, const char *path)
{
	size_t length = strlen(cgroup->directory);

	while (path[0] == '/') {
		const size_t size = 1 + strcspn(path + 1, "/\n");

		if (size == 1 || length + size >= sizeof(cgroup->directory))
			return;
		memcpy(cgroup->directory + length, path, size);
		length += size;
		path += size;
	}
}

void cgroup_find_in(struct cgroup *cgroup, const char *membership, const char *root)
{
	const char *own = strstr(membership, ":memory:");
	size_t mount_length, innermost = 0;

	*cgroup = (struct cgroup){ .files = own ? &version_1 : &version_2 };
	own = own ? own + strlen(":memory:") : proc_find_line(membership, "0::");
	mount_length = (size_t)(stpcpy(stpcpy(cgroup->directory, root), cgroup->files->mount) -
				cgroup->directory);
	if (own)
		cgroup_descend(cgroup, own);

	/* A container sees its own group at the mount point, whatever path it is told. */
	for (size_t length = mount_length; own && length < sizeof(cgroup->directory); length++) {
		const char next = cgroup->directory[length];

		if ((!next || next == '/') && cgroup_limit(cgroup, length) < UNLIMITED) {
			cgroup->limited[length / 64] |= UINT64_C(1) << length % 64;
			innermost = length;
		}
		if (!next)
			break;
	}
	cgroup->directory[innermost] = '\0';
	if (!innermost)
		cgroup->files = NULL;
}

/* Not inlined, so that its buffer has left the stack before other files are read. */
static NOINLINE void cgroup_read_own_line(char line[CGROUP_PATH_MAX])
{
	char text[4 * KIB];
	const char *own = NULL;

	if (!io_read_text("/proc/thread-self/cgroup", text, sizeof(text)) &&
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

static bool cgroup_fits(const struct cgroup *cgroup, size_t length, size_t size)
{
	const struct cgroup_files *files = cgroup->files;
	const uint64_t usage = cgroup_read(cgroup, length, files->usage, "", 0);
	uint64_t limit = cgroup_limit(cgroup, length);

	/* memory.stat is read last: that is slow, since the kernel first brings it up to date. */
	for (size_t i = 0; size > size_excess(limit, usage); i++) {
		if (i == ARRAY_SIZE(files->cache_keys))
			return false;
		limit += cgroup_read(cgroup, length, "memory.stat", files->cache_keys[i], 0);
	}
	return true;
}

bool cgroup_has_room(const struct cgroup *cgroup, size_t size)
{
	for (size_t word = 0; cgroup->files && word < ARRAY_SIZE(cgroup->limited); word++) {
		for (uint64_t bits = cgroup->limited[word]; bits; bits &= bits - 1) {
			if (!cgroup_fits(cgroup, word * 64 + (size_t)__builtin_ctzll(bits), size))
				return false;
		}
	}
	return true;
}
