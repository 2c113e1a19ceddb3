/* SPDX-License-Identifier: MIT */
/* The GNU C library's calls for trimming and inspecting malloc, answered for Fallow's heap. */
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#include <fallow/fallow.h>

#include "malloc/census.h"
#include "malloc/preload/export.h"
#include "malloc/preload/options.h"

EXPORT int malloc_trim(size_t pad)
{
	(void)pad;
	return fallow_trim() != 0;
}

static struct fallow_stats inspect_stats(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	fallow_stats_read(&stats);
	return stats;
}

static size_t inspect_held(const struct fallow_stats *stats)
{
	return size_max(stats->used_bytes + stats->idle_bytes, stats->live_bytes);
}

/* Every block counts as in the arena, and a thread cache as a fast bin. */
static struct mallinfo2 inspect_summary(const struct census *census,
					const struct fallow_stats *stats)
{
	struct mallinfo2 info = {
		.arena = inspect_held(stats),
		.uordblks = stats->live_bytes,
		.fordblks = inspect_held(stats) - stats->live_bytes,
		.keepcost = stats->idle_bytes,
	};

	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		const size_t cached = census->classes[class].cached;

		info.ordblks += census->classes[class].in_slabs;
		if (class_size(class) > options_fast_max) {
			info.ordblks += cached;
			continue;
		}
		info.smblks += cached;
		info.fsmblks += cached * class_size(class);
	}
	return info;
}

EXPORT struct mallinfo2 mallinfo2(void)
{
	struct fallow_stats stats = inspect_stats();
	struct census census;

	fallow_census_take(&census);
	return inspect_summary(&census, &stats);
}

static int inspect_narrow(size_t figure)
{
	return (int)size_min(figure, INT_MAX);
}

EXPORT struct mallinfo mallinfo(void)
{
	struct mallinfo2 info = mallinfo2();

	return (struct mallinfo){
		.arena = inspect_narrow(info.arena),
		.ordblks = inspect_narrow(info.ordblks),
		.smblks = inspect_narrow(info.smblks),
		.fsmblks = inspect_narrow(info.fsmblks),
		.uordblks = inspect_narrow(info.uordblks),
		.fordblks = inspect_narrow(info.fordblks),
		.keepcost = inspect_narrow(info.keepcost),
	};
}

EXPORT void malloc_stats(void)
{
	struct fallow_stats stats = inspect_stats();

	(void)fprintf(stderr,
		      "Fallow %s, pager %s (%s)\n"
		      "system bytes     = %10zu\n"
		      "in use bytes     = %10zu\n"
		      "returned bytes   = %10zu\n",
		      fallow_version(), fallow_pager_mode_name(stats.pager_mode),
		      stats.pager_reason, inspect_held(&stats), (size_t)stats.live_bytes,
		      (size_t)stats.returned_bytes);
}

static void inspect_print_totals(FILE *stream, const struct mallinfo2 *info,
				 const struct fallow_stats *stats)
{
	(void)fprintf(stream,
		      "<total type=\"fast\" count=\"%zu\" size=\"%zu\"/>\n"
		      "<total type=\"rest\" count=\"%zu\" size=\"%zu\"/>\n"
		      "<system type=\"current\" size=\"%zu\"/>\n"
		      "<system type=\"max\" size=\"%zu\"/>\n"
		      "<aspace type=\"total\" size=\"%zu\"/>\n",
		      info->smblks, info->fsmblks, info->ordblks,
		      size_excess(info->fordblks, info->fsmblks), info->arena,
		      size_max(stats->peak_used_bytes, info->arena), (size_t)stats->reserved_bytes);
}

EXPORT int malloc_info(int options, FILE *stream)
{
	struct fallow_stats stats = inspect_stats();
	struct census census;
	struct mallinfo2 info;

	/* The C library returns this number, whatever its manual says of -1 and errno. */
	if (options)
		return EINVAL;
	fallow_census_take(&census);
	info = inspect_summary(&census, &stats);
	(void)fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n", stream);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		size_t count = census.classes[class].cached + census.classes[class].in_slabs;
		size_t from = class == CLASS_FIRST ? 0 : class_size(class - 1) + 1;

		if (count)
			(void)fprintf(
				stream,
				"  <size from=\"%zu\" to=\"%zu\" total=\"%zu\" count=\"%zu\"/>\n",
				from, class_size(class), count * class_size(class), count);
	}
	(void)fputs("</sizes>\n", stream);
	inspect_print_totals(stream, &info, &stats);
	(void)fputs("</heap>\n", stream);
	inspect_print_totals(stream, &info, &stats);
	(void)fputs("</malloc>\n", stream);
	return 0;
}

EXPORT_ALIAS("__libc_mallinfo", mallinfo);
