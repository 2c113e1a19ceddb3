/* SPDX-License-Identifier: MIT */
/* fallow_inspect(): a process's figures, and its ledger row by row. */
#include <stdio.h>
#include <stdlib.h>

#include <fallow/numa.h>

#include "base/error.h"
#include "base/proc.h"
#include "base/sized.h"
#include "dump/ledger.h"

struct listing {
	void (*visit)(const struct fallow_usage *usage, void *data);
	void *data;
};

static int inspect_stats(const struct process *process, const struct ledger *ledger,
			 struct fallow_stats *stats)
{
	struct pager_status status;
	struct counters counted;
	struct pool accounts;
	char reason[sizeof(stats->pager_reason)];
	size_t mapped, length = 0;
	int result;

	if ((result = PROCESS_READ(process, &counted, process->beacon.counters)) ||
	    (result = PROCESS_READ(process, &accounts, process->beacon.pool)) ||
	    (result = PROCESS_READ(process, &mapped, process->beacon.mapped_bytes)) ||
	    (result = PROCESS_READ(process, &status, process->beacon.pager)))
		return result;
	*stats = (struct fallow_stats){
		.size = sizeof(*stats),
		.pager_mode = status.mode <= FALLOW_PAGER_UFFD ? status.mode : FALLOW_PAGER_OFF,
		.live_bytes = ledger->spaces[REGION_SPACE_MALLOC].live,
		.used_bytes = accounts.used,
		.peak_used_bytes = accounts.peak_used,
		.idle_bytes = size_excess(accounts.footprint, accounts.used),
		.reserved_bytes = mapped,
	};
	counters_export(&counted, stats);
	PROCESS_READ(process, &reason, status.reason);
	/* It is another user's text, and may be bound for root's terminal. */
	while (length < sizeof(reason) - 1 && reason[length] >= ' ' && reason[length] <= '~')
		length++;
	memcpy(stats->pager_reason, reason, length);
	return 0;
}

static void inspect_list_row(const struct listing *listing, enum fallow_usage_kind kind,
			     const char *name, struct holding holding)
{
	if (holding.reserved || kind == FALLOW_USAGE_TOTAL)
		listing->visit(&(struct fallow_usage){ sizeof(struct fallow_usage), kind, name,
						       holding.live, holding.resident,
						       holding.reserved },
			       listing->data);
}

/* On a machine with one node, memory that is meant for none is on that one. */
static void inspect_list_nodes(const struct listing *listing, const struct ledger *ledger)
{
	const int first = fallow_numa_next_node(-1);
	char name[16];

	if (fallow_numa_next_node(first) < 0) {
		(void)snprintf(name, sizeof(name), "%d", first);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, ledger->total);
		return;
	}
	for (int node = 0; node < NODES_MAX; node++) {
		(void)snprintf(name, sizeof(name), "%d", node);
		inspect_list_row(listing, FALLOW_USAGE_NODE, name, ledger->nodes[node]);
	}
	inspect_list_row(listing, FALLOW_USAGE_NODE, "spread", ledger->nodes[NODES_MAX]);
}

static void inspect_list(const struct listing *listing, const struct ledger *ledger,
			 struct proc_sizes sizes)
{
	char name[24];

	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "process",
			 (struct holding){ ledger->total.live, sizes.resident, sizes.mapped });
	inspect_list_row(listing, FALLOW_USAGE_TOTAL, "fallow", ledger->total);
	space_for_each(space)
		inspect_list_row(listing, FALLOW_USAGE_SPACE, fallow_space_name(space),
				 ledger->spaces[region_space_of(space)]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "metadata",
			 ledger->spaces[REGION_SPACE_METADATA]);
	inspect_list_row(listing, FALLOW_USAGE_SPACE, "free", ledger->spaces[REGION_SPACE_FREE]);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		(void)snprintf(name, sizeof(name), "%zu", class_size(class));
		inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, name, ledger->classes[class]);
	}
	inspect_list_row(listing, FALLOW_USAGE_SIZE_CLASS, "large", ledger->classes[CLASS_LARGE]);
	inspect_list_nodes(listing, ledger);
}

int fallow_inspect(pid_t pid, struct fallow_stats *stats,
		   void (*visit)(const struct fallow_usage *usage, void *data), void *data,
		   struct fallow_error *error)
{
	struct proc_sizes sizes = { 0 };
	struct fallow_stats found;
	struct process process;
	struct ledger *ledger;
	int result = process_open(&process, pid, error);

	if (result)
		return result;
	ledger = calloc(1, sizeof(*ledger));
	result = ledger ? ledger_fill(ledger, &process) : -ENOMEM;
	if (result || (result = inspect_stats(&process, ledger, &found)) ||
	    (result = proc_read_sizes(process.reader, &sizes)))
		result = process_blame(&process, result, error);
	else if (stats && sized_copy_out(&stats->size, &found.size))
		result = error_set(error, -EINVAL,
				   "the size of struct fallow_stats has not been set");
	else if (visit)
		inspect_list(&(struct listing){ visit, data }, ledger, sizes);
	free(ledger);
	return result;
}
