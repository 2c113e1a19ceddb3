/* SPDX-License-Identifier: MIT */
/* fallow_inspect(): a process's figures, and its usage row by row. */
#include "dump/inspect.h"

#include <stdio.h>
#include <stdlib.h>

#include <fallow/numa.h>

#include "base/error.h"
#include "base/sized.h"
#include "dump/stats_client.h"
#include "dump/usage.h"

static int inspection_read(struct inspection *inspection, const struct process *process)
{
	struct fallow_stats *stats = &inspection->stats;
	struct pager_status status;
	struct pool accounts;
	int result;

	memset(inspection, 0, sizeof(*inspection));
	inspection->usage_result = usage_fill(&inspection->usage, process);
	if ((result = PROCESS_READ(process, &inspection->counters, process->descriptor.counters)) ||
	    (result = PROCESS_READ(process, &accounts, process->descriptor.pool)) ||
	    (result = PROCESS_READ(process, &stats->reserved_bytes,
				   process->descriptor.mapped_bytes)) ||
	    (result = PROCESS_READ(process, &status, process->descriptor.pager)))
		return result;
	stats->pager_mode = status.mode;
	stats->live_bytes = inspection->usage.spaces[REGION_SPACE_MALLOC].live;
	stats->used_bytes = accounts.used;
	stats->peak_used_bytes = accounts.peak_used;
	stats->idle_bytes = size_excess(accounts.footprint, accounts.used);
	counters_export(&inspection->counters, stats);
	PROCESS_READ(process, &stats->pager_reason, status.reason);
	result = proc_read_sizes(process->reader, &inspection->sizes);
	if (!inspection->usage_result)
		inspection->usage_result = result;
	return 0;
}

int inspection_take(struct inspection *inspection, const struct process *process)
{
	const int result =
		process->through_server ?
			stats_client_fetch(process->pid, STATS_INSPECTION, SPAN_OF(inspection)) :
			inspection_read(inspection, process);
	struct fallow_stats *stats = &inspection->stats;
	char *reason = stats->pager_reason;
	size_t length = 0;

	if (result)
		return result;
	inspection->usage_result = stats_client_errno(inspection->usage_result);
	stats->size = sizeof(*stats);
	if (stats->pager_mode > FALLOW_PAGER_FAULTS)
		stats->pager_mode = FALLOW_PAGER_OFF;
	/* It is another user's text, and may be bound for root's terminal. */
	while (length < sizeof(stats->pager_reason) - 1 && reason[length] >= ' ' &&
	       reason[length] <= '~')
		length++;
	memset(reason + length, 0, sizeof(stats->pager_reason) - length);
	return 0;
}

static void inspect_list_row(const struct listing *listing, enum fallow_usage_kind kind,
			     const char *name, struct usage_bytes bytes)
{
	if (bytes.reserved || kind == FALLOW_USAGE_TOTAL)
		listing->visit(&(struct fallow_usage){ sizeof(struct fallow_usage), kind, name,
						       bytes.live, bytes.resident, bytes.reserved },
			       listing->data);
}

/* On a machine with one node, memory that is meant for none is on that one. */
static void inspect_list_nodes(const struct listing *listing, const struct usage *usage)
{
	const int first = fallow_numa_next_node(-1);
	char name[16];

	if (fallow_numa_next_node(first) < 0) {
		(void)snprintf(name, sizeof(name), "%d", first);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, usage->total);
		return;
	}
	for (int node = 0; node < NODES_MAX; node++) {
		(void)snprintf(name, sizeof(name), "%d", node);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, usage->nodes[node]);
	}
	inspect_list_row(listing, FALLOW_USAGE_NODE, "spread", usage->nodes[NODES_MAX]);
}

void inspection_list(const struct inspection *inspection, const struct listing *listing)
{
	const struct usage *usage = &inspection->usage;
	const struct proc_sizes sizes = inspection->sizes;
	char name[24];

	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "process",
			 (struct usage_bytes){ usage->total.live, sizes.resident, sizes.mapped });
	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "fallow", usage->total);
	space_for_each(space)
		inspect_list_row(listing, FALLOW_USAGE_SPACE, fallow_space_name(space),
				 usage->spaces[region_space_of(space)]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "metadata",
			 usage->spaces[REGION_SPACE_METADATA]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "free", usage->spaces[REGION_SPACE_FREE]);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		(void)snprintf(name, sizeof(name), "%zu", class_size(class));
		inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, name, usage->classes[class]);
	}
	inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, "large", usage->classes[CLASS_LARGE]);
	inspect_list_nodes(listing, usage);
}

int fallow_inspect(pid_t pid, struct fallow_stats *stats,
		   void (*visit)(const struct fallow_usage *usage, void *data), void *data,
		   struct fallow_error *error)
{
	struct inspection *inspection;
	struct process process;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	inspection = malloc(sizeof(*inspection));
	result = inspection ? inspection_take(inspection, &process) : -ENOMEM;
	if (result || (result = inspection->usage_result))
		result = process_blame(&process, result, error);
	else if (stats && sized_copy_out(&stats->size, &inspection->stats.size))
		result = error_set(error, -EINVAL,
				   "the size of struct fallow_stats has not been set");
	else if (visit)
		inspection_list(inspection, &(struct listing){ visit, data });
	free(inspection);
	return result;
}
