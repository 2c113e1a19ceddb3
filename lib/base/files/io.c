/* SPDX-License-Identifier: MIT */
/* Opens, reads and writes files by raw system calls. */
#include "base/files/io.h"

#include <fcntl.h>

#include "base/threads/role.h"

int io_open(const char *path, int flags)
{
	if (role_current == ROLE_BESIDE_HOST)
		return -EMFILE;
	return (int)sys_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

void io_close(int fd)
{
	if (fd >= 0)
		sys_call(SYS_close, fd);
}

int io_write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		long written = sys_call(SYS_write, fd, bytes, size);

		if (written == -EINTR)
			continue;
		if (written < 0)
			return (int)written;
		bytes += written;
		size -= (size_t)written;
	}
	return 0;
}

int io_read_text(const char *path, char *text, size_t capacity)
{
	int fd = io_open(path, O_RDONLY);
	size_t length = 0;
	long got;

	if (fd < 0)
		return fd;
	do {
		got = sys_call(SYS_read, fd, text + length, capacity - 1 - length);
		length += got > 0 ? (size_t)got : 0;
	} while (got > 0 && length < capacity - 1);
	io_close(fd);
	text[length] = '\0';
	return got < 0 ? (int)got : 0;
}
