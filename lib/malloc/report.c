/* SPDX-License-Identifier: MIT */
/* Writes the statistics to the file that FALLOW_STATS names, as JSON, when the process exits. */
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include <fallow/numa.h>
#include <fallow/stats.h>
#include <fallow/version.h>

#include "base/files/replace.h"
#include "base/kernel/dispose.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/space.h"
#include "base/text/figures.h"

#define FIGURES_TEXT_MAX (4 * KIB)
#define NODE_TEXT_MAX KIB

struct report {
	struct span room;
	size_t length;
};

__attribute__((format(printf, 2, 3))) static void report_add(struct report *report,
							     const char *format, ...)
{
	const size_t left = report->room.size - report->length;
	va_list values;
	int length;

	va_start(values, format);
	length = LIBC(vsnprintf)(report->room.start + report->length, left, format, values);
	va_end(values);
	report->length += size_min((size_t)length, left);
}

static void report_add_nodes(struct report *report)
{
	const char *before = ",\n  \"used_bytes_by_node\": {";

	for (int node = -1; (node = fallow_numa_next_node(node)) >= 0; before = ",") {
		report_add(report, "%s\n    \"%d\": {", before, node);
		space_for_each(space)
			report_add(report, "\"%s\": %zu%s", fallow_space_name(space),
				   fallow_numa_used_bytes(space, node),
				   space + 1 == SPACE_COUNT ? "}" : ", ");
	}
	report_add(report, "\n  }\n}\n");
}

/* The pager's reason is one of Fallow's own phrases, so it is short and needs no escaping. */
static void report_add_figures(struct report *report)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	fallow_stats_read(&stats);
	report_add(report,
		   "{\n  \"version\": \"%s\",\n  \"pid\": %ld,\n"
		   "  \"pager_mode\": \"%s\",\n  \"pager_reason\": \"%s\"",
		   FALLOW_VERSION, sys_call(SYS_getpid), fallow_pager_mode_name(stats.pager_mode),
		   stats.pager_reason);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		report_add(report, ",\n  \"%s\": %" PRIu64, figures[i].name,
			   figure_read(&figures[i], &stats));
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++)
		report_add(report, "%s%" PRIu64 "%s", i ? ", " : ",\n  \"pause_counts\": [",
			   stats.pause_counts[i], i == FALLOW_PAUSE_BUCKETS - 1 ? "]" : "");
}

static int report_write(const char *path)
{
	struct report report = { .room.size = FIGURES_TEXT_MAX };
	int result;

	for (int node = -1; (node = fallow_numa_next_node(node)) >= 0;)
		report.room.size += NODE_TEXT_MAX;
	result = sys_map(&report.room, SYS_PLACE_ANYWHERE);
	if (result)
		return result;
	report_add_figures(&report);
	report_add_nodes(&report);
	result = fallow_replace_file(path, report.room.start, report.length);
	dispose(report.room);
	return result;
}

static NOINLINE void report_save(void)
{
	/* The exiting thread's stack may be small. */
	static char path[PATH_MAX];
	int result = filename_expand(&settings.stats, FILENAME_OWNED, path);

	if (!result)
		result = report_write(path);
	if (result)
		message_warn("cannot write FALLOW_STATS to %.300s: %s", path,
			     message_error(result));
}

__attribute__((destructor(101))) static void report_at_exit(void)
{
	if (!settings.stats.text)
		return;
	if (seccomp_has_tightened())
		message_warn("FALLOW_STATS is not written: a seccomp filter has arrived");
	else
		report_save();
}
