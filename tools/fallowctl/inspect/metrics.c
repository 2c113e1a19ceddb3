/* SPDX-License-Identifier: MIT */
/* Writes one family of metrics after another, since each family's series must stay together. */
#include "tools/fallowctl/inspect/metrics.h"

#include <stdlib.h>

#include "base/text/figures.h"
#include "base/text/json.h"
#include "tools/fallowctl/cli/text.h"

#define FIGURE_INDEX(offset) \
	(((offset)-offsetof(struct fallow_stats, live_bytes)) / sizeof(uint64_t))
#define HELP(field) [FIGURE_INDEX(offsetof(struct fallow_stats, field))]

static const char *const figure_helps[] = {
	HELP(live_bytes) = "Bytes in malloc's blocks that the program holds.",
	HELP(used_bytes) = "Bytes in regions in use, with the free blocks in them.",
	HELP(peak_used_bytes) = "The most bytes that have been in regions in use.",
	HELP(idle_bytes) = "Bytes in free regions that have not gone back to the kernel.",
	HELP(reserved_bytes) = "Address space mapped for regions.",
	HELP(fresh_bytes) = "Bytes handed out in regions that held no used pages.",
	HELP(returned_bytes) = "Bytes given back to the kernel.",
	HELP(remapped_bytes) = "Bytes that realloc moved without copying.",
	HELP(pager_moved_bytes) = "Bytes that the pager supplied by UFFDIO_MOVE.",
	HELP(pager_copied_bytes) = "Bytes that the pager supplied by UFFDIO_COPY.",
	HELP(pager_populated_bytes) = "Bytes that the pager had the kernel populate.",
	HELP(pager_faults) = "Faults that the userfaultfd handler answered.",
	HELP(pager_sparse_blocks) =
		"Large blocks left to the kernel for not being written in order.",
	HELP(pager_yields) = "Times that the pager stood aside because no core was free.",
	HELP(pager_wasted_bytes) = "Bytes populated ahead of growth that did not come.",
	HELP(pager_fault_ns) = "Time from hearing of faults to having answered them.",
	HELP(pager_longest_fault_ns) = "The longest time taken to answer a fault.",
	HELP(young_collections) = "Young collections of managed heaps.",
	HELP(old_collections) = "Old collections of managed heaps.",
	HELP(full_collections) = "Full collections of managed heaps.",
	HELP(pause_ns) = "Time spent in collections' pauses.",
	HELP(longest_pause_ns) = "The longest pause of a collection.",
	HELP(cold_bytes) = "Memory that is compressed now, at its full size.",
	HELP(cold_stored_bytes) = "Memory that the compressed pages take.",
	HELP(cold_file_bytes) = "Bytes that the compressed pages take in FALLOW_COLD_DIR.",
	HELP(cold_probed_bytes) = "Bytes taken away to see whether the program misses them.",
	HELP(cold_evicted_bytes) = "Bytes that were found cold and compressed.",
	HELP(cold_restored_bytes) = "Bytes that were decompressed and put back.",
	HELP(cold_faults) = "Faults in or beside memory that was cold or being probed.",
	HELP(cold_lost_ns) = "Estimated time that the program has lost to cold pages.",
	HELP(cold_pauses) = "Times that probing stopped because it cost too much.",
	HELP(recycled_bytes) = "Bytes of freed pages that the pager moved into new blocks.",
};

_Static_assert(ARRAY_SIZE(figure_helps) == ARRAY_SIZE(figures), "every figure has its help");

static const struct kind {
	const char *label;
	const char *help;
} kinds[] = {
	[FALLOW_USAGE_TOTAL] = { "scope", "in the whole process, and in Fallow's part of it" },
	[FALLOW_USAGE_SPACE] = { "space", "by space" },
	[FALLOW_USAGE_SIZE_CLASS] = { "size_class", "by malloc's size class" },
	[FALLOW_USAGE_NODE] = { "node", "by the NUMA node that they are meant for" },
};

static const struct measure {
	const char *name;
	const char *help;
	size_t offset;
} measures[] = {
	{ "live_bytes", "Bytes that the program holds", offsetof(struct fallow_usage, live_bytes) },
	{ "resident_bytes", "Bytes in memory", offsetof(struct fallow_usage, resident_bytes) },
	{ "reserved_bytes", "Bytes of address space",
	  offsetof(struct fallow_usage, reserved_bytes) },
};

struct metrics {
	FILE *file;
	const struct group *group;
	enum metrics_format format;
	const char *family; /* the one that is being written, without its prefix */
};

/* Steps through the processes that have Fallow's figures. *@index starts at 0. */
static const struct process_stats *metrics_next(const struct metrics *metrics, size_t *index)
{
	while (*index < metrics->group->count) {
		const struct process_stats *process = &metrics->group->members[(*index)++].process;

		if (!process->result)
			return process;
	}
	return NULL;
}

static void metrics_begin_family(struct metrics *metrics, const char *name, const char *type,
				 const char *help)
{
	metrics->family = name;
	fprintf(metrics->file, "# HELP fallow_%s %s\n", name, help);
	if (metrics->format == METRICS_PROMETHEUS || strcmp(type, "counter") != 0)
		fprintf(metrics->file, "# TYPE fallow_%s %s\n", name, type);
}

/* A label's value has no control characters, and JSON quotes all others as these formats do. */
static void metrics_write_label(const struct metrics *metrics, const char *name, const char *value)
{
	fprintf(metrics->file, ",%s=", name);
	json_write_string(metrics->file, value);
}

/* Any more labels follow, and then the closing brace and the value. */
static void metrics_begin_series(const struct metrics *metrics, const char *suffix,
				 const struct process_stats *process)
{
	fprintf(metrics->file, "fallow_%s%s{pid=\"%d\"", metrics->family, suffix,
		(int)process->task.pid);
	metrics_write_label(metrics, "command", process->task.name);
}

static void metrics_end_series(const struct metrics *metrics, uint64_t value)
{
	fprintf(metrics->file, "} %lu\n", value);
}

static void metrics_end_in_seconds(const struct metrics *metrics, uint64_t nanoseconds)
{
	fprintf(metrics->file, "} %.9f\n", (double)nanoseconds / 1e9);
}

static void metrics_write_processes(struct metrics *metrics)
{
	const struct process_stats *process;

	metrics_begin_family(metrics, "up", "gauge",
			     "Whether the process runs Fallow and could be read.");
	for (size_t i = 0; i < metrics->group->count; i++) {
		process = &metrics->group->members[i].process;
		metrics_begin_series(metrics, "", process);
		metrics_end_series(metrics, !process->result);
	}
	metrics_begin_family(metrics, "pss_bytes", "gauge",
			     "Resident memory, with each shared page divided among its processes.");
	for (size_t i = 0; i < metrics->group->count; i++) {
		process = &metrics->group->members[i].process;
		if (process->memory_result)
			continue;
		metrics_begin_series(metrics, "", process);
		metrics_end_series(metrics, process->memory.pss);
	}
	metrics_begin_family(metrics, "pager_info", "gauge",
			     "The pager's mode, and the reason for it.");
	for (size_t next = 0; (process = metrics_next(metrics, &next));) {
		metrics_begin_series(metrics, "", process);
		metrics_write_label(metrics, "mode",
				    fallow_pager_mode_name(process->stats.pager_mode));
		metrics_write_label(metrics, "reason", process->stats.pager_reason);
		metrics_end_series(metrics, 1);
	}
	metrics_begin_family(metrics, "fragmentation_ratio", "gauge",
			     "The share of Fallow's resident memory that holds nothing live.");
	for (size_t next = 0; (process = metrics_next(metrics, &next));) {
		metrics_begin_series(metrics, "", process);
		fprintf(metrics->file, "} %.4f\n", process_stats_fragmentation(process));
	}
}

static void metrics_write_figure(struct metrics *metrics, const struct figure *figure)
{
	const int length = (int)strlen(figure->name);
	const bool is_time = strcmp(figure->name + length - 3, "_ns") == 0;
	char *name = text_format("%.*s%s%s", is_time ? length - 2 : length, figure->name,
				 is_time ? "seconds" : "", figure->is_total ? "_total" : "");
	const struct process_stats *process;

	metrics_begin_family(metrics, name, figure->is_total ? "counter" : "gauge",
			     figure_helps[FIGURE_INDEX(figure->offset)]);
	for (size_t next = 0; (process = metrics_next(metrics, &next));) {
		metrics_begin_series(metrics, "", process);
		(is_time ? metrics_end_in_seconds :
			   metrics_end_series)(metrics, figure_read(figure, &process->stats));
	}
	free(name);
}

static void metrics_write_pauses(const struct metrics *metrics, const struct process_stats *process)
{
	uint64_t count = 0;

	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++) {
		char bound[16] = "+Inf";

		if (i < FALLOW_PAUSE_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g",
				 (double)FALLOW_PAUSE_BOUND_NS(i) / 1e9);
		count += process->stats.pause_counts[i];
		metrics_begin_series(metrics, "_bucket", process);
		metrics_write_label(metrics, "le", bound);
		metrics_end_series(metrics, count);
	}
	metrics_begin_series(metrics, "_count", process);
	metrics_end_series(metrics, count);
	metrics_begin_series(metrics, "_sum", process);
	metrics_end_in_seconds(metrics, process->stats.pause_ns);
}

static void metrics_write_usages(struct metrics *metrics, enum fallow_usage_kind kind,
				 const struct measure *measure)
{
	char *name = text_format("%s_%s", kinds[kind].label, measure->name);
	char *help = text_format("%s, %s.", measure->help, kinds[kind].help);
	const struct process_stats *process;

	metrics_begin_family(metrics, name, "gauge", help);
	for (size_t next = 0; (process = metrics_next(metrics, &next));) {
		for (size_t i = 0; i < process->usage_count; i++) {
			const struct fallow_usage *usage = &process->usages[i];

			if (usage->kind != kind)
				continue;
			metrics_begin_series(metrics, "", process);
			metrics_write_label(metrics, kinds[kind].label, usage->name);
			metrics_end_series(metrics,
					   *(const uint64_t *)(const void *)((const char *)usage +
									     measure->offset));
		}
	}
	free(help);
	free(name);
}

void metrics_write(FILE *file, const struct group *group, enum metrics_format format)
{
	struct metrics metrics = { file, group, format, NULL };
	const struct process_stats *process;

	metrics_write_processes(&metrics);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		metrics_write_figure(&metrics, &figures[i]);
	metrics_begin_family(&metrics, "pause_length_seconds", "histogram",
			     "Lengths of collections' pauses.");
	for (size_t next = 0; (process = metrics_next(&metrics, &next));)
		metrics_write_pauses(&metrics, process);
	for (size_t i = 0; i < ARRAY_SIZE(measures); i++) {
		for (enum fallow_usage_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++)
			metrics_write_usages(&metrics, kind, &measures[i]);
	}
	if (format == METRICS_OPENMETRICS)
		fputs("# EOF\n", file);
}
