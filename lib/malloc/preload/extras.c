/* SPDX-License-Identifier: MIT */
/* The GNU C library's calls for tuning, trimming and inspecting malloc, answered for Fallow's heap. */
#include <errno.h>
#include <fallow/fallow.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader/libc.h"
#include "malloc/census.h"
#include "malloc/preload/export.h"
#include "malloc/tune.h"

#define FAST_MAX_LIMIT (20 * sizeof(size_t))

/*
 * The variables from which the C library takes mallopt()'s parameters. Those for arenas are left out:
 * they curb a waste that Fallow's arenas do not have.
 */
static const struct {
	int parameter;
	char variable[24];
	char tunable[32];
} options[] = {
	{ M_TRIM_THRESHOLD, "MALLOC_TRIM_THRESHOLD_", "glibc.malloc.trim_threshold=" },
	{ M_TOP_PAD, "MALLOC_TOP_PAD_", "glibc.malloc.top_pad=" },
	{ M_MMAP_THRESHOLD, "MALLOC_MMAP_THRESHOLD_", "glibc.malloc.mmap_threshold=" },
	{ M_MMAP_MAX, "MALLOC_MMAP_MAX_", "glibc.malloc.mmap_max=" },
	{ M_PERTURB, "MALLOC_PERTURB_", "glibc.malloc.perturb=" },
};

/* The largest block that mallinfo() may report as in a fast bin. */
static _Atomic size_t fast_max = SIZE_MAX;

/* The value of the last entry of @list that starts with @key, or else @fallback. */
static const char *extras_find_tunable(const char *list, const char *key, const char *fallback)
{
	for (; list; list = strchr(list, ':')) {
		list += *list == ':';
		if (!strncmp(list, key, strlen(key)))
			fallback = list + strlen(key);
	}
	return fallback;
}

static void extras_apply_text(int parameter, const char *text)
{
	const int saved_errno = errno;
	char *end;
	const unsigned long value = LIBC(strtoul)(text, &end, 0);

	errno = saved_errno;
	if (end != text)
		fallow_tune(parameter, (long)value);
}

/* Another library's constructor may call mallopt() before this one runs, and has the last word. */
__attribute__((constructor)) static void extras_read_environment(void)
{
	static atomic_flag done = ATOMIC_FLAG_INIT;
	const char *tunables;

	if (atomic_flag_test_and_set(&done))
		return;
	tunables = LIBC(secure_getenv)("GLIBC_TUNABLES");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *text = extras_find_tunable(tunables, options[i].tunable,
						       LIBC(secure_getenv)(options[i].variable));

		if (text)
			extras_apply_text(options[i].parameter, text);
	}
}

/*
 * Like glibc, this accepts parameters that have no effect: unknown ones, and M_CHECK_ACTION, since
 * both allocators abort on every misuse that they detect.
 */
EXPORT int mallopt(int parameter, int value)
{
	extras_read_environment();
	if (parameter == M_MXFAST) {
		/* Thread caches correspond to glibc's tcache, which M_MXFAST leaves alone too. */
		if ((size_t)value > FAST_MAX_LIMIT)
			return 0;
		fast_max = (size_t)value;
	}
	fallow_tune(parameter, value);
	return 1;
}

EXPORT_ALIAS("__libc_mallopt", mallopt);

EXPORT int malloc_trim(UNUSED size_t pad)
{
	return fallow_trim() != 0;
}

static struct fallow_stats extras_stats(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	fallow_stats_read(&stats);
	return stats;
}

static size_t extras_held(const struct fallow_stats *stats)
{
	return size_max(stats->used_bytes + stats->idle_bytes, stats->live_bytes);
}

/* Every block counts as in the arena, and a thread cache as a fast bin. */
static struct mallinfo2 extras_summary(const struct census *census,
				       const struct fallow_stats *stats)
{
	struct mallinfo2 info = {
		.arena = extras_held(stats),
		.uordblks = stats->live_bytes,
		.fordblks = extras_held(stats) - stats->live_bytes,
		.keepcost = stats->idle_bytes,
	};

	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		const size_t cached = census->classes[class].cached;

		info.ordblks += census->classes[class].in_slabs;
		if (class_size(class) > fast_max) {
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
	struct fallow_stats stats = extras_stats();
	struct census census;

	fallow_census_take(&census);
	return extras_summary(&census, &stats);
}

static int extras_narrow(size_t figure)
{
	return (int)size_min(figure, INT_MAX);
}

EXPORT struct mallinfo mallinfo(void)
{
	struct mallinfo2 info = mallinfo2();

	return (struct mallinfo){
		.arena = extras_narrow(info.arena),
		.ordblks = extras_narrow(info.ordblks),
		.smblks = extras_narrow(info.smblks),
		.fsmblks = extras_narrow(info.fsmblks),
		.uordblks = extras_narrow(info.uordblks),
		.fordblks = extras_narrow(info.fordblks),
		.keepcost = extras_narrow(info.keepcost),
	};
}

EXPORT void malloc_stats(void)
{
	struct fallow_stats stats = extras_stats();

	(void)fprintf(stderr,
		      "Fallow %s, pager %s (%s)\n"
		      "system bytes     = %10zu\n"
		      "in use bytes     = %10zu\n"
		      "returned bytes   = %10zu\n",
		      fallow_version(), fallow_pager_mode_name(stats.pager_mode),
		      stats.pager_reason, extras_held(&stats), (size_t)stats.live_bytes,
		      (size_t)stats.returned_bytes);
}

static void extras_print_totals(FILE *stream, const struct mallinfo2 *info,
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

EXPORT int malloc_info(int flags, FILE *stream)
{
	struct fallow_stats stats = extras_stats();
	struct census census;
	struct mallinfo2 info;

	/* The C library returns this number, whatever its manual says of -1 and errno. */
	if (flags)
		return EINVAL;
	fallow_census_take(&census);
	info = extras_summary(&census, &stats);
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
	extras_print_totals(stream, &info, &stats);
	(void)fputs("</heap>\n", stream);
	extras_print_totals(stream, &info, &stats);
	(void)fputs("</malloc>\n", stream);
	return 0;
}

EXPORT_ALIAS("__libc_mallinfo", mallinfo);
