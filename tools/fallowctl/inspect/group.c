/* SPDX-License-Identifier: MIT */
/* Collects processes' readings, and prints them as a table. */
#include "tools/fallowctl/inspect/group.h"

#include <errno.h>

#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"

enum column {
	COLUMN_PSS,
	COLUMN_RESIDENT,
	COLUMN_LIVE,
	COLUMN_HEAP,
	COLUMN_COLD,
	COLUMN_COUNT,
};

struct row {
	bool is_known[COLUMN_COUNT];
	uint64_t bytes[COLUMN_COUNT];
};

int group_add(struct group *group, pid_t pid, struct fallow_error *error)
{
	struct member member = { 0 };
	const int result = process_stats_read(&member.process, pid, &member.error);

	*error = member.error;
	if (result == -ESRCH)
		process_stats_free(&member.process);
	else
		*ARRAY_APPEND(group->members, group->count) = member;
	return result;
}

void group_free(struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		process_stats_free(&group->members[i].process);
	free(group->members);
}

static void row_add(struct row *row, enum column column, uint64_t bytes)
{
	row->is_known[column] = true;
	row->bytes[column] += bytes;
}

static void row_add_process(struct row *row, const struct process_stats *process)
{
	if (!process->memory_result) {
		row_add(row, COLUMN_PSS, process->memory.pss);
		row_add(row, COLUMN_RESIDENT, process->memory.resident);
	}
	if (!process->result) {
		row_add(row, COLUMN_LIVE, process_stats_total(process)->live_bytes);
		row_add(row, COLUMN_HEAP, process_stats_total(process)->resident_bytes);
		row_add(row, COLUMN_COLD, process->stats.cold_bytes);
	}
}

static void row_write(FILE *file, const struct row *row, enum column end)
{
	for (enum column column = 0; column < end; column++)
		fprintf(file, " %10s",
			row->is_known[column] ? text_of_bytes(row->bytes[column]).text : "-");
}

static const char *group_remark(const struct process_stats *process)
{
	if (process->result == -ENOEXEC)
		return " (not running Fallow)";
	return process->result ? " (cannot be read)" : "";
}

void group_write_table(FILE *file, const struct group *group)
{
	static const char *const headings[COLUMN_COUNT] = {
		[COLUMN_PSS] = "PSS",	    [COLUMN_RESIDENT] = "resident", [COLUMN_LIVE] = "live",
		[COLUMN_HEAP] = "Fallow's", [COLUMN_COLD] = "cold",
	};
	struct row total = { 0 };
	enum column end;

	for (size_t i = 0; i < group->count; i++)
		row_add_process(&total, &group->members[i].process);
	end = total.bytes[COLUMN_COLD] ? COLUMN_COUNT : COLUMN_COLD;
	fprintf(file, "%-8s", "process");
	for (enum column column = 0; column < end; column++)
		fprintf(file, " %10s", headings[column]);
	fputs("   command\n", file);
	for (size_t i = 0; i < group->count; i++) {
		const struct process_stats *process = &group->members[i].process;
		struct row row = { 0 };

		row_add_process(&row, process);
		fprintf(file, "%-8d", (int)process->task.pid);
		row_write(file, &row, end);
		fprintf(file, "   %s%s\n", process->task.name, group_remark(process));
	}
	fprintf(file, "%-8s", "total");
	row_write(file, &total, end);
	fprintf(file, "   %zu process%s\n", group->count, group->count == 1 ? "" : "es");
}
