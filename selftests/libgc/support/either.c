// SPDX-License-Identifier: MIT
/* Both are chosen by the loader. */
#include "selftests/libgc/support/either.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void either_choose_fallow(void)
{
	ASSERT_EQ(0, setenv("LD_PRELOAD", harness_build_path("libfallow-gc.so"), 1));
}

void either_choose_newest(void)
{
	char directory[PATH_MAX];

	(void)snprintf(directory, sizeof(directory), "%s/cache/bdw-gc/lib",
		       getenv("SELFTEST_BUILD") ?: "build");
	if (access(directory, X_OK))
		SKIP("make newest-libgc has not been run");
	ASSERT_EQ(0, setenv("LD_LIBRARY_PATH", directory, 1));
}

void either_check(enum collector collector)
{
	static const char *const paths[] = {
		[COLLECTOR_FALLOW] = "*/libfallow-gc.so",
		[COLLECTOR_SYSTEM] = "*/libgc.so.1",
		[COLLECTOR_NEWEST] = "*/bdw-gc/lib/libgc.so.1",
	};
	Dl_info found;

	ASSERT_TRUE(dladdr(dlsym(RTLD_DEFAULT, "GC_malloc"), &found));
	ASSERT_MATCH(paths[collector], found.dli_fname);
}

const char *either_errors_of(void (*action)(void))
{
	static char text[64 * KIB];
	const int saved = dup(STDERR_FILENO);
	const int file = open("errors", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	ASSERT_EQ(STDERR_FILENO, dup2(file, STDERR_FILENO));
	action();
	ASSERT_EQ(STDERR_FILENO, dup2(saved, STDERR_FILENO));
	close(saved);
	close(file);
	process_read_file("errors", text, sizeof(text));
	return text;
}

void either_collect(void)
{
	watch_wipe_stack();
	GC_gcollect();
	GC_invoke_finalizers();
}
