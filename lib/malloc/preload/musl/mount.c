/* SPDX-License-Identifier: MIT */
/*
 * musl keeps mount() and umount() in one member of its archive. A static program that took the first
 * from there would get the second too, in place of its wrapper.
 */
#include <sys/mount.h>

#include "preload/wrapper.h"

EXPORT_WEAK int mount(const char *source, const char *path, const char *type, unsigned long flags,
		      const void *data)
{
	return (int)sys_to_errno(sys_call(SYS_mount, source, path, type, flags, data));
}
