/* SPDX-License-Identifier: MIT */
/* Keeps and expands the names of files. Nothing here allocates. */
#include "base/files/filename.h"

#include <stdio.h>
#include <string.h>

#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/text/parse.h"

bool filename_set(struct filename *filename, const char *name)
{
	struct span room = { .size = 2 * PATH_MAX };
	const size_t length = parse_trim(&name);

	if (length >= PATH_MAX || sys_map(&room, SYS_PLACE_ANYWHERE))
		return false;
	if (name[0] != '/' && sys_call(SYS_getcwd, room.start, PATH_MAX - 1) > 0)
		room.start[strlen(room.start)] = '/';
	memcpy(room.start + strlen(room.start) + 1, name, length);
	filename->text = room.start;
	return true;
}

/* Returns the new length, which is PATH_MAX if the path has had to be cut short. */
static size_t filename_append(char path[PATH_MAX], size_t length, const char *text, size_t size)
{
	if (length + size >= PATH_MAX)
		return PATH_MAX;
	*(char *)mempcpy(path + length, text, size) = '\0';
	return length + size;
}

int fallow_filename_expand_for(pid_t pid, const struct filename *filename,
			       enum filename_owner owner, char path[PATH_MAX])
{
	const size_t start = strlen(filename->text);
	bool needs_id = owner == FILENAME_BORROWED;
	char suffix[sizeof(".2147483647")];
	const size_t suffix_size = (size_t)LIBC(snprintf)(suffix, sizeof(suffix), ".%d", (int)pid);
	size_t length;

	path[0] = '\0';
	length = filename_append(path, 0, filename->text, start);
	for (const char *next = filename->text + start + 1; *next; next++) {
		const bool is_id = next[0] == '%' && next[1] == 'p';

		length = is_id ? filename_append(path, length, suffix + 1, suffix_size - 1) :
				 filename_append(path, length, next, 1);
		needs_id &= !is_id;
		next += is_id || (next[0] == '%' && next[1] == '%');
	}
	if (needs_id)
		length = filename_append(path, length, suffix, suffix_size);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int filename_expand(const struct filename *filename, enum filename_owner owner, char path[PATH_MAX])
{
	return fallow_filename_expand_for((pid_t)sys_call(SYS_getpid), filename, owner, path);
}
