/* SPDX-License-Identifier: MIT */
/* Finds perf maps as the process that wrote them sees the file system, and reads their lines. */
#include "dump/perf-map.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files/io.h"
#include "base/kernel/proc.h"

/* Enough for the lines of a status file that are needed, unless the user has hundreds of groups. */
#define STATUS_MAX (8 * KIB)

/* The last number on @key's line, or 0. */
static long perf_map_field(const char *status, const char *key)
{
	const char *at = proc_find_line(status, key);
	long number = 0;

	for (char *end; at && *at == '\t'; at = end)
		number = strtol(at, &end, 10);
	return number;
}

/* Anybody may put anything in /tmp, so it must be a plain file of the process's user's, or root's. */
static FILE *perf_map_open(long thread, const char *status)
{
	struct stat found;
	FILE *file = NULL;
	char path[64];
	int fd;

	(void)snprintf(path, sizeof(path), "/proc/%ld/root/tmp/perf-%ld.map", thread,
		       perf_map_field(status, "NStgid:"));
	fd = io_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && !fstat(fd, &found) && S_ISREG(found.st_mode) &&
	    (!found.st_uid || found.st_uid == perf_map_field(status, "Uid:")))
		file = fdopen(fd, "r");
	if (!file)
		io_close(fd);
	return file;
}

static ino_t perf_map_program(long thread)
{
	struct stat found;
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/%ld/exe", thread);
	return stat(path, &found) ? 0 : found.st_ino;
}

void perf_maps_open(struct perf_maps *maps, const struct process *process)
{
	long thread = process->reader ? process->reader : process->pid;
	const ino_t program = perf_map_program(thread);
	char status[STATUS_MAX], path[32];

	for (size_t i = 0; i < PERF_MAPS_MAX && perf_map_program(thread) == program; i++) {
		(void)snprintf(path, sizeof(path), "/proc/%ld/status", thread);
		if (io_read_text(path, status, sizeof(status)))
			return;
		maps->files[i] = perf_map_open(thread, status);
		thread = perf_map_field(status, "PPid:");
	}
}

void perf_maps_close(struct perf_maps *maps)
{
	for (size_t i = 0; i < PERF_MAPS_MAX; i++) {
		if (maps->files[i])
			(void)fclose(maps->files[i]);
	}
}

void perf_maps_visit(const struct perf_maps *maps,
		     void (*visit)(struct span code, const char *name, void *data), void *data)
{
	size_t capacity = 0;
	char *line = NULL;

	for (size_t i = PERF_MAPS_MAX; i--;) {
		while (maps->files[i] && getline(&line, &capacity, maps->files[i]) > 0) {
			char *rest, *const start = (char *)strtoul(line, &rest, 16);
			const size_t size = strtoul(rest, &rest, 16);

			/* A line with no end is still being written. */
			if (*rest != ' ' || !strchr(rest, '\n'))
				continue;
			rest[strcspn(rest, "\r\n")] = '\0';
			visit((struct span){ start, size }, rest + 1, data);
		}
	}
	free(line);
}
