/* SPDX-License-Identifier: MIT */
/* Keeps and expands the names of files. Nothing here allocates. */
#include "base/filename.h"

#include <stdio.h>
#include <string.h>

#include "base/sys.h"

bool filename_set(struct filename *filename, const char *name)
{
	struct span room = { .size = 2 * PATH_MAX };

	if (strlen(name) >= PATH_MAX || sys_map(&room, SYS_PLACE_ANYWHERE))
		return false;
	if (name[0] != '/' && sys_call(SYS_getcwd, room.start, PATH_MAX - 1) > 0)
		room.start[strlen(room.start)] = '/';
	memcpy(room.start + strlen(room.start) + 1, name, strlen(name) + 1);
	filename->text = room.start;
	return true;
}

int filename_expand(const struct filename *filename, enum filename_owner owner, char path[PATH_MAX])
{
	size_t length = (size_t)snprintf(path, PATH_MAX, "%s", filename->text);
	bool needs_id = owner == FILENAME_BORROWED;

	for (const char *next = filename->text + length + 1; *next && length < PATH_MAX; next++) {
		const bool is_id = next[0] == '%' && next[1] == 'p';

		if (is_id)
			length +=
				(size_t)snprintf(path + length, PATH_MAX - length, "%d", getpid());
		else
			length += (size_t)snprintf(path + length, PATH_MAX - length, "%c", *next);
		needs_id &= !is_id;
		next += is_id || (next[0] == '%' && next[1] == '%');
	}
	if (needs_id && length < PATH_MAX)
		length += (size_t)snprintf(path + length, PATH_MAX - length, ".%d", getpid());
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}
