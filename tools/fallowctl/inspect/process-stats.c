/* SPDX-License-Identifier: MIT */
/* Reads a process with fallow_inspect(), and prints the figures as text, JSON or OpenMetrics. */
#include "tools/fallowctl/inspect/process-stats.h"
#include "cold/obstacle.h"
#include "dump/trim.h"

#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "base/text/figures.h"
#include "base/text/json.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"

/* The text table shows only size classes with at least 1/SHOWN_SHARE of Fallow's resident memory. */
#define SHOWN_SHARE 200

static const struct kind {
	const char *heading;
	const char *label;
	const char *member;
} kinds[] = {
	[FALLOW_USAGE_TOTAL] = { "", "scope", "totals" },
	[FALLOW_USAGE_SPACE] = { "space", "space", "spaces" },
	[FALLOW_USAGE_SIZE_CLASS] = { "size class", "size_class", "size_classes" },
	[FALLOW_USAGE_NODE] = { "node", "node", "nodes" },
};

static void process_stats_add_usage(const struct fallow_usage *usage, void *data)
{
	struct process_stats *process = data;
	struct fallow_usage *copy = ARRAY_APPEND(process->usages, process->usage_count);

	*copy = *usage;
	copy->name = text_format("%s", usage->name);
}

int process_stats_read(struct process_stats *process, pid_t pid, struct fallow_error *error)
{
	*process = (struct process_stats){ .pid = pid, .stats.size = sizeof(process->stats) };
	return fallow_inspect(pid, &process->stats, process_stats_add_usage, process, error) ?:
		       fallow_cold_look(pid, &process->cold, error);
}

void process_stats_free(struct process_stats *process)
{
	for (size_t i = 0; i < process->usage_count; i++)
		free((char *)process->usages[i].name);
	free(process->usages);
}

/* Fallow's total. The whole process's comes before it. */
static const struct fallow_usage *process_stats_total(const struct process_stats *process)
{
	return &process->usages[1];
}

/* The share of Fallow's resident memory that holds nothing live. */
static double process_stats_fragmentation(const struct process_stats *process)
{
	const struct fallow_usage *total = process_stats_total(process);

	return total->live_bytes < total->resident_bytes ?
		       1 - (double)total->live_bytes / (double)total->resident_bytes :
		       0;
}

static bool process_stats_starts_kind(const struct process_stats *process, size_t index)
{
	return !index || process->usages[index].kind != process->usages[index - 1].kind;
}

static void process_stats_print_row(const struct fallow_usage *usage)
{
	printf("  %-12s %10s %10s %10s\n", usage->name, text_of_bytes(usage->live_bytes).text,
	       text_of_bytes(usage->resident_bytes).text,
	       text_of_bytes(usage->reserved_bytes).text);
}

static void process_stats_print_table(const struct process_stats *process)
{
	const uint64_t least = process_stats_total(process)->resident_bytes / SHOWN_SHARE;
	struct fallow_usage others = { .name = "others" };

	for (size_t i = 0; i < process->usage_count; i++) {
		const struct fallow_usage *usage = &process->usages[i];

		if (usage->kind == FALLOW_USAGE_NODE && others.reserved_bytes) {
			process_stats_print_row(&others);
			others.reserved_bytes = 0;
		}
		if (process_stats_starts_kind(process, i))
			printf("\n%-14s %10s %10s %10s\n", kinds[usage->kind].heading, "live",
			       "resident", "reserved");
		if (usage->kind != FALLOW_USAGE_SIZE_CLASS || usage->resident_bytes >= least ||
		    usage->live_bytes >= least) {
			process_stats_print_row(usage);
			continue;
		}
		others.live_bytes += usage->live_bytes;
		others.resident_bytes += usage->resident_bytes;
		others.reserved_bytes += usage->reserved_bytes;
	}
}

static void process_stats_print_pauses(const struct fallow_stats *stats)
{
	const char *label = "pauses";

	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++) {
		const bool is_last = i == FALLOW_PAUSE_BUCKETS - 1;

		if (!stats->pause_counts[i])
			continue;
		printf("%-15s%lu %s %s\n", label, stats->pause_counts[i],
		       is_last ? "over" : "up to",
		       text_of_time(FALLOW_PAUSE_BOUND_NS(i - is_last)).text);
		label = "";
	}
}

void process_stats_print_cold(const struct process_stats *process)
{
	const struct fallow_stats *stats = &process->stats;

	printf("cold           %s, kept in %s of memory", text_of_bytes(stats->cold_bytes).text,
	       text_of_bytes(stats->cold_stored_bytes).text);
	if (stats->cold_file_bytes)
		printf(" and %s of a file", text_of_bytes(stats->cold_file_bytes).text);
	printf("; %lu faults, and about %s lost\n", stats->cold_faults,
	       text_of_time(stats->cold_lost_ns).text);
}

/* The third number in statm. */
static uint64_t process_stats_file_bytes(pid_t pid)
{
	char *const path = text_format("/proc/%d/statm", (int)pid);
	FILE *const file = fopen(path, "re");
	char pages[24] = "";

	free(path);
	if (!file)
		return 0;
	if (fscanf(file, "%*s %*s %23s", pages) != 1)
		*pages = '\0';
	fclose(file);
	return strtoull(pages, NULL, 10) * geometry_page();
}

/* The parts are read at different moments, so each is cut down to what is left of the whole. */
static void process_stats_print_part(uint64_t size, const char *what, uint64_t *rest)
{
	size = size_min(size, *rest);
	*rest -= size;
	if (size)
		printf("  %10s   %s\n", text_of_bytes(size).text, what);
}

void process_stats_print_staying(const struct process_stats *process)
{
	static const char *const reasons[ADOPTION_STAY_COUNT] = {
		[ADOPTION_STAY_HELD] =
			"kept from core dumps, locked, held by the kernel, or too scattered",
		[ADOPTION_STAY_IN_USE] = "in use again already",
		[ADOPTION_STAY_INCOMPRESSIBLE] = "would not compress",
		[ADOPTION_STAY_SHARED] = "shared with a parent or child",
	};
	uint64_t rest = process->usages->resident_bytes;

	puts("kept resident");
	process_stats_print_part(process_stats_file_bytes(process->pid),
				 "of files and shared memory", &rest);
	process_stats_print_part(process->stats.cold_stored_bytes,
				 "compressed; FALLOW_COLD_DIR would put it on disk", &rest);
	for (size_t i = 0; i < ADOPTION_STAY_COUNT; i++)
		process_stats_print_part(process->cold.staying[i], reasons[i], &rest);
	process_stats_print_part(
		rest, "stacks, code, Fallow's records, and whatever else is out of scope", &rest);
}

void process_stats_print_text(const struct process_stats *process)
{
	const struct fallow_stats *stats = &process->stats;

	printf("process        %d\n", (int)process->pid);
	printf("mode           %s: %s\n", fallow_pager_mode_name(stats->pager_mode),
	       stats->pager_reason);
	printf("fragmentation  %.0f%% of Fallow's resident memory holds nothing live\n",
	       100 * process_stats_fragmentation(process));
	printf("returned       %s\n", text_of_bytes(stats->returned_bytes).text);
	printf("populated      %s by the pager, %s wasted\n",
	       text_of_bytes(stats->pager_moved_bytes + stats->pager_copied_bytes +
			     stats->pager_populated_bytes)
		       .text,
	       text_of_bytes(stats->pager_wasted_bytes).text);
	printf("pager faults   %lu", stats->pager_faults);
	if (stats->pager_faults)
		printf(", answered in %s on average and %s at most",
		       text_of_time(stats->pager_fault_ns / stats->pager_faults).text,
		       text_of_time(stats->pager_longest_fault_ns).text);
	printf("\ncollections    %lu young, %lu old, %lu full", stats->young_collections,
	       stats->old_collections, stats->full_collections);
	if (stats->pause_ns)
		printf("; paused %s in all and %s at most", text_of_time(stats->pause_ns).text,
		       text_of_time(stats->longest_pause_ns).text);
	putchar('\n');
	process_stats_print_pauses(stats);
	if (process->cold.obstacle)
		printf("cold           asked for, but off: %s\n",
		       fallow_cold_describe(process->cold.obstacle));
	if (stats->cold_probed_bytes)
		process_stats_print_cold(process);
	process_stats_print_table(process);
}

void process_stats_print_json(const struct process_stats *process)
{
	printf("{\"pid\": %d, \"pager_mode\": \"%s\", \"pager_reason\": ", (int)process->pid,
	       fallow_pager_mode_name(process->stats.pager_mode));
	json_write_string(stdout, process->stats.pager_reason);
	printf(", \"cold_obstacle\": ");
	json_write_string(stdout, process->cold.obstacle ?
					  fallow_cold_describe(process->cold.obstacle) :
					  NULL);
	printf(", \"fragmentation\": %.4f", process_stats_fragmentation(process));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		printf(", \"%s\": %lu", figures[i].name, figure_read(&figures[i], &process->stats));
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++)
		printf("%s%lu", i ? ", " : ", \"pause_counts\": [", process->stats.pause_counts[i]);
	putchar(']');
	for (enum fallow_usage_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		printf(", \"%s\": {", kinds[kind].member);
		for (size_t i = 0; i < process->usage_count; i++) {
			const struct fallow_usage *usage = &process->usages[i];

			if (usage->kind == kind)
				printf("%s\"%s\": {\"live_bytes\": %lu, \"resident_bytes\": %lu, "
				       "\"reserved_bytes\": %lu}",
				       process_stats_starts_kind(process, i) ? "" : ", ",
				       usage->name, usage->live_bytes, usage->resident_bytes,
				       usage->reserved_bytes);
		}
		putchar('}');
	}
	puts("}");
}

/* OpenMetrics has times in seconds. */
static void process_stats_print_metric(const struct figure *figure, uint64_t value)
{
	const int length = (int)strlen(figure->name);
	const bool is_time = strcmp(figure->name + length - 3, "_ns") == 0;
	char *name = text_format("fallow_%.*s%s", is_time ? length - 2 : length, figure->name,
				 is_time ? "seconds" : "");

	printf("# TYPE %s %s\n%s%s ", name, figure->is_total ? "counter" : "gauge", name,
	       figure->is_total ? "_total" : "");
	if (is_time)
		printf("%.9f\n", (double)value / 1e9);
	else
		printf("%lu\n", value);
	free(name);
}

static void process_stats_print_histogram(const struct fallow_stats *stats)
{
	uint64_t count = 0;

	puts("# TYPE fallow_pause_length_seconds histogram");
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++) {
		count += stats->pause_counts[i];
		if (i < FALLOW_PAUSE_BUCKETS - 1)
			printf("fallow_pause_length_seconds_bucket{le=\"%g\"} %lu\n",
			       (double)FALLOW_PAUSE_BOUND_NS(i) / 1e9, count);
	}
	printf("fallow_pause_length_seconds_bucket{le=\"+Inf\"} %lu\nfallow_pause_length_seconds_count %lu\n"
	       "fallow_pause_length_seconds_sum %.9f\n",
	       count, count, (double)stats->pause_ns / 1e9);
}

static void process_stats_print_family(const struct process_stats *process, const char *measure,
				       size_t offset)
{
	for (size_t i = 0; i < process->usage_count; i++) {
		const struct fallow_usage *usage = &process->usages[i];
		const char *label = kinds[usage->kind].label;

		if (process_stats_starts_kind(process, i))
			printf("# TYPE fallow_%s_%s gauge\n", label, measure);
		printf("fallow_%s_%s{%s=\"%s\"} %lu\n", label, measure, label, usage->name,
		       *(const uint64_t *)(const void *)((const char *)usage + offset));
	}
}

void process_stats_print_openmetrics(const struct process_stats *process)
{
	/* The reason is printable ASCII, which both formats quote alike. */
	printf("# TYPE fallow_pager info\nfallow_pager_info{mode=\"%s\",reason=",
	       fallow_pager_mode_name(process->stats.pager_mode));
	json_write_string(stdout, process->stats.pager_reason);
	printf("} 1\n# TYPE fallow_fragmentation_ratio gauge\nfallow_fragmentation_ratio %.4f\n",
	       process_stats_fragmentation(process));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		process_stats_print_metric(&figures[i], figure_read(&figures[i], &process->stats));
	process_stats_print_histogram(&process->stats);
	process_stats_print_family(process, "live_bytes",
				   offsetof(struct fallow_usage, live_bytes));
	process_stats_print_family(process, "resident_bytes",
				   offsetof(struct fallow_usage, resident_bytes));
	process_stats_print_family(process, "reserved_bytes",
				   offsetof(struct fallow_usage, reserved_bytes));
	puts("# EOF");
}
