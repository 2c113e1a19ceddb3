/* SPDX-License-Identifier: MIT */
/* What the snapshot tests share. */
#include "selftests/snapshot/support/files.h"
#include "selftests/harness/modes.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

_Thread_local struct fallow_snapshot *snapshot;
_Thread_local struct fallow_error error;

int files_save(const char *path, struct fallow_snapshot_options options)
{
	const struct fallow_scope scope = fallow_scope_open(world.thread);
	const struct fallow_snapshot_root root = { "root",
						   fallow_handle(world.thread, world.roots[0]) };
	int result;

	options.size = sizeof(options);
	result = fallow_snapshot_save(world.thread, path, &root, 1, &options, &error);
	fallow_scope_close(world.thread, scope);
	return result;
}

struct fallow_snapshot *files_open(const char *path, struct fallow_snapshot_options options)
{
	struct fallow_class *const classes[] = { world.bytes, world.vector, world.node };

	options.size = sizeof(options);
	if (!options.classes) {
		options.classes = classes;
		options.class_count = ARRAY_SIZE(classes);
	}
	snapshot = fallow_snapshot_open(world.thread, path, &options, &error);
	if (snapshot)
		ASSERT_EQ(0, fallow_snapshot_find(snapshot, "root", &world.roots[0]));
	return snapshot;
}

void files_save_list(void)
{
	WORLD_OPEN();
	ASSERT_EQ(NODES, list_grow(0, NODES, FALLOW_SPACE_OLD));
	if (TRY_SAVE(PATH))
		FAIL("%s", error.message);
	world_close();
}

void files_restore(void)
{
	if (!TRY_OPEN(PATH))
		FAIL("%s", error.message);
}

struct fallow_snapshot_info files_info(void)
{
	struct fallow_snapshot_info info = { .size = sizeof(info) };

	ASSERT_EQ(0, fallow_snapshot_info_read(snapshot, &info));
	return info;
}

void files_require_laziness(void)
{
	const char *reason = files_info().eager_reason;

	if (!modes_userfaultfd_permitted())
		SKIP("the kernel refuses userfaultfd to this user");
	if (reason)
		FAIL("it was loaded eagerly: %s", reason);
}

struct span files_read(const char *path)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	struct span bytes;

	ASSERT_EQ(0, fstat(file, &status));
	bytes = (struct span){ malloc(status.st_size + 1), status.st_size };
	ASSERT_EQ(bytes.size, read(file, bytes.start, bytes.size));
	close(file);
	return bytes;
}

void files_write(const char *path, struct span bytes)
{
	const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	ASSERT_EQ(bytes.size, write(file, bytes.start, bytes.size));
	close(file);
}

size_t files_count(void)
{
	DIR *directory = opendir(".");
	size_t count = 0;

	ASSERT_NE(NULL, directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count - 2;
}
