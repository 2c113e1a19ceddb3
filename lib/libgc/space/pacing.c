// SPDX-License-Identifier: MIT
/*
 * A finalizer often stands for a file descriptor, or for memory from malloc, and nothing tells how few of those the
 * program may have. So where they are dense, the heap collects as often as a share of the time allows.
 */
#include "libgc/space/pacing.h"

#include "base/kernel/clock.h"

/* About what the record of a finalizer or link takes. */
#define RECORD_WEIGHT 64

/* While finalizers are falling due, each counts as this much. */
#define FINALIZER_WEIGHT 384

/* The time between two urgent collections, to that of one: while some finalizers fall due, and otherwise. */
#define GAP_FINALIZING 4
#define GAP_HOPING 16
#define URGENT_FINALIZERS_MIN 32

/* In collections, for an object that waits for others' finalizers to count as free. */
#define LONGEST_WAIT 64

/* Of the last two collections of one kind, the cheaper is the one that the machine did not hold up. */
struct cost {
	uint64_t last;
	uint64_t least;
};

static struct {
	size_t records[PACING_RECORD_KINDS];
	unsigned int fruitless; /* collections in a row that have made no finalizer due */

	struct cost young, full;

	size_t backlog;	      /* objects that wait for others' finalizers */
	size_t steady_count;  /* full collections since that last grew */
	size_t steady_needed; /* for it to be taken as steady */
} pacing = { .steady_needed = 1 };

void pacing_count(enum pacing_records records, int change)
{
	if (change > 0 || pacing.records[records])
		pacing.records[records] += (size_t)change;
}

static bool pacing_is_finalizing(void)
{
	return pacing.fruitless < 2;
}

size_t pacing_weight(void)
{
	const size_t each = size_min(pacing_is_finalizing() ? FINALIZER_WEIGHT : RECORD_WEIGHT,
				     cells.policy.finalizer_weight);

	return pacing.records[PACING_FINALIZERS] * each +
	       pacing.records[PACING_LINKS] * RECORD_WEIGHT;
}

static uint64_t pacing_usual_cost(bool may_be_young)
{
	return may_be_young ?
		       pacing.young.least + pacing.full.least / (cells.policy.most_young + 1) :
		       pacing.full.least;
}

bool pacing_is_urgent(bool may_be_young)
{
	const size_t count = pacing.records[PACING_FINALIZERS];
	const uint64_t gap = pacing_is_finalizing() ? GAP_FINALIZING : GAP_HOPING;

	return count >= URGENT_FINALIZERS_MIN &&
	       cells.pacer.spent / count < cells.policy.finalizer_weight &&
	       clock_now() - cells.pacer.ended_at >= gap * pacing_usual_cost(may_be_young);
}

/* Whenever the backlog grows after it was taken as steady, it must stay level twice as long the next time. */
static bool pacing_backlog_is_steady(size_t backlog)
{
	if (backlog > pacing.backlog && pacing.backlog > LONGEST_WAIT &&
	    pacing.steady_count > pacing.steady_needed)
		pacing.steady_needed *= 2;
	pacing.steady_count = backlog > pacing.backlog ? 0 : pacing.steady_count + 1;
	pacing.backlog = backlog;
	return pacing.steady_count > pacing.steady_needed;
}

/*
 * A long chain of ordered finalizers loses one object in each collection, and so is as good as alive. But if the
 * program is still making such chains, more headroom would only let it make more.
 */
struct cell_bytes pacing_soon_free(struct finalizer_counts finalizers,
				   struct cell_bytes resurrected)
{
	const size_t backlog = finalizers.dead - finalizers.due;
	const size_t progress = size_max(size_excess(pacing.backlog, backlog), 1);

	return pacing_backlog_is_steady(backlog) && backlog > LONGEST_WAIT * progress ?
		       (struct cell_bytes){ 0 } :
		       resurrected;
}

void pacing_conclude(enum fallow_collection kind, struct finalizer_counts finalizers, uint64_t cost)
{
	struct cost *costs = kind == FALLOW_COLLECT_YOUNG ? &pacing.young : &pacing.full;

	*costs = (struct cost){ cost, costs->last ? size_min(cost, costs->last) : cost };
	pacing.fruitless = finalizers.due ? 0 : pacing.fruitless + pacing_is_finalizing();
	pacing.records[PACING_FINALIZERS] = pacing.records[PACING_LINKS] = 0;
}
