/* SPDX-License-Identifier: MIT */
/* Tells Fallow's file descriptors from whatever the host has put in their place. */
#include "base/kernel/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/kernel/sys.h"
#include "base/threads/atomic.h"

/* An odd offset, which no reader of a pagemap reaches, and one that any file system allows. */
#define BRAND_FIRST 0x5fa11001L
#define BRAND_COUNT (1U << 24)

int descriptor_raise(int number)
{
	const int raised = (int)sys_call(SYS_fcntl, number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	sys_close(number);
	return raised;
}

int descriptor_adopt(struct descriptor *descriptor, int number)
{
	struct stat status;

	*descriptor = (struct descriptor){ .number = -1 };
	if (number < 0)
		return number;
	descriptor->number = descriptor_raise(number);
	if (descriptor->number < 0 || sys_call(SYS_fstat, descriptor->number, &status))
		return -EMFILE;
	descriptor->device = status.st_dev;
	descriptor->inode = status.st_ino;
	return 0;
}

int descriptor_brand(struct descriptor *descriptor)
{
	static _Atomic unsigned int serial;
	const long offset =
		sys_call(SYS_lseek, descriptor->number,
			 BRAND_FIRST + 2 * (relaxed_add(&serial, 1) % BRAND_COUNT), SEEK_SET);

	if (offset < 0)
		return (int)offset;
	descriptor->offset = offset;
	return 0;
}

bool descriptor_is_intact(const struct descriptor *descriptor)
{
	struct stat status;

	return descriptor->inode && !sys_call(SYS_fstat, descriptor->number, &status) &&
	       status.st_dev == descriptor->device && status.st_ino == descriptor->inode &&
	       (!descriptor->offset ||
		sys_call(SYS_lseek, descriptor->number, 0, SEEK_CUR) == descriptor->offset);
}

void descriptor_close(struct descriptor *descriptor)
{
	if (descriptor_is_intact(descriptor))
		sys_close(descriptor->number);
	*descriptor = (struct descriptor){ 0 };
}
