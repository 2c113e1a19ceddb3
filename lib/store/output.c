/* SPDX-License-Identifier: MIT */
/* The new file has no name while it is written, if possible, so that a kill leaves nothing. */
#include "store/output.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files/guarded-fd.h"
#include "base/files/io.h"
#include "base/kernel/clock.h"
#include "base/kernel/dispose.h"
#include "base/kernel/inject.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "store/ring.h"

#define BUFFER_SIZE MIB
#define LINKS_MAX 40
#define FD_DIRECTORY "/proc/thread-self/fd"

static void output_choose_temporary(struct output *output)
{
	(void)snprintf(output->temporary, sizeof(output->temporary), ".fallow-%d-%lx",
		       (int)gettid(), clock_now());
}

/* Opens the directory of @output->path, relative to the one that is open already, if any. */
static int output_enter_directory(struct output *output)
{
	char *slash = strrchr(output->path, '/');
	const char *directory = !slash ? "." : slash == output->path ? "/" : output->path;
	const int from = output->directory;

	output->name = slash ? slash + 1 : output->path;
	if (slash)
		*slash = '\0';
	output->directory = (int)sys_call(SYS_openat, from < 0 ? AT_FDCWD : from, directory,
					  O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	io_close(from);
	if (output->directory < 0)
		return output->directory;
	return output->name[0] ? 0 : -EISDIR;
}

/* Follows symbolic links, so that they lead to the new file. realpath() would refuse a dangling one. */
static int output_open_directory(struct output *output, const char *path)
{
	output->path = strdup(path);
	for (size_t links = 0; output->path && links <= LINKS_MAX; links++) {
		const int result = output_enter_directory(output);
		const ssize_t length = result ? -1 :
						readlinkat(output->directory, output->name,
							   output->buffered.start, PATH_MAX);

		if (length < 0)
			return result;
		free(output->path);
		output->path = strndup(output->buffered.start, (size_t)length);
	}
	return output->path ? -ELOOP : -ENOMEM;
}

static int output_create(struct output *output)
{
	struct stat old;
	const bool exists = !fstatat(output->directory, output->name, &old, 0);
	const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
	int file = inject_failure(INJECT_TMPFILE);

	if (exists && !S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? -EISDIR : -EOPNOTSUPP;
	if (!file)
		file = access(FD_DIRECTORY, X_OK) ?
			       -ENOENT :
			       (int)sys_call(SYS_openat, output->directory, ".",
					     O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file < 0) {
		output_choose_temporary(output);
		file = (int)sys_call(SYS_openat, output->directory, output->temporary,
				     O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	}
	if (file < 0) {
		output->temporary[0] = '\0';
		return file;
	}
	/* Only root may change a file's owner. fchmod() restores what the umask took away. */
	if (exists && sys_call(SYS_fchown, file, old.st_uid, old.st_gid))
		sys_call(SYS_fchown, file, -1, old.st_gid);
	if (exists)
		sys_call(SYS_fchmod, file, mode);
	return guarded_fd_raise(file);
}

int output_open(struct output *output, const char *path, size_t reserved)
{
	struct span buffer = { .size = BUFFER_SIZE };
	int result;

	*output = (struct output){ .file = -1, .directory = -1, .size = reserved };
	/* Not from malloc, since a heap is dumped just as FALLOW_LIMIT may have been reached. */
	result = sys_map(&buffer, SYS_PLACE_ANYWHERE);
	if (result)
		return result;
	output->buffered.start = buffer.start;
	result = output_open_directory(output, path);
	if (!result)
		result = output_create(output);
	if (result < 0)
		return result;
	output->file = result;
	return 0;
}

static int output_write(const struct output *output, struct span bytes, uint64_t offset)
{
	struct transfer write = {
		.bytes = bytes, .offset = offset, .is_write = true, .state = TRANSFER_DEFERRED
	};

	return ring_finish(&(struct ring){ .file = output->file }, &write);
}

static int output_flush(struct output *output)
{
	const struct span bytes = output->buffered;

	output->buffered.size = 0;
	return output_write(output, bytes, output->size - bytes.size);
}

int output_append(struct output *output, const void *bytes, size_t size)
{
	struct span *buffered = &output->buffered;
	int result = 0;

	ASSERT(output->file >= 0 && !output->is_in_place);
	while (size && !result) {
		const size_t part = size_min(size, BUFFER_SIZE - buffered->size);

		memcpy(span_end(*buffered), bytes, part);
		buffered->size += part;
		output->size += part;
		bytes = (const char *)bytes + part;
		size -= part;
		if (buffered->size == BUFFER_SIZE)
			result = output_flush(output);
	}
	return result;
}

/* linkat() cannot replace a file, so an unnamed file also gets a temporary name first. */
static int output_link(struct output *output)
{
	char own[sizeof(FD_DIRECTORY) + 16];
	int result;

	if (output->temporary[0])
		return 0;
	output_choose_temporary(output);
	(void)snprintf(own, sizeof(own), FD_DIRECTORY "/%d", output->file);
	result = (int)sys_call(SYS_linkat, AT_FDCWD, own, output->directory, output->temporary,
			       AT_SYMLINK_FOLLOW);
	if (result)
		output->temporary[0] = '\0';
	return result;
}

static int output_sync(int file)
{
	return inject_failure(INJECT_FSYNC) ?: (int)sys_call(SYS_fsync, file);
}

int output_commit(struct output *output, struct span head)
{
	int result = output_flush(output);

	if (result || (result = output_write(output, head, 0)) ||
	    (result = output_sync(output->file)) || (result = output_link(output)))
		return result;
	if (output->is_wanted && !output->is_wanted(output->data))
		return -ECANCELED;
	if (renameat(output->directory, output->temporary, output->directory, output->name))
		return -errno;
	output->temporary[0] = '\0';
	output->is_in_place = true;
	/* Some file systems cannot sync a directory. */
	result = output_sync(output->directory);
	return result == -EINVAL ? 0 : result;
}

void output_close(struct output *output)
{
	if (output->temporary[0])
		sys_call(SYS_unlinkat, output->directory, output->temporary, 0);
	io_close(output->file);
	io_close(output->directory);
	if (output->buffered.start)
		dispose((struct span){ output->buffered.start, BUFFER_SIZE });
	free(output->path);
}
