// SPDX-License-Identifier: MIT
/*
 * Trades blocks with a plug-in, which it reaches by the route that its argument names. That is its first
 * use of the loader. It prints "traded", and fails if the C library's protections have changed.
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader/exports.h"
#include "selftests/harness/spawn.h"

#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

static bool table_is_rebound(void)
{
	const struct link_map *libc = exports_libc();

	return exports_object_at((void *)(libc->l_addr + exports_find(libc, "free")->st_value)) !=
	       libc;
}

/* The permissions of the page that has the C library's entry for free(). */
static void read_permissions(char permissions[4])
{
	const uintptr_t entry = (uintptr_t)exports_find(exports_libc(), "free");
	FILE *maps = fopen("/proc/self/maps", "re");

	ASSERT_NE(NULL, maps);
	for (char line[1024], *rest; fgets(line, sizeof(line), maps);) {
		if (strtoul(line, &rest, 16) <= entry && entry < strtoul(rest + 1, &rest, 16))
			memcpy(permissions, rest + 1, 3);
	}
	fclose(maps);
}

static void *open_plugin(const char *route)
{
	const char *path = getenv("PLUGIN");
	const int flags = RTLD_DEEPBIND | (strcmp(route, "lazy") == 0 ? RTLD_LAZY : RTLD_NOW);
	typeof(dlopen) *open = dlopen;

	if (strcmp(route, "dlmopen") == 0)
		return dlmopen(LM_ID_BASE, path, flags);
	if (strcmp(route, "dlvsym") == 0)
		open = dlvsym(RTLD_DEFAULT, "dlopen", FIRST_VERSION);
	if (strcmp(route, "handle") == 0)
		open = dlsym(dlopen(LIBC_SO, RTLD_NOW), "dlopen");
	return open(path, flags);
}

int main(int argc HARNESS_UNUSED, char **argv)
{
	char before[4] = "", after[4] = "";
	void *plugin;

	if (strcmp(argv[1], "none") == 0)
		return table_is_rebound();
	read_permissions(before);
	plugin = open_plugin(argv[1]);
	ASSERT_NE(NULL, plugin);
	for (size_t size = 1; size <= 1 << 24; size *= 16) {
		((typeof(free) *)dlsym(plugin, "deep_free"))(malloc(size));
		free(((typeof(malloc) *)dlsym(plugin, "deep_malloc"))(size));
	}
	read_permissions(after);
	/* A process that may not gain the right to execute cannot have that back. */
	ASSERT_EQ(0, strncmp(before, after, strcmp(argv[1], "noexec") == 0 ? 2 : 3));
	fputs("traded", stdout);
	return 0;
}
