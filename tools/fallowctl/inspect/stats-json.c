/* SPDX-License-Identifier: MIT */
/* Writes a process as an object, and a group as an array of those and a total. */
#include "tools/fallowctl/inspect/stats-json.h"

#include "base/text/figures.h"
#include "base/text/json.h"
#include "cold/obstacle.h"

static void stats_json_write_usages(FILE *file, const struct process_stats *process)
{
	static const char *const kinds[] = {
		[FALLOW_USAGE_TOTAL] = "totals",
		[FALLOW_USAGE_SPACE] = "spaces",
		[FALLOW_USAGE_SIZE_CLASS] = "size_classes",
		[FALLOW_USAGE_NODE] = "nodes",
	};

	for (enum fallow_usage_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		fprintf(file, ", \"%s\": {", kinds[kind]);
		for (size_t i = 0; i < process->usage_count; i++) {
			const struct fallow_usage *usage = &process->usages[i];

			if (usage->kind == kind)
				fprintf(file,
					"%s\"%s\": {\"live_bytes\": %lu, \"resident_bytes\": %lu, "
					"\"reserved_bytes\": %lu}",
					process_stats_starts_kind(process, i) ? "" : ", ",
					usage->name, usage->live_bytes, usage->resident_bytes,
					usage->reserved_bytes);
		}
		fputc('}', file);
	}
}

static void stats_json_write_figures(FILE *file, const struct process_stats *process)
{
	fprintf(file, ", \"pager_mode\": \"%s\", \"pager_reason\": ",
		fallow_pager_mode_name(process->stats.pager_mode));
	json_write_string(file, process->stats.pager_reason);
	fputs(", \"cold_obstacle\": ", file);
	json_write_string(
		file, process->cold.obstacle ? fallow_cold_describe(process->cold.obstacle) : NULL);
	fprintf(file, ", \"fragmentation\": %.4f", process_stats_fragmentation(process));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		fprintf(file, ", \"%s\": %lu", figures[i].name,
			figure_read(&figures[i], &process->stats));
	for (size_t i = 0; i < FALLOW_PAUSE_BUCKETS; i++)
		fprintf(file, "%s%lu", i ? ", " : ", \"pause_counts\": [",
			process->stats.pause_counts[i]);
	fputc(']', file);
	stats_json_write_usages(file, process);
}

static void stats_json_write_object(FILE *file, const struct member *member)
{
	const struct process_stats *process = &member->process;

	fprintf(file, "{\"pid\": %d, \"command\": ", (int)process->task.pid);
	json_write_string(file, process->task.name);
	if (!process->memory_result)
		fprintf(file, ", \"pss_bytes\": %lu, \"resident_bytes\": %lu", process->memory.pss,
			process->memory.resident);
	if (process->result) {
		fputs(", \"error\": ", file);
		json_write_string(file, member->error.message);
	} else {
		stats_json_write_figures(file, process);
	}
	fputc('}', file);
}

void stats_json_write_member(FILE *file, const struct member *member)
{
	stats_json_write_object(file, member);
	fputc('\n', file);
}

void stats_json_write_group(FILE *file, const struct group *group)
{
	uint64_t pss = 0, resident = 0, live = 0, cold = 0;

	fputs("{\"processes\": [", file);
	for (size_t i = 0; i < group->count; i++) {
		const struct process_stats *process = &group->members[i].process;

		fputs(i ? ", " : "", file);
		stats_json_write_object(file, &group->members[i]);
		pss += process->memory.pss;
		resident += process->memory.resident;
		live += process->result ? 0 : process->stats.live_bytes;
		cold += process->result ? 0 : process->stats.cold_bytes;
	}
	fprintf(file,
		"], \"total\": {\"pss_bytes\": %lu, \"resident_bytes\": %lu, \"live_bytes\": %lu, "
		"\"cold_bytes\": %lu}}\n",
		pss, resident, live, cold);
}
