/* SPDX-License-Identifier: MIT */
/* Reads a process with fallow_inspect(), and prints the figures for people. */
#include "tools/fallowctl/inspect/process-stats.h"

#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "cold/obstacle.h"
#include "dump/trim.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"

/* The text table shows only size classes with at least 1/SHOWN_SHARE of Fallow's resident memory. */
#define SHOWN_SHARE 200

static const char *const headings[] = {
	[FALLOW_USAGE_TOTAL] = "",
	[FALLOW_USAGE_SPACE] = "space",
	[FALLOW_USAGE_SIZE_CLASS] = "size class",
	[FALLOW_USAGE_NODE] = "node",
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
	*process = (struct process_stats){ .stats.size = sizeof(process->stats) };
	task_read(&process->task, pid);
	process->memory_result = task_read_memory(&process->task, &process->memory);
	process->result =
		fallow_inspect(pid, &process->stats, process_stats_add_usage, process, error) ?:
			fallow_cold_look(pid, &process->cold, error);
	return process->result;
}

void process_stats_free(struct process_stats *process)
{
	for (size_t i = 0; i < process->usage_count; i++)
		free((char *)process->usages[i].name);
	free(process->usages);
}

/* The whole process's comes before it. */
const struct fallow_usage *process_stats_total(const struct process_stats *process)
{
	return &process->usages[1];
}

double process_stats_fragmentation(const struct process_stats *process)
{
	const struct fallow_usage *total = process_stats_total(process);

	return total->live_bytes < total->resident_bytes ?
		       1 - (double)total->live_bytes / (double)total->resident_bytes :
		       0;
}

bool process_stats_starts_kind(const struct process_stats *process, size_t index)
{
	return !index || process->usages[index].kind != process->usages[index - 1].kind;
}

static void process_stats_write_row(FILE *file, const struct fallow_usage *usage)
{
	fprintf(file, "  %-12s %10s %10s %10s\n", usage->name,
		text_of_bytes(usage->live_bytes).text, text_of_bytes(usage->resident_bytes).text,
		text_of_bytes(usage->reserved_bytes).text);
}

static void process_stats_write_table(FILE *file, const struct process_stats *process)
{
	const uint64_t least = process_stats_total(process)->resident_bytes / SHOWN_SHARE;
	struct fallow_usage others = { .name = "others" };

	for (size_t i = 0; i < process->usage_count; i++) {
		const struct fallow_usage *usage = &process->usages[i];

		if (usage->kind == FALLOW_USAGE_NODE && others.reserved_bytes) {
			process_stats_write_row(file, &others);
			others.reserved_bytes = 0;
		}
		if (process_stats_starts_kind(process, i))
			fprintf(file, "\n%-14s %10s %10s %10s\n", headings[usage->kind], "live",
				"resident", "reserved");
		if (usage->kind != FALLOW_USAGE_SIZE_CLASS || usage->resident_bytes >= least ||
		    usage->live_bytes >= least) {
			process_stats_write_row(file, usage);
			continue;
		}
		others.live_bytes += usage->live_bytes;
		others.resident_bytes += usage->resident_bytes;
		others.reserved_bytes += usage->reserved_bytes;
	}
}

static void process_stats_write_pauses(FILE *file, const struct fallow_stats *stats)
{
	const char *label = "pauses";

	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++) {
		const bool is_last = i == FALLOW_PAUSE_BUCKETS - 1;

		if (!stats->pause_counts[i])
			continue;
		fprintf(file, "%-15s%lu %s %s\n", label, stats->pause_counts[i],
			is_last ? "over" : "up to",
			text_of_time(FALLOW_PAUSE_BOUND_NS(i - is_last)).text);
		label = "";
	}
}

static void process_stats_write_cold(FILE *file, const struct process_stats *process)
{
	const struct fallow_stats *stats = &process->stats;

	fprintf(file, "cold           %s, kept in %s of memory",
		text_of_bytes(stats->cold_bytes).text,
		text_of_bytes(stats->cold_stored_bytes).text);
	if (stats->cold_file_bytes)
		fprintf(file, " and %s of a file", text_of_bytes(stats->cold_file_bytes).text);
	fprintf(file, "; %lu faults, and about %s lost\n", stats->cold_faults,
		text_of_time(stats->cold_lost_ns).text);
}

void process_stats_print_cold(const struct process_stats *process)
{
	process_stats_write_cold(stdout, process);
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
	process_stats_print_part(process_stats_file_bytes(process->task.pid),
				 "of files and shared memory", &rest);
	process_stats_print_part(process->stats.cold_stored_bytes,
				 "compressed; FALLOW_COLD_DIR would put it on disk", &rest);
	for (size_t i = 0; i < ADOPTION_STAY_COUNT; i++)
		process_stats_print_part(process->cold.staying[i], reasons[i], &rest);
	process_stats_print_part(
		rest, "stacks, code, Fallow's records, and whatever else is out of scope", &rest);
}

void process_stats_write_text(FILE *file, const struct process_stats *process)
{
	const struct fallow_stats *stats = &process->stats;

	fprintf(file, "process        %d\n", (int)process->task.pid);
	fprintf(file, "mode           %s: %s\n", fallow_pager_mode_name(stats->pager_mode),
		stats->pager_reason);
	if (!process->memory_result)
		fprintf(file, "PSS            %s\n", text_of_bytes(process->memory.pss).text);
	fprintf(file, "fragmentation  %.0f%% of Fallow's resident memory holds nothing live\n",
		100 * process_stats_fragmentation(process));
	fprintf(file, "returned       %s\n", text_of_bytes(stats->returned_bytes).text);
	fprintf(file, "populated      %s by the pager, %s wasted\n",
		text_of_bytes(stats->pager_moved_bytes + stats->pager_copied_bytes +
			      stats->pager_populated_bytes)
			.text,
		text_of_bytes(stats->pager_wasted_bytes).text);
	fprintf(file, "pager faults   %lu", stats->pager_faults);
	if (stats->pager_faults)
		fprintf(file, ", answered in %s on average and %s at most",
			text_of_time(stats->pager_fault_ns / stats->pager_faults).text,
			text_of_time(stats->pager_longest_fault_ns).text);
	fprintf(file, "\ncollections    %lu young, %lu old, %lu full", stats->young_collections,
		stats->old_collections, stats->full_collections);
	if (stats->pause_ns)
		fprintf(file, "; paused %s in all and %s at most",
			text_of_time(stats->pause_ns).text,
			text_of_time(stats->longest_pause_ns).text);
	fputc('\n', file);
	process_stats_write_pauses(file, stats);
	if (process->cold.obstacle)
		fprintf(file, "cold           asked for, but off: %s\n",
			fallow_cold_describe(process->cold.obstacle));
	if (stats->cold_probed_bytes)
		process_stats_write_cold(file, process);
	process_stats_write_table(file, process);
}
