/* SPDX-License-Identifier: MIT */
/* Writes the statistics to the file that FALLOW_STATS names, as JSON, when the process exits. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include <fallow/numa.h>
#include <fallow/stats.h>
#include <fallow/version.h>

#include "base/figures.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/space.h"
#include "base/sys.h"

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
				 figure_read(&figures[i], &stats));
	error = sys_write_all(descriptor, text, (size_t)(next - text));
	return error ? error : report_write_nodes(descriptor);
}

static NOINLINE void report_save(void)
{
	char path[PATH_MAX];
	int result = filename_expand(&settings.stats, FILENAME_OWNED, path);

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
	if (settings.stats.text)
		report_save();
}
