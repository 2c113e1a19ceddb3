/* SPDX-License-Identifier: MIT */
/* Writes the statistics to the file that FALLOW_STATS names, as JSON, when the process exits. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include <fallow/numa.h>
#include <fallow/stats.h>
#include <fallow/version.h>

#include "base/message.h"
#include "base/settings.h"
#include "base/space.h"
#include "base/sys.h"

#define FIGURE(name)                                       \
	{                                                  \
#name, offsetof(struct fallow_stats, name) \
	}

static const struct figure {
	const char name[24];
	size_t offset;
} figures[] = {
	FIGURE(live_bytes),
	FIGURE(used_bytes),
	FIGURE(peak_used_bytes),
	FIGURE(idle_bytes),
	FIGURE(reserved_bytes),
	FIGURE(fresh_bytes),
	FIGURE(returned_bytes),
	FIGURE(remapped_bytes),
	FIGURE(pager_moved_bytes),
	FIGURE(pager_copied_bytes),
	FIGURE(pager_populated_bytes),
	FIGURE(pager_faults),
	FIGURE(pager_sparse_blocks),
	FIGURE(pager_yields),
};

/* Expands %p to the process's id and %% to a percent sign. */
static int report_expand_path(char path[PATH_MAX])
{
	size_t length = (size_t)snprintf(path, PATH_MAX, "%s", settings.stats_directory);

	for (const char *next = settings.stats_path; *next && length < PATH_MAX; next++) {
		char *end = path + length;

		if (next[0] == '%' && next[1] == 'p')
			length += (size_t)snprintf(end, PATH_MAX - length, "%d", getpid());
		else
			length += (size_t)snprintf(end, PATH_MAX - length, "%c", *next);
		if (next[0] == '%' && (next[1] == 'p' || next[1] == '%'))
			next++;
	}
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int report_write_nodes(int descriptor)
{
	const char *before = ",\n  \"used_bytes_by_node\": {";
	const char end[] = "\n  }\n}\n";
	int error = 0;

	for (int node = -1; !error && (node = fallow_numa_next_node(node)) >= 0; before = ",") {
		char text[KIB];
		char *next = text + snprintf(text, sizeof(text), "%s\n    \"%d\": {", before, node);

		space_for_each(space)
			next += snprintf(next, (size_t)(text + sizeof(text) - next),
					 "\"%s\": %zu%s", fallow_space_name(space),
					 fallow_numa_used_bytes(space, node),
					 space + 1 == SPACE_COUNT ? "}" : ", ");
		error = sys_write_all(descriptor, text, (size_t)(next - text));
	}
	return error ? error : sys_write_all(descriptor, end, sizeof(end) - 1);
}

/* The reasons are Fallow's own phrases: short, and with nothing in them to escape. */
static int report_write(int descriptor)
{
	struct fallow_stats stats = { .size = sizeof(stats) };
	char text[2 * KIB];
	char *next = text;
	int error;

	fallow_stats_read(&stats);
	next += snprintf(next, sizeof(text),
			 "{\n  \"version\": \"%s\",\n  \"pid\": %d,\n"
			 "  \"pager_mode\": \"%s\",\n  \"pager_reason\": \"%s\"",
			 FALLOW_VERSION, getpid(), fallow_pager_mode_name(stats.pager_mode),
			 stats.pager_reason);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		next += snprintf(next, (size_t)(text + sizeof(text) - next),
				 ",\n  \"%s\": %" PRIu64, figures[i].name,
				 *(uint64_t *)((char *)&stats + figures[i].offset));
	error = sys_write_all(descriptor, text, (size_t)(next - text));
	return error ? error : report_write_nodes(descriptor);
}

static NOINLINE void report_save(void)
{
	char path[PATH_MAX];
	int result = report_expand_path(path);

	if (!result)
		result = sys_open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY);
	if (result >= 0) {
		int descriptor = result;

		result = report_write(descriptor);
		sys_close(descriptor);
	}
	if (result)
		message_warn("cannot write FALLOW_STATS to %.300s: %s", path,
			     message_error(result));
}

__attribute__((destructor(101))) static void report_at_exit(void)
{
	if (settings.stats_path)
		report_save();
}
