/* SPDX-License-Identifier: MIT */
/* Parses a line of /proc/PID/maps, and finds the file that it names. */
#include "dump/mapped-file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files/io.h"

/* START-END RIGHTS OFFSET DEVICE INODE PATH */
bool mapped_file_parse(struct mapped_file *file, char *line)
{
	char *const start = (char *)strtoul(line, &line, 16);

	if (*line != '-')
		return false;
	file->span = span_between(start, (char *)strtoul(line + 1, &line, 16));
	if (strnlen(line, 5) < 5 || line[1] != 'r' || line[4] != 'p')
		return false;
	file->is_writable = line[2] == 'w';
	file->offset = strtoull(line + 5, &line, 16);
	line += strspn(line, " ");
	file->inode = strtoull(line + strcspn(line, " "), &line, 10);
	line[strcspn(line, "\n")] = '\0';
	file->path = line + strspn(line, " ");
	return file->path[0] == '/';
}

/* The process may have put anything at @path, so this looks before it opens. */
static int mapped_file_open_at(const struct mapped_file *file, const char *path)
{
	const int handle = io_open(path, O_PATH);
	struct stat status;
	int result = -ESTALE;
	char name[40];

	if (handle < 0)
		return handle;
	(void)snprintf(name, sizeof(name), "/proc/thread-self/fd/%d", handle);
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_ino == file->inode)
		result = io_open(name, O_RDONLY | O_NONBLOCK);
	io_close(handle);
	return result;
}

/* The path is from the process's own root if it is in a container, and from ours if it only did a chroot. */
int mapped_file_open(const struct mapped_file *file, pid_t thread)
{
	char inside[PATH_MAX];
	int fd;

	if (file->is_writable)
		return -ESTALE;
	(void)snprintf(inside, sizeof(inside), "/proc/%d/root%s", (int)thread, file->path);
	fd = mapped_file_open_at(file, inside);
	return fd >= 0 ? fd : mapped_file_open_at(file, file->path);
}
