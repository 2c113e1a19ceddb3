/* SPDX-License-Identifier: MIT */
/* Tells Fallow's file descriptors from whatever the host has put in their place. */
#include "base/files/guarded-fd.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files/io.h"
#include "base/kernel/sys.h"
#include "base/threads/atomic.h"

/* An odd offset, which no reader of a pagemap reaches, and one that any file system allows. */
#define BRAND_FIRST 0x5fa11001L
#define BRAND_COUNT (1U << 24)

int guarded_fd_raise(int number)
{
	const int raised = (int)sys_call(SYS_fcntl, number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	io_close(number);
	return raised;
}

int guarded_fd_adopt(struct guarded_fd *fd, int number)
{
	struct stat status;

	*fd = (struct guarded_fd){ .number = -1 };
	if (number < 0)
		return number;
	fd->number = guarded_fd_raise(number);
	if (fd->number < 0 || sys_call(SYS_fstat, fd->number, &status))
		return -EMFILE;
	fd->device = status.st_dev;
	fd->inode = status.st_ino;
	return 0;
}

int guarded_fd_brand(struct guarded_fd *fd)
{
	static _Atomic unsigned int serial;
	const long offset =
		sys_call(SYS_lseek, fd->number,
			 BRAND_FIRST + 2 * (relaxed_add(&serial, 1) % BRAND_COUNT), SEEK_SET);

	if (offset < 0)
		return (int)offset;
	fd->offset = offset;
	return 0;
}

bool guarded_fd_is_intact(const struct guarded_fd *fd)
{
	struct stat status;

	return fd->inode && !sys_call(SYS_fstat, fd->number, &status) &&
	       status.st_dev == fd->device && status.st_ino == fd->inode &&
	       (!fd->offset || sys_call(SYS_lseek, fd->number, 0, SEEK_CUR) == fd->offset);
}

void guarded_fd_close(struct guarded_fd *fd)
{
	if (guarded_fd_is_intact(fd))
		io_close(fd->number);
	*fd = (struct guarded_fd){ 0 };
}
