// SPDX-License-Identifier: MIT
/*
 * Owns the temporary directory: each test's working directory and, when root runs the tests, a
 * copy of the build that an ordinary user can reach wherever the checkout lies.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/harness/internal.h"
#include "selftests/harness/spawn.h"

/* A program is BUILD/selftests/COLLECTION/NAME. */
#define DEPTH_OF_COLLECTION 1
#define DEPTH_OF_BUILD 3

static char stage[PATH_MAX];
static char scratch[PATH_MAX];
static char program[PATH_MAX];

__attribute__((format(printf, 2, 3))) static char *path_format(char *path, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(path, PATH_MAX, format, arguments);
	va_end(arguments);
	if (length >= PATH_MAX) {
		errno = ENAMETOOLONG;
		supervise_die(path);
	}
	return path;
}

const char *stage_program(void)
{
	if (!program[0] && readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		supervise_die("/proc/self/exe");
	return program;
}

/* The length of the name of the directory @levels above the program. */
static int ancestor_length(int levels)
{
	int length = (int)strlen(stage_program());

	while (length > 0 && levels > 0)
		levels -= program[--length] == '/';
	return length;
}

const char *harness_build_path(const char *name)
{
	static char path[PATH_MAX];

	return path_format(path, "%.*s/%s", ancestor_length(DEPTH_OF_BUILD), program, name);
}

const char *harness_helper_path(const char *name)
{
	static char path[PATH_MAX];

	return path_format(path, "%.*s/helpers/%s", ancestor_length(DEPTH_OF_COLLECTION), program,
			   name);
}

/* Root's TMPDIR is passed over, because it is often closed to other users. */
static void stage_create(void)
{
	const char *parent = geteuid() != 0 ? getenv("TMPDIR") : NULL;

	if (stage[0])
		return;
	path_format(stage, "%s/fallow-test.XXXXXX", parent && parent[0] == '/' ? parent : "/tmp");
	if (!mkdtemp(stage) || chmod(stage, 0755) != 0)
		supervise_die(stage);
}

static void make_parents(char *path)
{
	for (char *slash = path + strlen(stage); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if ((mkdir(path, 0755) != 0 && errno != EEXIST) || chmod(path, 0755) != 0)
			supervise_die(path);
		*slash = '/';
	}
}

void harness_copy_program(const char *from, const char *to)
{
	int in = open(from, O_RDONLY | O_CLOEXEC);
	int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
	ssize_t sent;

	if (in < 0 || out < 0)
		supervise_die(in < 0 ? from : to);
	do {
		sent = sendfile(out, in, NULL, INT_MAX);
	} while (sent > 0);
	if (sent < 0 || fchmod(out, 0755) != 0)
		supervise_die(to);
	close(in);
	close(out);
}

static void stage_file(const char *from, char *to)
{
	make_parents(path_format(to, "%s%s", stage, from + ancestor_length(DEPTH_OF_BUILD)));
	harness_copy_program(from, to);
}

static void stage_matches(const char *pattern)
{
	char copy[PATH_MAX];
	glob_t found;

	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		stage_file(found.gl_pathv[i], copy);
	globfree(&found);
}

/* Keeps the build's layout, so that run paths relative to $ORIGIN still hold. */
void stage_copy_build(void)
{
	char copy[PATH_MAX];

	stage_create();
	stage_matches(harness_build_path("libfallow*.so*"));
	stage_matches(harness_helper_path("*"));
	stage_file(program, copy);
	path_format(program, "%s", copy);
}

static int remove_entry(const char *path, const struct stat *status HARNESS_UNUSED,
			int type HARNESS_UNUSED, struct FTW *walk HARNESS_UNUSED)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *stage_scratch_create(void)
{
	stage_create();
	if (!mkdtemp(path_format(scratch, "%s/work.XXXXXX", stage)))
		supervise_die(scratch);
	return scratch;
}

void stage_scratch_remove(void)
{
	remove_tree(scratch);
}

void stage_remove(void)
{
	if (stage[0])
		remove_tree(stage);
}
