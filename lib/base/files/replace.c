/* SPDX-License-Identifier: MIT */
/* Replaces a file by renaming a new one over it, or in place where the old one itself must stay. */
#include "base/files/replace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/loader/libc.h"
#include "base/port/port.h"
#include "base/text/parse.h"

static int replace_stat(int directory, const char *path, struct stat *status, int flags)
{
	*status = (struct stat){ 0 };
	return (int)sys_call(SYS_newfstatat, directory, path, status, flags);
}

bool replace_is_stream(const char *path)
{
	static const char *const descriptors[] = { "/dev/std", "/dev/fd/", "/proc/self/fd/" };
	struct stat status;

	if (replace_stat(AT_FDCWD, path, &status, 0))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
		if (strncmp(path, descriptors[i], strlen(descriptors[i])) == 0)
			return true;
	}
	return !S_ISREG(status.st_mode);
}

int replace_descriptor(const char *path)
{
	static const char directory[] = "/dev/fd/";
	uint64_t number;

	if (strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	return strncmp(path, directory, sizeof(directory) - 1) == 0 &&
			       parse_count(path + sizeof(directory) - 1, &number) &&
			       number <= INT_MAX ?
		       (int)number :
		       -1;
}

bool replace_allows_size(uint64_t size)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

	sys_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	return size <= limit.rlim_cur;
}

/* Returns the first failure. A network file system may not report a full disk until close(). */
static int replace_close(int file, int result)
{
	const int closing = (int)sys_call(SYS_close, file);

	return result ? result : closing;
}

static int replace_append(const char *path, const char *bytes, size_t size)
{
	const int file = io_open(path, O_WRONLY | O_APPEND | O_NOCTTY);

	return file < 0 ? file : replace_close(file, io_write_all(file, bytes, size));
}

/* Gives @file the @old one's mode. Fails if the owners differ: many filters kill on fchown(). */
static int replace_copy_mode(int file, const struct stat *old)
{
	struct stat status;
	const int result = replace_stat(file, "", &status, AT_EMPTY_PATH);

	if (result || status.st_uid != old->st_uid || status.st_gid != old->st_gid)
		return result ? result : -EPERM;
	return (int)sys_call(SYS_fchmod, file, old->st_mode & ACCESSPERMS);
}

/* @old is NULL if there is no such file yet. */
static int replace_by_renaming(const char *path, const struct stat *old, const char *bytes,
			       size_t size)
{
	const char *slash = strrchr(path, '/');
	char temporary[PATH_MAX];
	int file, result;

	if (LIBC(snprintf)(temporary, sizeof(temporary), "%.*s.fallow-%ld-%" PRIx64,
			   slash ? (int)(slash + 1 - path) : 0, path, sys_call(SYS_gettid),
			   clock_now()) >= PATH_MAX)
		return -ENAMETOOLONG;
	file = (int)sys_call(SYS_openat, AT_FDCWD, temporary,
			     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			     old ? old->st_mode & ACCESSPERMS : DEFFILEMODE);
	if (file < 0)
		return file;
	result = old ? replace_copy_mode(file, old) : 0;
	result = replace_close(file, result ? result : io_write_all(file, bytes, size));
	if (!result)
		result = (int)sys_call(SYS_renameat, AT_FDCWD, temporary, AT_FDCWD, path);
	if (result)
		sys_call(SYS_unlinkat, AT_FDCWD, temporary, 0);
	return result;
}

static int replace_write_at(int file, size_t offset, const char *bytes, size_t size)
{
	const long result = sys_call(SYS_lseek, file, offset, SEEK_SET);

	return result < 0 ? (int)result : io_write_all(file, bytes, size);
}

/* Writes the part past the old end first, so that a full disk leaves the old bytes intact. */
static int replace_in_place(const char *path, const char *bytes, size_t size)
{
	const int file = io_open(path, O_WRONLY | O_CREAT | O_NOCTTY);
	long old_size, truncation;
	size_t shared;
	int result;

	if (file < 0)
		return file;
	old_size = sys_call(SYS_lseek, file, 0L, SEEK_END);
	if (old_size < 0)
		return replace_close(file, (int)old_size);
	shared = size_min((size_t)old_size, size);
	result = replace_write_at(file, shared, bytes + shared, size - shared);
	if (!result)
		result = replace_write_at(file, 0, bytes, shared);
	truncation = sys_call(SYS_ftruncate, file, result ? (size_t)old_size : size);
	return replace_close(file, result ? result : (int)truncation);
}

/* Whether renaming failed because of the directory, the old file's owner, or a mount point. */
static bool replace_was_refused(int result)
{
	return result == -EACCES || result == -EPERM || result == -EROFS || result == -EBUSY ||
	       result == -ENAMETOOLONG;
}

int fallow_replace_file(const char *path, const char *bytes, size_t size)
{
	struct stat old;
	bool exists;
	int result;

	if (replace_is_stream(path))
		return replace_append(path, bytes, size);
	if (!replace_allows_size(size))
		return -EFBIG;
	exists = !replace_stat(AT_FDCWD, path, &old, AT_SYMLINK_NOFOLLOW);
	/* A new file would break a link, or bypass the old file's read-only mode. */
	if (exists && (S_ISLNK(old.st_mode) || old.st_nlink > 1 || !(old.st_mode & S_IWUSR)))
		return replace_in_place(path, bytes, size);
	result = replace_by_renaming(path, exists ? &old : NULL, bytes, size);
	return exists && replace_was_refused(result) ? replace_in_place(path, bytes, size) : result;
}
